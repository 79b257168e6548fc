from pathlib import Path

import pytest
from PIL import Image

from fieldkey.counting.stamps import Stamp, save_stamped
from fieldkey.errors import FieldkeyError
from fieldkey.key.requests import requests_for
from fieldkey.sources.collection import read_collection
from fieldkey.sources.find import expand

RESULTS = ["key", "explanation", "audit", "evaluation", "comparison", "export"]
MASKED = "folder of masked photos"


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def write(folder, kind, names=("Elm/1.png", "Yew/1.png")):
    """Fill a folder as the first release's command of that kind does."""
    if kind in ("crop", "overlay"):
        for name in names:
            save_stamped(Image.new("RGB", (4, 4)), folder / name, Stamp(kind, "ab"))
    elif kind == "sorted":
        make(folder, ".fieldkey-sorted", *names)
    elif kind == "fetched":
        make(folder, "fieldkey-fetch.json", *names)
        (folder / "photos.csv").write_text("file,label,fetch_id\n")
    else:
        (make(folder, *names) / "contents.txt").write_text("\n".join([f"fieldkey {kind}", *names]))
    return folder


def labels(*sources):
    return sorted({photo.label for photo in read_collection(sources).everything})


@pytest.mark.parametrize("kind", [*RESULTS, MASKED, "sorted", "fetched", "crop", "overlay"])
@pytest.mark.parametrize("place", ["out", "Oak/out", "results/May/out"])
def test_an_output_below_a_given_folder_changes_nothing_and_is_named_once(tmp_path, caplog, kind, place):
    make(tmp_path, "Ash/1.jpg", "Oak/1.jpg")
    photos, collection = expand([tmp_path]), read_collection([tmp_path])
    write(tmp_path / place, kind, ["Elm/1.png", "Elm/2.png"])
    assert [request.sources[0] for request in requests_for(tmp_path, together=False)] == photos
    again = read_collection([tmp_path])
    assert again.train == collection.train
    assert again.warnings == caplog.messages
    [warning] = again.warnings
    assert warning.startswith(str(tmp_path / place))


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_given_as_photos_is_refused_but_a_file_in_it_is_not(tmp_path, kind):
    result = write(tmp_path / "old", kind, ["checks/1.jpg", "photos/1.jpg"])
    for read in (read_collection, expand):
        with pytest.raises(FieldkeyError, match=f"old is an? {kind} that fieldkey wrote"):
            read([result])
    assert expand([result / "checks/1.jpg"]) == [str(result / "checks/1.jpg")]


@pytest.mark.parametrize("kind", [MASKED, "sorted", "fetched", "crop"])
def test_photos_that_fieldkey_filed_are_read_when_given_or_named_as_a_split(tmp_path, kind):
    assert labels(write(tmp_path / "out", kind)) == ["Elm", "Yew"]
    assert len(expand([tmp_path / "out"])) == 2
    write(make(tmp_path / "set", "test/Elm/2.jpg") / "train", kind)
    assert [photo.label for photo in read_collection([tmp_path / "set"]).train] == ["Elm", "Yew"]
    assert [Path(photo).name for photo in expand([tmp_path / "set"])] == ["2.jpg"]


@pytest.mark.parametrize("kind", [MASKED, "fetched", "crop"])
def test_a_folder_of_nothing_but_such_folders_is_one_set(tmp_path, kind):
    for label in ("oat", "rye"):
        write(tmp_path / label, kind, [f"{label}/1.png"])
    write(tmp_path / "oat (earlier 2027-01-02)", MASKED)
    assert labels(tmp_path) == ["oat", "rye"]


def test_fetched_photos_come_before_their_masked_copies(tmp_path):
    write(tmp_path / "masked", MASKED)
    (write(tmp_path / "inat", "fetched") / "classes.csv").touch()
    collection = read_collection([tmp_path])
    assert {photo.path.parent.parent.name for photo in collection.train} == {"inat"}
    assert collection.class_tables == [tmp_path / "inat/classes.csv"]


def test_a_sorted_folder_teaches_only_labels(tmp_path):
    unnamed = ["Elapidae", "Naja", "unknown", "unreadable", "unsure"]
    write(tmp_path, "sorted", [f"{name}/1.jpg" for name in ["Naja naja", "Krait", *unnamed]])
    assert labels(tmp_path) == ["Krait", "Naja naja"]
    [warning] = read_collection([tmp_path]).warnings
    assert ", ".join(map(repr, unnamed)) in warning
    assert len(expand([tmp_path])) == 7
    (tmp_path / ".fieldkey-sorted").write_text("Krait\nElapidae\n")
    assert labels(tmp_path) == ["Naja", "Naja naja"]
    (tmp_path / ".fieldkey-sorted").unlink()
    assert "unknown" in labels(tmp_path)

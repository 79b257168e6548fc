import itertools
import os
from pathlib import Path

import pytest
from PIL import Image

from fieldkey.errors import FieldkeyError
from fieldkey.files import is_ignored
from fieldkey.sources.find import expand, find_photos, natural_key

needs_links = pytest.mark.skipif(os.name == "nt", reason="links need a privilege on Windows")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def found(folder):
    return [photo.relative_to(folder).as_posix() for photo in find_photos(folder)]


def test_photos_come_in_natural_order_at_any_depth(tmp_path):
    names = ["1/a2.JPG", "1/a10.jpeg", "2/deep/x.HEIC", "2/ñ, #1.png", "10/蛇.webp", "top.Tiff"]
    touch(tmp_path, *reversed(names))
    assert found(tmp_path) == names


def test_natural_order_is_total():
    names = ["", "01", "1", "2", "10", "A1", "a1", "a²", "e\u0301", "\u00e9", "f"]
    for first, second in itertools.combinations(names, 2):
        assert natural_key(first) < natural_key(second)


def test_litter_sidecars_and_keys_are_ignored(tmp_path):
    touch(tmp_path, "a.jpg", "._a.jpg", ".DS_Store", "Thumbs.db", "a.xmp", "a.jpg.json", "a.AAE", "a.mov")
    touch(tmp_path, "__MACOSX/a.jpg", ".ipynb_checkpoints/a.jpg", "@eaDir/a.jpg/thumb.jpg")
    touch(tmp_path, "key/key.json", "key/examples/1.jpg")
    assert found(tmp_path) == ["a.jpg"]
    assert is_ignored("THUMBS.DB")
    assert not is_ignored("_other")


def test_a_hidden_folder_is_read_when_it_is_the_one_asked_for(tmp_path):
    touch(tmp_path, ".photos/a.jpg")
    assert found(tmp_path / ".photos") == ["a.jpg"]


def test_raw_files_are_listed_unless_developed(tmp_path):
    touch(tmp_path, "a.CR2", "a.jpg", "b.nef", "other/a.dng")
    assert found(tmp_path) == ["a.jpg", "b.nef", "other/a.dng"]


@needs_links
def test_links_are_followed_once_and_real_paths_win(tmp_path):
    touch(tmp_path, "photos/z/1.jpg", "elsewhere/2.jpg")
    photos = tmp_path / "photos"
    (photos / "alias").symlink_to(photos / "z")
    (photos / "linked").symlink_to(tmp_path / "elsewhere")
    (photos / "linked again").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(photos)
    (photos / "itself").symlink_to(photos / "itself")
    (photos / "gone.jpg").symlink_to(tmp_path / "nothing")
    assert found(photos) == ["gone.jpg", "linked/2.jpg", "z/1.jpg"]


@needs_links
def test_a_link_upwards_does_not_bring_in_other_classes(tmp_path):
    touch(tmp_path, "oak/1.jpg", "ash/2.jpg")
    (tmp_path / "oak/up").symlink_to(tmp_path)
    assert found(tmp_path / "oak") == ["1.jpg"]


def test_a_folder_that_cannot_be_listed_is_refused(tmp_path, monkeypatch):
    touch(tmp_path, "a.jpg", "locked/b.jpg")
    scandir = os.scandir

    def refuse_locked(folder):
        if Path(folder).name == "locked":
            raise PermissionError(13, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refuse_locked)
    with pytest.raises(FieldkeyError, match="locked' cannot be listed: Permission denied"):
        find_photos(tmp_path)


def test_expand_keeps_paths_as_given(tmp_path, monkeypatch):
    touch(tmp_path, "trip/1.jpg", "trip/notes.txt", "scan.dat")
    monkeypatch.chdir(tmp_path)
    assert expand(["./scan.dat", "./trip", Path("trip")]) == [
        "./scan.dat",
        f"./trip{os.sep}1.jpg",
        f"trip{os.sep}1.jpg",
    ]


def test_expand_refuses_a_missing_path_and_an_empty_search(tmp_path):
    with pytest.raises(FieldkeyError, match=r"no file or folder at .*typo"):
        expand([tmp_path / "typo"])
    with pytest.raises(FieldkeyError, match="No photos were found in"):
        expand([tmp_path])


def test_files_that_are_passed_over_are_counted_by_kind_in_one_message(tmp_path, caplog):
    touch(tmp_path, "a.jpg", "a.xmp", "notes.txt", ".DS_Store", "1.MOV", "deep/2.mp4", "3.avi", "b.jxl", "Oak.zip")
    touch(tmp_path, ".c.heic.icloud", "README", "plan.docx")
    assert expand([tmp_path]) == [str(tmp_path / "a.jpg")]
    [message] = caplog.messages
    kinds = ["3 videos", "1 picture", "1 archive", "1 cloud placeholder", "1 file with no suffix", "1 other file"]
    assert all(words in message for words in ["passed over 8 files", "Oak.zip", *kinds])
    (tmp_path / "a.jpg").unlink()
    with pytest.raises(FieldkeyError, match=r"No photos were found.*3 videos"):
        expand([tmp_path])


def test_a_photo_without_a_suffix_is_found_by_its_contents(tmp_path):
    for name in ("2024.05.21", "IMG_1", "IMG_2.jpg_original", "Q. robur"):
        Image.new("RGB", (8, 8)).save(tmp_path / name, "JPEG")
    (tmp_path / "LICENSE").write_text("Free to use.")
    assert found(tmp_path) == ["2024.05.21", "IMG_1", "Q. robur"]

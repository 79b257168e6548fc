"""`identify --sort-into`."""

import os
import random
import shutil
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
from support import OVATE, RED, rows_of, save, snapshot

from fieldkey import Answer, FieldkeyError, Key, PhotoSorter
from fieldkey.images.drawings import draw_other_subject, draw_specimen
from fieldkey.records.sorting import folder_names
from fieldkey.sources.collection import read_collection

RESERVED = ["unsure", "unknown", "unreadable"]


def answer_for(path):
    return Answer(str(path), "identified", OVATE, OVATE, 1.0, (), "", "", "clear_match", "label")


@pytest.fixture
def namesakes(tmp_path):
    return [save(draw_specimen(OVATE, number), tmp_path / str(number) / "IMG.jpg") for number in range(4)]


def test_a_folder_inside_the_photos_gets_one_copy_of_each_however_often_it_is_run(run, trained, drawn, tmp_path):
    for label in (OVATE, RED):
        shutil.copytree(drawn / "test" / label, tmp_path / label)
    save(draw_other_subject(0), tmp_path / "other.jpg")
    (tmp_path / "empty.jpg").touch()
    originals = snapshot(tmp_path)
    command = ["identify", trained.path, ".", "--sort-into", "sorted", "--format", "csv"]
    rows = rows_of(run(*command, cwd=tmp_path, code=1).stdout)
    after, copies = snapshot(tmp_path), snapshot(tmp_path / "sorted")
    del copies[".fieldkey-sorted"]

    assert originals.items() <= after.items()
    assert sorted((Path(name).parent.name, facts) for name, facts in copies.items()) == sorted(
        (row["answer"] or row["status"], originals[Path(row["file"]).as_posix()]) for row in rows
    )
    assert {"unknown/other.jpg", "unreadable/empty.jpg"} < set(copies)
    assert {(tmp_path / "sorted" / name).lstat().st_nlink for name in copies} == {1}
    assert rows_of(run(*command, cwd=tmp_path, code=1).stdout) == rows
    assert snapshot(tmp_path) == after


def test_a_sorted_folder_among_labels_is_no_label(key, namesakes, tmp_path):
    for name in ("sorted", "3"):
        PhotoSorter(key, tmp_path / name).copy(answer_for(namesakes[0]))
    collection = read_collection([tmp_path])
    assert [photo.label for photo in collection.train] == ["0", "1", "2", "3", "3"]
    assert ["--sort-into made it" in warning for warning in collection.warnings] == [True]
    assert [photo.label for photo in read_collection([tmp_path / "sorted"]).train] == [OVATE]


def test_namesakes_survive_beside_what_was_there_even_from_runs_at_once(key, namesakes, tmp_path):
    mine = tmp_path / "out" / OVATE / "IMG.jpg"
    mine.parent.mkdir(parents=True)
    mine.write_bytes(b"mine")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda path: PhotoSorter(key, tmp_path / "out").copy(answer_for(path)), sorted(namesakes * 4)))
    assert mine.read_bytes() == b"mine"
    assert sorted(map(Path.read_bytes, mine.parent.iterdir())) == sorted([b"mine", *map(Path.read_bytes, namesakes)])
    mine.unlink()
    assert PhotoSorter(key, tmp_path / "out").copy(answer_for(namesakes[0])) != [mine]
    assert len(list(mine.parent.iterdir())) == 4


def test_half_a_copy_never_has_a_real_name(key, namesakes, tmp_path, monkeypatch):
    sorter, folder, seen = PhotoSorter(key, tmp_path / "out"), tmp_path / "out" / OVATE, []

    def fill_the_disk(source, copy):
        copy.write(source.read(100))
        seen.extend(folder.iterdir())
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(FieldkeyError, match="No space left"):
        patch.setattr(shutil, "copyfileobj", fill_the_disk)
        sorter.copy(answer_for(namesakes[0]))
    [partial] = seen
    assert partial.name.startswith(".")
    assert not partial.exists()
    partial.write_bytes(b"left by a kill")
    assert sorter.copy(answer_for(namesakes[0])) == list(folder.iterdir())
    assert (folder / "IMG.jpg").read_bytes() == namesakes[0].read_bytes()


def test_all_of_a_specimens_photos_are_copied(key, namesakes, tmp_path):
    (cut := tmp_path / "cut.jpg").write_bytes(namesakes[0].read_bytes()[:2000])
    (other := tmp_path / "notes.md").write_text("no photo")
    [answer] = key.identify([*namesakes[:2], cut, other], together=True)
    folders = [copy.parent.name for copy in PhotoSorter(key, tmp_path / "out").copy(answer)]
    assert folders == [answer.answer or answer.status] * 2 + ["unreadable"]


def test_odd_labels_each_get_a_folder(messy, namesakes, tmp_path):
    key = Key.load(messy.path)
    sorter = PhotoSorter(key, tmp_path / "out")
    copies = {label: sorter.copy(replace(answer_for(namesakes[0]), answer=label))[0] for label in key.labels}
    assert {copy.parent.parent for copy in copies.values()} == {tmp_path / "out"}
    assert [label[:8] for label, copy in copies.items() if copy.parent.name != label] == ["<script>"]


def test_places_that_would_mix_copies_with_other_things_are_refused(key, namesakes, tmp_path):
    with pytest.raises(FieldkeyError, match="lies in the key"):
        PhotoSorter(key, key.folder / "sorted")
    with pytest.raises(FieldkeyError, match="is a file"):
        PhotoSorter(key, namesakes[0] / "sorted")
    with pytest.raises(FieldkeyError, match=f"holds the photos.*{tmp_path.name}-sorted"):
        PhotoSorter(key, tmp_path).without_copies(tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="Links need a privilege on Windows.")
def test_a_link_leads_no_copy_outside(key, namesakes, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / OVATE).symlink_to(namesakes[1].parent)
    with pytest.raises(FieldkeyError, match="is a link"):
        PhotoSorter(key, tmp_path / "out").copy(answer_for(namesakes[0]))
    assert list(namesakes[1].parent.iterdir()) == [namesakes[1]]


def test_any_labels_get_distinct_folders_that_every_system_accepts():
    pieces = [
        *'/\\.: _*?"<|\0\naAéÉßİı楓\u200d\udcff\u00a0',
        "e\u0301",
        "..",
        "C:",
        "ss",
        "CON",
        "nul",
        "com1",
        "각" * 90,
    ]
    pieces += [*RESERVED, "Unsure", "Thumbs.db"]
    rng = random.Random(0)
    for _ in range(100):
        names = ["".join(rng.choices(pieces, k=rng.randint(0, 3))) for _ in range(40)]
        answers = list(dict.fromkeys((name, rng.choice(["label", "genus"])) for name in names))
        folders = list(folder_names(answers, RESERVED).values())
        for fold in (str.upper, str.casefold):
            alike = {unicodedata.normalize("NFD", fold(name)) for name in folders + RESERVED}
            assert len(alike) == len(answers) + len(RESERVED)
        for name in folders:
            assert PurePosixPath(name).parts == PureWindowsPath(name).parts == (name,)
            assert not set(name) & set('<>:"|?*\0\n')
            assert name[0] != "." and name[-1] not in ". "
            assert name.partition(".")[0].strip().lower() not in ("con", "nul", "com1")
            assert len(unicodedata.normalize("NFD", name).encode()) <= 255

"""The one rule for outputs: nothing that a person made is lost, and neither is finished work."""

import json
import os
import random
import shutil
import stat
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import openpyxl
import pytest
from support import FIELDKEY, OVATE, RED, Recorder, json_of, rows_of, save, snapshot

import fieldkey
from fieldkey import Answer, FieldkeyError, outputs, write_answers
from fieldkey.images.drawings import draw_specimen

ANSWER = Answer("chêne.jpg", "unknown", "", "Oak", 0.5, (), "", "Unlike.", "other_subject", "")
NAMES = ["out.csv", "out.json", "out.xlsx"]


def own_file(path):
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        book.active.append(["file", "count", "notes"])
        book.save(path)
    else:
        path.write_text("file,count,notes\na.jpg,3,three weeks of fieldwork\n")
    return path


@pytest.fixture
def photo(tmp_path):
    return save(draw_specimen(OVATE, 1), tmp_path / "chêne.jpg")


@pytest.mark.parametrize("name", NAMES)
def test_a_persons_own_file_is_refused_before_the_work_unless_forced(tmp_path, name):
    target, before = own_file(tmp_path / name), snapshot(tmp_path)
    with pytest.raises(FieldkeyError, match=r"did not write it.*--force"):
        write_answers(map(pytest.fail, ["the work began"]), target)
    assert snapshot(tmp_path) == before
    write_answers([ANSWER], target, force=True)
    assert list(snapshot(tmp_path)) == [name]
    assert snapshot(tmp_path) != before


@pytest.mark.parametrize("options", [["identify"], ["identify", "--format", "dwc"], ["count", "--key"]])
def test_commands_refuse_a_persons_own_file_and_replace_their_own(run, trained, photo, tmp_path, options):
    command = [*options[:1], *options[1:], trained.path, photo, "-o", own_file(tmp_path / "counts.csv")]
    assert "--force" in run(*command, code=2).stderr
    assert "fieldwork" in (tmp_path / "counts.csv").read_text()
    for extra in (["--force"], []):
        assert subprocess.run([*FIELDKEY, *command, *extra], capture_output=True).returncode < 2
    assert sorted(snapshot(tmp_path)) == ["chêne.jpg", "counts.csv"]
    assert (tmp_path / "counts.csv").read_bytes().startswith((b"file,", b"occurrenceID,"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
@pytest.mark.parametrize("name", NAMES)
def test_a_private_result_stays_private_and_a_read_only_one_stays(tmp_path, name):
    write_answers([ANSWER], target := tmp_path / name)
    target.chmod(0o600)
    write_answers([ANSWER] * 2, target)
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    target.chmod(0o444)
    with pytest.raises(FieldkeyError, match=r"read-only.*--force"):
        write_answers([ANSWER], target)


def test_no_typed_note_is_lost_in_any_order_of_runs_edits_and_lost_caches(tmp_path, monkeypatch):
    rng, target, notes = random.Random(0), tmp_path / "results" / "out.csv", []
    for step in range(60):
        action = rng.choice(["run", "run", "edit", "lose the cache"]) if step else "run"
        if action == "run":
            write_answers([replace(ANSWER, file=f"{step}.jpg")], target)
            assert [row["file"] for row in rows_of(target)] == [f"{step}.jpg"]
        elif action == "edit":
            notes.append(f"note {step}.")
            target.write_text(target.read_text("utf-8") + notes[-1], "utf-8")
        else:
            monkeypatch.setenv("FIELDKEY_CACHE", str(tmp_path / f"cache{step}"))
    kept = "".join(path.read_text("utf-8") for path in target.parent.glob("out*.csv"))
    assert len(notes) > 5
    assert [note for note in notes if note not in kept] == []


@pytest.mark.parametrize("change", ["a note", "written by the first release"])
def test_a_result_folder_that_may_hold_a_note_is_kept(trained, photo, tmp_path, change):
    out, progress = tmp_path / "why", Recorder()
    for _ in range(2):
        fieldkey.explain(trained.path, photo, out)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["chêne.jpg", "why"]
    assert (out / "answers.csv").read_bytes().startswith(b"\xef\xbb\xbffile,")

    if change == "a note":
        (out / "answers.csv").write_bytes((out / "answers.csv").read_bytes() + b"seen by the pond")
    else:
        lines = (out / "contents.txt").read_text("utf-8").splitlines()
        (out / "contents.txt").write_text("\n".join(line.split("  ")[-1] for line in lines), "utf-8")
    before = snapshot(out)
    fieldkey.explain(trained.path, photo, out, progress=progress)
    [kept] = tmp_path.glob("why (earlier *)")
    assert snapshot(kept) == before
    assert any(kept.name in message for message in progress.messages)


def test_an_explanation_of_no_photo_leaves_the_earlier_one(trained, photo, tmp_path):
    fieldkey.explain(trained.path, photo, tmp_path / "why")
    photo.write_bytes(b"")
    before = snapshot(tmp_path)
    with pytest.raises(FieldkeyError, match="No photo could be read"):
        fieldkey.explain(trained.path, photo, tmp_path / "why")
    assert snapshot(tmp_path) == before


def test_a_key_with_classes_that_the_new_one_lacks_is_refused(run, tiny, spare_key):
    before = snapshot(spare_key.parent)
    process = run("train", tiny, "-o", spare_key, code=2)
    assert "has the class" in process.stderr
    assert "--force" in process.stderr
    assert snapshot(spare_key.parent) == before
    run("train", tiny, "--effort", "fast", "-o", spare_key, "--force")
    assert set(fieldkey.Key.load(spare_key).labels) == {OVATE, RED}


def test_not_even_force_deletes_a_photo(tiny, tmp_path, photo):
    photos, before = Path(shutil.copytree(tiny, tmp_path / "photos")), snapshot(tmp_path)
    for target in (photos, photos / OVATE, photo):
        with pytest.raises(FieldkeyError, match="deletes a photo"):
            fieldkey.train(photos, target, force=True)
    with pytest.raises(FieldkeyError, match="overwrite a photo"):
        write_answers([ANSWER], photo, force=True)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("mark", ["hazard", "sensitive"])
def test_a_key_is_not_replaced_by_one_that_forgets_a_mark(tiny, spare_key, mark):
    manifest = json_of(spare_key / "key.json")
    manifest |= {"labels": [OVATE, RED], "classes": [{"label": OVATE}, {"label": RED, mark: "yes"}]}
    (spare_key / "key.json").write_text(json.dumps(manifest))
    with pytest.raises(FieldkeyError, match=rf"mark '{mark}' on .*--classes.*--force"):
        fieldkey.train(tiny, spare_key)


def test_notes_in_an_interrupted_runs_rows_are_kept(tmp_path):
    (tmp_path / "out.csv.partial").write_text("file,status\na.jpg,seen by the pond\n")
    write_answers([ANSWER], tmp_path / "out.csv")
    [kept] = tmp_path.glob("*earlier*")
    assert "pond" in kept.read_text()


def hold_open(monkeypatch, is_held, times):
    """Windows refuses to rename a file that is open, or a folder that holds one."""
    rename, refusals = os.replace, iter(range(times))

    def refusing(source, target):
        if (is_held(Path(source)) or is_held(Path(target))) and next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied")
        rename(source, target)

    monkeypatch.setattr(os, "replace", refusing)
    monkeypatch.setattr(outputs, "_PAUSES", (0, 0, 0))


@pytest.mark.parametrize("held", ["the old result", "the new result"])
def test_a_folder_that_is_held_open_costs_no_finished_work(trained, photo, tmp_path, monkeypatch, held):
    out = tmp_path / "why"
    fieldkey.explain(trained.path, photo, out)
    before = snapshot(out)
    is_new = lambda path: path.name.startswith(".why.") and path.suffix != ".previous"  # noqa: E731
    hold_open(monkeypatch, is_new if held == "the new result" else out.__eq__, 99)
    with pytest.raises(FieldkeyError, match=r"open in another program.*finished work is in .*why \(new ") as refusal:
        fieldkey.explain(trained.path, photo, out)
    [rescued] = tmp_path.glob("why (new *)")
    assert (set(snapshot(rescued)), snapshot(out)) == (set(before), before)
    assert "space" not in str(refusal.value)


@pytest.mark.parametrize("name", NAMES)
def test_a_scanner_is_waited_for_and_excel_costs_no_finished_work(tmp_path, monkeypatch, name):
    target = tmp_path / name
    hold_open(monkeypatch, target.__eq__, 2)
    write_answers([ANSWER], target)
    before = snapshot(tmp_path)
    hold_open(monkeypatch, target.__eq__, 99)
    with pytest.raises(FieldkeyError, match="finished work is in"):
        write_answers([ANSWER] * 50, target)
    [rescued] = tmp_path.glob(f"out (new *){target.suffix}")
    assert rescued.stat().st_size > target.stat().st_size
    assert snapshot(tmp_path)[name] == before[name]


def test_a_file_that_appears_during_the_run_stays_and_so_does_the_work(tmp_path):
    def answers():
        yield ANSWER
        own_file(tmp_path / "out.csv")

    with pytest.raises(FieldkeyError, match="finished work is in"):
        write_answers(answers(), tmp_path / "out.csv")
    assert "fieldwork" in (tmp_path / "out.csv").read_text()
    assert [row["file"] for path in tmp_path.glob("out (new *") for row in rows_of(path)] == [ANSWER.file]


@pytest.mark.parametrize("form", ["table", "csv"])
def test_every_photo_is_sorted_after_the_reader_has_gone(trained, drawn, tmp_path, form):
    command = [*FIELDKEY, "identify", trained.path, drawn / "train", "--format", form, "--sort-into", tmp_path / "out"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert len(list(tmp_path.rglob("*.jpg"))) == len(list((drawn / "train").rglob("*.jpg")))

"""A key on disk: what it holds, how a bad one is refused, and how it is replaced."""

import base64
import io
import json
import re
import subprocess
import sys

import pytest
from PIL import Image
from support import json_of, snapshot

from fieldkey import FieldkeyError, Key, train
from fieldkey.outputs import OutputFolder

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits")


def test_a_key_holds_only_plain_data(trained):
    files = set(snapshot(trained.path))
    assert {"key.json", "model.onnx", "metrics.json", "report.html", "folds.csv", "predictions.csv"} <= files
    assert {name.rsplit(".", 1)[1] for name in files} <= {
        "json",
        "onnx",
        "npz",
        "safetensors",
        "html",
        "csv",
        "svg",
        "jpg",
        "txt",
        "md",
        "bib",
    }
    assert [path.name for path in trained.path.parent.iterdir()] == ["plants.key"]


def test_a_key_holds_no_absolute_path_and_no_location(messy):
    secrets = [b"private-home", b"secret-place", b"huggingface/hub"]
    assert b"secret-place" in (messy.photos / "train" / "1" / "0.jpg").read_bytes()
    contents = [path.read_bytes() for path in messy.path.rglob("*") if path.is_file()]
    page = (messy.path / "report.html").read_text(encoding="utf-8")
    thumbnails = [base64.b64decode(data) for data in re.findall(r'data:image/jpeg;base64,([^"]+)', page)]

    assert thumbnails
    assert not any(Image.open(io.BytesIO(each)).getexif() for each in thumbnails)
    assert not [secret for secret in secrets for content in contents + thumbnails if secret in content]


def edit(folder, change):
    manifest = json_of(folder / "key.json")
    change(manifest)
    (folder / "key.json").write_text(json.dumps(manifest), encoding="utf-8")


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def drop_a_class(manifest):
    del manifest["labels"][-1], manifest["classes"][-1]


DAMAGE = {
    "cut manifest": lambda folder: cut(folder / "key.json"),
    "manifest of another program": lambda folder: (folder / "key.json").write_text("[1]"),
    "cut model": lambda folder: cut(folder / "model.onnx"),
    "no model": lambda folder: (folder / "model.onnx").unlink(),
    "no drawing": lambda folder: (folder / "checks" / "1.jpg").unlink(),
    "no checks": lambda folder: edit(folder, lambda m: m["checks"].clear()),
    "no thresholds": lambda folder: edit(folder, lambda m: m.pop("thresholds")),
    "NaN threshold": lambda folder: edit(folder, lambda m: m["thresholds"].update(min_hazard=float("nan"))),
    "reordered labels": lambda folder: edit(folder, lambda m: m["labels"].reverse()),
    "a class too few": lambda folder: edit(folder, drop_a_class),
    "another size": lambda folder: edit(folder, lambda m: m["preprocessing"].update(size=100)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_key_is_refused_by_name(spare_key, damage):
    DAMAGE[damage](spare_key)
    with pytest.raises(FieldkeyError, match=r"spare\.key is damaged: .*train it again"):
        Key.load(spare_key)


def test_a_key_that_computes_something_else_fails_its_self_check(spare_key):
    edit(spare_key, lambda manifest: manifest["checks"][0]["subject"].reverse())
    with pytest.raises(FieldkeyError, match=r"spare\.key fails its self-check"):
        Key.load(spare_key)


def test_a_newer_key_is_refused_by_name(run, spare_key, drawn):
    (spare_key / "key.json").write_text('{"format_version": 99}')
    process = run("identify", spare_key, drawn / "test", "--format", "json", code=2)
    assert re.search(r"spare\.key has format version 99.*Upgrade", process.stderr)
    assert process.stdout == ""


def test_what_is_no_key_is_refused(drawn):
    with pytest.raises(FieldkeyError, match="is not a key"):
        Key.load(drawn)
    with pytest.raises(FieldkeyError, match="There is no key"):
        Key.load(drawn / "absent.key")


@pytest.mark.parametrize(
    ("target", "message"),
    [("papers", "is not a key"), ("papers/thesis.txt", "is a file"), ("spare.key", "notes.txt"), (".", "you are in")],
)
def test_nothing_but_a_key_is_replaced(tiny, spare_key, tmp_path, monkeypatch, target, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "papers").mkdir()
    for name in ("papers/thesis.txt", "papers/key.json", "spare.key/notes.txt"):
        (tmp_path / name).write_text("mine")
    before = snapshot(tmp_path)
    with pytest.raises(FieldkeyError, match=message):
        train(tiny, target)
    assert snapshot(tmp_path) == before


def test_a_key_is_replaced_whole(spare_key):
    (spare_key / ".DS_Store").touch()
    with OutputFolder(spare_key, "key").writing() as folder:
        (folder / "key.json").write_text("new")
    assert set(snapshot(spare_key.parent)) == {"spare.key/key.json", "spare.key/contents.txt"}


KILLED_WRITER = """
import os, sys
from pathlib import Path
from fieldkey.outputs import OutputFolder

target, moment = Path(sys.argv[1]), int(sys.argv[2])
moments = iter(range(9))

def perhaps_die():
    if next(moments) == moment:
        os._exit(9)

sys.addaudithook(lambda event, _: event == "os.rename" and perhaps_die())
with OutputFolder(target, "key").writing() as folder:
    (folder / "key.json").write_text("{")
    perhaps_die()
"""


@pytest.mark.parametrize("moment", range(3), ids=["while writing", "before the renames", "between the renames"])
def test_a_kill_leaves_the_old_key_whole(spare_key, key, moment):
    before = snapshot(spare_key)
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, spare_key, str(moment)]).returncode == 9
    assert Key.load(spare_key).labels == key.labels
    assert snapshot(spare_key) == before


@posix_only
def test_a_full_disk_leaves_the_old_key_whole(run, tiny, spare_key):
    import resource

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, 2_000_000))

    before = snapshot(spare_key.parent)
    process = run("train", tiny, "--effort", "fast", "--force", "-o", spare_key, code=2, preexec_fn=limit_files)
    assert re.search(r"spare\.key cannot be written.*Free some space", process.stderr)
    assert snapshot(spare_key.parent) == before

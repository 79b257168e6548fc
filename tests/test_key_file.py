"""A key in one file: what `export --to key` lets out, and which zips open as keys."""

import io
import json
import shutil
import sys
import zipfile

import numpy as np
import pytest
from support import LABELS, RED, json_of, save, snapshot

import fieldkey
from fieldkey import FieldkeyError, Key
from fieldkey.images.drawings import draw_other_subject
from fieldkey.key.gallery import Gallery
from fieldkey.key.profile import profile
from fieldkey.sources.remote import ID_LENGTH

FETCHED = f"tree_{'a' * ID_LENGTH}.jpg"


@pytest.fixture(scope="module")
def file(trained, tmp_path_factory):
    return fieldkey.export(trained.path, tmp_path_factory.mktemp("sent") / "plants.key.zip", to="key").path


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zip_of(path, parts, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def edit(path, change):
    content = json_of(path)
    change(content)
    path.write_text(json.dumps(content), encoding="utf-8")


def test_the_file_has_no_pixels_and_no_names_unless_asked(spare_key, tmp_path):
    with np.load(spare_key / "features.npz") as stored:
        arrays = dict(stored)
    names = arrays["files"].tolist()
    np.savez(spare_key / "features.npz", **arrays | {"specimen_names": np.array(["secret tree"] * len(names))})
    edit(spare_key / "key.json", lambda manifest: manifest["provenance"].update(command="train secret-den.jpg"))
    edit(spare_key / "metrics.json", lambda metrics: metrics.update(unreadable={"secret-cut.jpg": "It is cut."}))
    edit(spare_key / "photos" / "index.json", lambda index: index[0].update(credit=None, name=FETCHED))
    (spare_key / "secret notes.txt").write_text("secret")

    def found(path):
        content, words = path.read_bytes(), ["secret", *(name.rpartition("/")[2] for name in names[:9])]
        return {word for word in words for code in ("utf-8", "utf-32-le") if word.encode(code) in content}

    bare = fieldkey.export(spare_key, tmp_path / "bare.zip", to="key").path
    assert not found(bare)
    assert bare.read_bytes().count(b"\xff\xd8\xff\xe0\x00\x10JFIF") == 2  # the drawings
    assert Key.load(bare).id == Key.load(spare_key).id

    full = fieldkey.export(spare_key, tmp_path / "full.zip", to="key", with_photos=True).path
    assert len(found(full)) > 1
    before, after = (Gallery.load(path, Key.load(bare).manifest) for path in (spare_key, full))
    assert after.exemplars == before.exemplars[1:]
    assert before.exemplars[0].file not in parts_of(full)
    assert after.image(after.exemplars[0]).tobytes() == before.image(before.exemplars[1]).tobytes()


def test_every_zip_of_a_key_is_the_same_key(trained, key, file, tmp_path):
    app = fieldkey.export(trained.path, tmp_path / "app", to="web", with_photos=True).path / "key.zip"
    assert "features.npz" not in parts_of(app)
    by_hand = shutil.make_archive(str(tmp_path / "mine"), "zip", trained.path.parent, trained.path.name)
    photo = next((trained.photos / "test" / RED).iterdir())
    for path in (file, app, by_hand):
        opened = Key.load(path)
        assert (opened.id, opened.manifest.map) == (key.id, key.manifest.map)
        assert opened.identify(photo)[0].candidates == key.identify(photo)[0].candidates
        assert profile(opened).accuracy == trained.metrics["accuracy"]
    assert Key(key.manifest, {"model.onnx": key.read_file("model.onnx")}, tmp_path).id == key.id
    assert profile(Key.load(app), with_photos=True).classes == profile(key, with_photos=True).classes
    assert repr(Key.load(file)).startswith("<Key plants.key.zip: 6 classes")
    assert fieldkey.explain(app, photo, tmp_path / "why", beside=file)
    with pytest.raises(FieldkeyError, match=r"\.zip cannot grow: it was exported for the app"):
        fieldkey.train([app, trained.photos / "test"], tmp_path / "new.key")


def test_an_edited_copy_gets_another_id(key, file, tmp_path):
    shutil.unpack_archive(file, tmp_path)
    assert Key.load(tmp_path).id == key.id
    edit(tmp_path / "key.json", lambda manifest: manifest["thresholds"].update(min_hazard=0.9))
    assert Key.load(tmp_path).id != key.id


def test_the_file_grows_and_knows_its_training_photos(trained, file, tmp_path):
    photos = shutil.copytree(trained.photos / "test" / RED, tmp_path / "scored" / RED)
    shutil.copy(next((trained.photos / "train" / RED).iterdir()), photos / "seen.jpg")
    scored = fieldkey.evaluate(file, photos.parent, tmp_path / "report", robustness=False)
    assert scored.metrics["test"]["photos"] == 4

    for number in range(5):
        save(draw_other_subject(number), tmp_path / "new" / "street" / f"{number}.jpg")
    (tmp_path / "classes.csv").write_text("label,hazard\nstreet,no\n")
    grown = fieldkey.train([file, tmp_path / "new"], tmp_path / "grown.key", classes=tmp_path / "classes.csv")
    assert set(Key.load(grown.path).labels) == {*LABELS, "street"}


def test_only_an_unchanged_file_of_fieldkeys_is_replaced(run, trained, spare_key, file, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    own = shutil.copy(file, out / "own.zip")
    zip_of(out / "notes.zip", {"notes.txt": "mine"})
    zip_of(out / "photos.zip", {"a.jpg": "mine"})
    before = snapshot(out)
    refused = [("notes.zip", False, "not an exported key"), ("photos.zip", True, "deletes a photo")]
    for name, force, message in [*refused, ("a.jpg", True, "not a zip")]:
        with pytest.raises(FieldkeyError, match=message):
            fieldkey.export(file, out / name, to="key", force=force)
    with pytest.raises(FieldkeyError, match="is the key"):
        fieldkey.export(own, own, to="key", force=True)
    assert "overwrite" in run("identify", own, trained.photos / "test", "-o", own, "--force", code=2).stderr

    def rename(manifest):
        manifest["labels"][0] = manifest["classes"][0]["label"] = "Another"

    edit(spare_key / "key.json", rename)
    with pytest.raises(FieldkeyError, match="lacks: the class"):
        fieldkey.export(spare_key, own, to="key")
    fieldkey.export(trained.path, own, to="key")
    assert snapshot(out).keys() == before.keys()

    with zipfile.ZipFile(own, "a") as archive:
        archive.writestr("notes.txt", "mine")
    fieldkey.export(trained.path, own, to="key")
    assert parts_of(next(out.glob("own (earlier*")))["notes.txt"] == b"mine"


def test_a_bad_zip_is_refused_by_its_name(file, tmp_path):
    parts, path = parts_of(file), tmp_path / "sent.zip"
    link = zipfile.ZipInfo("model.onnx")
    link.external_attr = 0o120777 << 16
    for content, message in [
        ({"a.txt": ""}, "is not a key"),
        ({"a/key.json": "", "b/key.json": ""}, "holds 2 keys"),
        ({"key.json": bytes(201_000_000)}, "would unpack to 201 MB"),
        ({"key.json": parts["key.json"], link: "../model.onnx"}, "is damaged: model.onnx is missing"),
    ]:
        with pytest.raises(FieldkeyError, match=rf"sent\.zip {message}"):
            Key.load(zip_of(path, content, zipfile.ZIP_DEFLATED))
    path.write_bytes(file.read_bytes()[:100_000])
    with pytest.raises(FieldkeyError, match=r"sent\.zip is damaged"):
        Key.load(path)
    bomb = zip_of(io.BytesIO(), {"features.npy": bytes(201_000_000)}, zipfile.ZIP_DEFLATED).getvalue()
    with pytest.raises(FieldkeyError, match=r"sent\.zip is damaged: features\.npz"):
        fieldkey.train(zip_of(path, parts | {"features.npz": bomb}), tmp_path / "new.key")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
@pytest.mark.parametrize("name", ["features.npz", "photos", "photos/1-1.jpg"])
def test_a_link_leads_no_read_out_of_a_key(spare_key, tmp_path, name):
    (spare_key / name).symlink_to((spare_key / name).rename(tmp_path / "private"))
    with pytest.raises(FieldkeyError, match="is a link that leads out"):
        fieldkey.export(spare_key, tmp_path / "out.zip", to="key", with_photos=True)
    with pytest.raises(FieldkeyError, match="is a link that leads out"):
        fieldkey.train(spare_key, tmp_path / "new.key")


@pytest.mark.parametrize("to", ["key", "web", "onnx", "lambda"])
def test_a_graph_with_closed_photos_never_leaves(spare_key, tmp_path, to):
    edit(spare_key / "key.json", lambda manifest: manifest.update(holds_photos=True, photos_are_open=True))
    with pytest.raises(FieldkeyError, match="Add --with-photos"):
        fieldkey.export(spare_key, tmp_path / "out.zip", to=to)
    (spare_key / "folds.csv").write_text(f"file,fingerprint\nRed/{FETCHED},x1\n")
    for recorded in (False, None):
        edit(spare_key / "key.json", lambda manifest, value=recorded: manifest.update(photos_are_open=value))
        with pytest.raises(FieldkeyError, match="no open licence"):
            fieldkey.export(spare_key, tmp_path / "out.zip", to=to, with_photos=True)

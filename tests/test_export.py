"""What `export` writes for the web and as ONNX, and what it refuses."""

import json
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import LABELS, RED, save, snapshot

import fieldkey
from fieldkey import FieldkeyError
from fieldkey.backbones.preprocessing import Crops
from fieldkey.exporting.web_runtime import ARCHIVE
from fieldkey.exporting.weights_licence import weights_licence
from fieldkey.images.decode import decode
from fieldkey.images.drawings import draw_other_subject, draw_specimen


def test_the_onnx_example_answers_as_the_key_does(run, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("FIELDKEY_RUNTIME", "onnxruntime")
    key = fieldkey.Key.load(trained.path)
    run("export", trained.path, "--to", "onnx", "-o", tmp_path / "out", "--notice", "Call 112.")
    images = [*(draw_specimen(label, 700) for label in LABELS), draw_other_subject(2)]
    images.append(draw_other_subject(1).resize((2400, 1800)))  # with a leaf that only a later look finds
    images[-1].paste(draw_specimen(RED, 901).resize((500, 500)), (1500, 300))
    photos = [save(image, tmp_path / f"{number}.jpg") for number, image in enumerate(images)]
    lines = subprocess.check_output([sys.executable, tmp_path / "out" / "example.py", *photos]).splitlines()
    for found, wanted in zip(map(json.loads, lines), key.identify(photos), strict=True):
        assert all(found[n] == getattr(wanted, n) for n in ("status", "answer", "rank", "reason_code", "hazard"))
        assert found["hazard_level"] == wanted.hazard_level
        assert found["best_match"] == wanted.best_match or wanted.status == "unknown"
        assert found["notice"].startswith("Call 112. This key knows")
        assert ["Do not eat." in each for each in found["advice"]] == [True] * bool(found["hazard"])
    assert (tmp_path / "out" / "labels.txt").read_text().splitlines() == key.labels


def test_the_onnx_example_cuts_the_crops_that_the_key_does(tmp_path):
    steps = Crops(size=64, trimmed=True)
    (tmp_path / "about.json").write_text(json.dumps({"preprocessing": steps.model_dump()}))
    example = shutil.copy(Path(fieldkey.__file__).parent / "exporting" / "onnx_files" / "example.py", tmp_path)
    functions = runpy.run_path(str(example))
    for size in ((192, 128), (128, 192), (128, 640)):
        photo = save(draw_specimen(RED, 1).resize(size).crop((-30, 0, size[0] + 50, size[1])), tmp_path / "photo.png")
        pixels = functions["prepare"](functions["read_photo"](photo), steps.model_dump())
        np.testing.assert_array_equal(pixels, steps.prepare(decode(photo, steps.decode_size)))


def test_training_photos_leave_the_key_only_when_asked(trained, tmp_path):
    def photos_in_export(**options):
        fieldkey.export(trained.path, tmp_path / "app", to="web", **options)
        assert not list((tmp_path / "app").rglob("*.jpg"))
        with zipfile.ZipFile(tmp_path / "app" / "key.zip") as archive:
            assert next((trained.photos / "train" / RED).iterdir()).name.encode() not in archive.read("about.json")
            return [name for name in archive.namelist() if name.startswith("photos/")]

    assert len(photos_in_export(with_photos=True)) == 4 * len(LABELS)
    assert photos_in_export() == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs links")
def test_a_link_in_a_key_does_not_take_other_files_along(spare_key, tmp_path):
    (tmp_path / "secret").write_text("private")
    (spare_key / "photos" / "1-1.jpg").unlink()
    (spare_key / "photos" / "1-1.jpg").symlink_to(tmp_path / "secret")
    with pytest.raises(FieldkeyError, match="damaged"):
        fieldkey.export(spare_key, tmp_path / "app", to="web", with_photos=True)


def test_a_runtime_is_used_only_with_the_pinned_checksum(trained, tmp_path):
    (tmp_path / "fieldkey-downloads").mkdir()
    (tmp_path / "fieldkey-downloads" / ARCHIVE).write_bytes(b"another release")
    with pytest.raises(FieldkeyError, match="which is not npm's"):
        fieldkey.export(trained.path, tmp_path / "app", to="web", runtime=tmp_path / "fieldkey-downloads" / ARCHIVE)
    assert not (tmp_path / "app").exists()


def test_an_export_replaces_neither_a_key_nor_other_files(spare_key, tmp_path):
    before = snapshot(tmp_path)
    for target in (spare_key, spare_key / "app", tmp_path):
        with pytest.raises(FieldkeyError, match=r"lies in the key|is not an export"):
            fieldkey.export(spare_key, target, to="onnx")
    assert snapshot(tmp_path) == before


def test_a_method_that_onnx_cannot_express_is_refused_with_the_reason(tiny, tmp_path):
    key = fieldkey.train(tiny, tmp_path / "leaf.key", method="fosvm").path
    for to in ("web", "onnx"):
        with pytest.raises(FieldkeyError, match="descriptors from scikit-image, which ONNX cannot compute"):
            fieldkey.export(key, tmp_path / "out", to=to)


@pytest.mark.parametrize("method", ["raw-knn", "pca-knn"])
def test_a_graph_that_holds_photos_is_exported_only_with_them(tiny, tmp_path, method):
    key = fieldkey.train(tiny, tmp_path / "pixels.key", method=method).path
    with pytest.raises(FieldkeyError, match="Add --with-photos"):
        fieldkey.export(key, tmp_path / "out", to="onnx")
    assert (fieldkey.export(key, tmp_path / "out", to="onnx", with_photos=True).path / "model.onnx").is_file()


@pytest.mark.parametrize("to", ["web", "onnx"])
def test_an_export_holds_the_licence_of_its_weights(trained, tmp_path, to):
    text = (fieldkey.export(trained.path, tmp_path / "out", to=to).path / "MODEL-LICENSE.txt").read_text("utf-8")
    assert "dinov2-small" in text and "Meta Platforms" in text and "END OF TERMS AND CONDITIONS" in text


@pytest.mark.parametrize(
    ("method", "architecture", "start", "terms"),
    [
        ("vgg16", "vgg16.tv_in1k", "pretrained", "BSD 3-Clause"),
        ("dpxception", "dpxception", "pretrained", "Apache License"),
        ("timm:other", "other", "pretrained", "does not know those terms"),
        ("vgg16", "vgg16.tv_in1k", "random", "no pretrained weights"),
    ],
)
def test_a_networks_weights_are_named_with_their_terms(trained, method, architecture, start, terms):
    changes = {"method": method, "settings": {"architecture": architecture}, "description": f"from {start} weights"}
    provenance = fieldkey.Key.load(trained.path).manifest.provenance.model_copy(update=changes)
    assert terms in weights_licence(provenance).decode()

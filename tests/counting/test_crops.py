"""Counting never harms crops, and they are brought to one scale when they are read."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from support import Recorder, save, snapshot

import fieldkey
from fieldkey.images.drawn_trays import draw_tray


def tray(path, count=4, seed=0, **options):
    save(draw_tray(count, seed=seed, **({"size": (480, 360), "length": 50} | options)).image, path)
    return path


def contents(folder):
    return {name: digest for name, (digest, _) in snapshot(folder).items() if name.endswith(".png")}


def area_in(crop):
    return (np.abs(np.asarray(Image.open(crop)).astype(int) - 128).max(axis=2) > 16).sum()


@pytest.mark.parametrize(("first", "second"), [("set", "set"), ("set/oat", "set/rye")])
def test_a_mistyped_scale_harms_no_crop_and_a_recount_mends_it(tmp_path, first, second):
    oat, rye = tray(tmp_path / "oat.jpg"), tray(tmp_path / "rye.jpg", seed=1)
    fieldkey.count(oat, scale=5, crops=tmp_path / first)
    fieldkey.count(rye, scale=5, crops=tmp_path / second)
    right, progress = contents(tmp_path / "set"), Recorder()
    fieldkey.count(rye, scale=0.5, crops=tmp_path / second)
    assert {item for item in right.items() if "oat" in item[0]} <= contents(tmp_path / "set").items()
    fieldkey.Dataset.read(tmp_path / "set", progress=progress)
    assert any("mistyped" in message for message in progress.messages)
    fieldkey.count(rye, scale=5, crops=tmp_path / second)
    assert contents(tmp_path / "set") == right


def test_crops_keep_the_photos_full_resolution(tmp_path):
    large = tray(tmp_path / "large.jpg", 3, size=(1600, 1200), length=320)
    (photo,) = fieldkey.count(large, crops=tmp_path / "crops", true_colours=True)
    areas = [area_in(crop) for crop in sorted((tmp_path / "crops").rglob("*.png"))]
    assert areas == pytest.approx([each.area_px2 for each in photo.objects], rel=0.05)


def test_crops_of_separate_runs_are_read_at_one_scale(tmp_path, weights):
    areas = {}
    for seed, (name, scale) in enumerate((("small", 10), ("large", 5))):
        photo = tray(tmp_path / f"{name}.jpg", seed=seed, length=60)
        (counted,) = fieldkey.count(photo, scale=scale, crops=tmp_path / "set", true_colours=True)
        areas[name] = sum(each.area_mm2 for each in counted.objects)
    photos = fieldkey.Dataset.read(tmp_path / "set").photos
    seen = {name: sum(area_in(io.BytesIO(p.survey.sample)) for p in photos if p.label == name) for name in areas}
    assert seen["large"] / seen["small"] == pytest.approx(areas["large"] / areas["small"], rel=0.1)
    embedded = fieldkey.embed(tmp_path / "set", effort="fast").dataset.photos
    assert {p.survey.sample for p in embedded} == {p.survey.sample for p in photos}
    (unscaled,) = fieldkey.count(shutil.copy(tmp_path / "large.jpg", tmp_path / "c.jpg"), crops=tmp_path / "set")
    assert "no scale" in unscaled.problem


@pytest.mark.parametrize("change", ["moved", "renamed", "drawn on", "saved by an editor", "read-only"])
def test_a_recount_keeps_a_crop_that_was_worked_on_and_does_not_double_it(tmp_path, change):
    photo, crops = tray(tmp_path / "mix.jpg"), tmp_path / "crops"
    fieldkey.count(photo, scale=5, crops=crops)
    crop = sorted(crops.rglob("*.png"))[1]
    if change == "moved":
        (crops / "weed").mkdir()
        crop.rename(crops / "weed" / crop.name)
    elif change == "renamed":
        crop.rename(crop.with_name("broken.png"))
    elif change == "read-only":
        crop.chmod(0o444)
    else:
        with Image.open(crop) as opened:
            image, text = opened.copy(), PngImagePlugin.PngInfo()
        image.putpixel((5, 5), (1, 2, 3))
        for name, value in image.info.items() if change == "drawn on" else ():
            text.add_text(name, value)
        image.save(crop, pnginfo=text)
    before = contents(crops)
    fieldkey.count(photo, scale=5, crops=crops)
    assert contents(crops) == before
    fieldkey.count(photo, scale=5, crops=crops, label="oat")
    after = contents(crops)
    assert (len(after), len(after.items() & before.items()), len(list(crops.glob("oat/*")))) == (4, 1, 3)


def test_two_parts_of_one_photo_can_have_two_labels(tmp_path):
    both = Image.new("RGB", (960, 360))
    for left, count in ((0, 3), (480, 4)):
        both.paste(Image.open(tray(tmp_path / "part.jpg", count, uneven_light=0)), (left, 0))
    photo = save(both, tmp_path / "both.jpg")
    for label, left in (("oat", 0), ("rye", 480)):
        fieldkey.count(photo, crops=tmp_path / "crops", label=label, region=(left, 0, left + 480, 360))
    assert [len(list(tmp_path.glob(f"crops/{label}/*"))) for label in ("oat", "rye")] == [3, 4]


@pytest.mark.parametrize("again", [{"label": "oat", "region": (0, 0, 240, 360)}, {}])
def test_a_recount_of_a_part_or_without_the_label_loses_no_crop(tmp_path, again):
    photo, crops = tray(tmp_path / "a.jpg"), tmp_path / "crops"
    (first,) = fieldkey.count(photo, scale=5, crops=crops, label="oat")
    fieldkey.count(photo, scale=5, crops=crops, **again)
    assert [path.parent.name for path in crops.rglob("*.png")] == ["oat"] * first.count


def test_a_deleted_crop_stays_away_until_all_of_its_photos_are_deleted(tmp_path):
    photo, crops = tray(tmp_path / "a.jpg"), tmp_path / "crops"
    fieldkey.count(photo, scale=5, crops=crops)
    sorted(crops.rglob("*.png"))[1].unlink()
    for options in ({"scale": 5, "region": (0, 0, 240, 360)}, {"scale": 4}, {"scale": 5, "label": "oat"}):
        fieldkey.count(photo, crops=crops, **options)
        assert len(contents(crops)) == 3
    shutil.rmtree(crops / "oat")
    fieldkey.count(photo, scale=5, crops=crops)
    assert len(contents(crops)) == 4


def test_an_embedder_reads_crops_at_the_scale_of_those_it_was_fitted_to(tmp_path, weights):
    for seed, (name, scale) in enumerate((("large", 5), ("small", 10))):
        fieldkey.count(tray(tmp_path / f"{name}.jpg", 2, seed), scale=scale, crops=tmp_path / "set")
    crops, embedder = sorted(tmp_path.glob("set/*/*.png")), fieldkey.Embedder(effort="fast")
    expected = fieldkey.embed(crops, effort="fast").values
    assert np.array_equal(embedder.transform(crops), expected)
    assert np.array_equal(embedder.fit_transform(iter(crops)), expected)
    assert np.array_equal(embedder.transform(crops[2:]), expected[2:])

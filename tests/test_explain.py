"""Maps, the page that shows them, and the class sheets."""

import re
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from support import LABELS, LOBED, OVATE, RED, rows_of, save, snapshot

import fieldkey
from fieldkey import FieldkeyError, Key
from fieldkey.backbones.patches import PatchFeatures
from fieldkey.explaining.background import find_subject
from fieldkey.explaining.explanation import Explainer
from fieldkey.explaining.maps import aggregated_maps
from fieldkey.explaining.pictures import resized
from fieldkey.images.decode import Photo
from fieldkey.images.drawings import draw_other_subject, draw_specimen

STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def marked(seed, label, size=(200, 200)):
    """A speckled ground with a mark of 48 px that alone gives the label; and the mark's corner."""
    random = np.random.default_rng(seed)
    image = Image.fromarray(random.integers(90, 150, (25, 25, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
    rows, columns = np.indices((48, 48)) // 8
    corner = random.integers(8, np.array(size) - 56)
    image.paste(Image.fromarray((columns + rows * (label == "checks")) % 2 == 0), tuple(corner.tolist()))
    return image, corner


def tagged(seed, colour):
    """Like `marked`, but the mark is plain, and each ground has its own grain and tint."""
    random = np.random.default_rng(seed)
    grain = random.integers(0, 90, (*random.integers(6, 80, 2), 1)) + random.integers(50, 110, 3)
    image = Image.fromarray(grain.astype(np.uint8)).resize((200, 200), Image.Resampling.BICUBIC)
    corner = random.integers(8, 144, 2)
    image.paste(colour, (*corner.tolist(), *(corner + 48).tolist()))
    return image, corner


def peak(path):
    heat = np.load(path)
    return np.array(np.unravel_index(heat.argmax(), heat.shape)[::-1])


def pictures_of(page):
    return [page.parent / address for address in re.findall(r'<img [^>]*src="([^"]+)"', page.read_text("utf-8"))]


@pytest.fixture(scope="module")
def marks_key(weights, tmp_path_factory):
    folder = tmp_path_factory.mktemp("marks")
    for seed, label in enumerate(["checks", "stripes"] * 15):
        save(marked(seed, label)[0], folder / "train" / label / f"{seed}.png")
    return fieldkey.train(folder / "train", folder / "marks.key", effort="fast").path


@pytest.fixture(scope="module")
def pixels_key(tmp_path_factory):
    """A classical key, for which only the top left corner's colour tells the label."""
    folder = tmp_path_factory.mktemp("corners")
    for seed, label in enumerate(["red", "blue"] * 12):
        image = Image.fromarray(np.random.default_rng(seed).integers(60, 190, (12, 12, 3), np.uint8)).resize((96, 96))
        image.paste(label, (0, 0, 24, 24))
        save(image, folder / "train" / label / f"{seed}.png")
    return fieldkey.train(folder / "train", folder / "corners.key", method="pca-logistic").path


def test_the_peak_lies_in_a_planted_mark(marks_key, tmp_path):
    corners = {}
    for seed, label in enumerate(["checks", "stripes"] * 5, 100):
        image, corners[seed] = marked(seed, label)
        save(image, tmp_path / "new" / f"{seed}.png")
    fieldkey.explain(marks_key, tmp_path / "new", tmp_path / "out")
    offsets = np.array([peak(tmp_path / "out" / f"{seed}.npy") - corner for seed, corner in corners.items()])
    assert ((offsets >= 0) & (offsets < 48)).all(axis=1).sum() >= 9


def test_a_plain_mark_gets_the_credit_for_what_it_does_to_the_ground(weights, tmp_path):
    corners = {}
    for seed, colour in enumerate(["yellow", "magenta"] * 22):
        image, corners[str(seed)] = tagged(seed, colour)
        save(image, tmp_path / ("train" if seed < 32 else "new") / colour / f"{seed}.png")
    key = fieldkey.train(tmp_path / "train", tmp_path / "tags.key", effort="fast").path
    maps = fieldkey.explain(key, tmp_path / "new", tmp_path / "out").maps.values()
    distances = np.array([np.abs(peak(path) - corners[path.stem] - 24).max() for path in maps])
    assert (distances <= 24 + 9).sum() >= 11  # half a patch, since a mark's edge shares one with the ground


def test_a_small_set_learns_a_small_mark_on_varied_grounds_without_cutting_the_graph(weights, tmp_path):
    for seed, colour in enumerate(["red", "blue"] * 27):
        save(tagged(seed, colour)[0], tmp_path / "train" / colour / f"{seed}.png")
    outcome = fieldkey.train(tmp_path / "train", tmp_path / "tags.key")
    assert outcome.metrics["accuracy"] > 0.94
    assert Key.load(outcome.path).manifest.provenance.settings["blocks"][-1] == 12


def test_the_contrast_shows_the_mark_as_for_its_label_and_against_the_other(marks_key, tmp_path):
    image, (left, top) = marked(8, "checks")
    photo, key = save(image, tmp_path / "new.png"), Key.load(marks_key)
    for label, sign in (("checks", 1), ("stripes", -1)):
        contrast = resized(Explainer(key, label=label)(photo).contrast, image.size)
        assert sign * contrast[top : top + 48, left : left + 48].mean() > 0.3


def test_maps_line_up_with_the_upright_photo(marks_key, tmp_path):
    upright, corner = marked(7, "checks", (300, 180))
    for orientation in range(1, 9):
        tags = Image.Exif()
        tags[0x0112] = orientation
        stored = upright.transpose(STORED_AS[orientation]) if orientation > 1 else upright
        save(stored, tmp_path / "new" / f"{orientation}.jpg", exif=tags)
    fieldkey.explain(marks_key, tmp_path / "new", tmp_path / "out")
    for orientation in range(1, 9):
        heat = np.load(tmp_path / "out" / f"{orientation}.npy")
        assert heat.shape == (180, 300)
        assert 0 <= heat.min() < 0.1 < 0.8 < heat.max() <= 1
        assert Image.open(tmp_path / "out" / f"{orientation}.png").size == (300, 180)
        assert np.abs(peak(tmp_path / "out" / f"{orientation}.npy") - corner - 24).max() <= 24


def test_windows_find_a_small_mark_on_a_long_photo(marks_key, tmp_path):
    image, corner = marked(3, "checks", (450, 900))
    fieldkey.explain(marks_key, save(image, tmp_path / "trunk.png"), tmp_path / "out", windows=True, label="CHECKS")
    assert np.load(tmp_path / "out" / "trunk.npy").shape == (900, 450)
    assert np.abs(peak(tmp_path / "out" / "trunk.npy") - corner - 24).max() <= 24


@pytest.mark.parametrize("size", [(100, 100), (333, 1000), (500, 41), (3, 2)])
def test_windows_cover_every_pixel_equally_often(monkeypatch, size):
    monkeypatch.setattr("fieldkey.explaining.maps.maps_of", lambda key, photo, classes: np.full((2, 7, 7), 5.0))
    maps = aggregated_maps(Mock(), Photo.of(Image.new("RGB", size, "grey")), (0, 1))
    assert np.allclose(maps[0], 1) and np.allclose(maps[1], 5)  # the contrast has a unit, and keeps it


def test_a_classical_key_gets_an_occlusion_map_beside_another_key(pixels_key, marks_key, tmp_path):
    photo = pixels_key.parent / "train" / "red" / "0.png"
    explained = fieldkey.explain(pixels_key, photo, tmp_path / "out", beside=marks_key)
    assert peak(explained.maps[str(photo)]).max() < 24
    assert np.load(tmp_path / "out" / "beside" / "0.npy").shape == (96, 96)
    assert re.search(r"corners\.key.*square is hidden.*marks\.key.*head", explained.report.read_text(), re.DOTALL)
    with pytest.raises(FieldkeyError, match="--activations needs a key with blocks"):
        fieldkey.explain(pixels_key, photo, tmp_path / "out", activations=True)


def test_occlusion_shows_no_evidence_where_hiding_changes_nothing(pixels_key, tmp_path):
    photo = pixels_key.parent / "train" / "red" / "0.png"
    explained = fieldkey.explain(pixels_key, photo, tmp_path / "out", label="blue")
    heat = np.load(explained.maps[str(photo)])
    assert heat[:20, :20].max() == 0 and np.median(heat) < 0.5
    assert re.search(r"<h4>blue \(.*\) against red", explained.report.read_text("utf-8"))


def test_a_photo_that_the_key_does_not_know_gets_no_percentage(trained, tmp_path):
    photo = save(draw_other_subject(1), tmp_path / ".street.png")
    explained = fieldkey.explain(trained.path, photo, tmp_path / "out")
    assert explained.answers[0].status == "unknown"
    assert not re.search(r"Why|\d%\)", explained.report.read_text("utf-8").split("<article>")[1])
    assert explained.maps[str(photo)].name == "street.npy"  # not hidden


def test_the_command_shows_right_and_wrong_answers_with_every_view(run, trained, key, tmp_path):
    photos = tmp_path / "photos"
    save(draw_specimen(RED, 500), photos / RED / "leaf.jpg")
    save(draw_specimen(LOBED, 501), photos / OVATE / "LEAF.jpg")
    save(draw_specimen(OVATE, 502), photos / "<b>#1 & co.jpg")
    (photos / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    before, out = snapshot(photos), tmp_path / "out"
    process = run("explain", trained.path, photos, "-o", out, "--activations", "--remove-background", code=1)

    rows, page = rows_of(out / "answers.csv"), (out / "explain.html").read_text("utf-8")
    assert "cut.jpg" in process.stderr and "cut.jpg" in page
    assert len({row["map"].lower() for row in rows}) == len(list(out.glob("*.png"))) == 3
    for row, answer in zip(rows, key.identify([row["file"] for row in rows]), strict=True):
        assert (row["status"], row["best_match"], row["hazard"]) == (answer.status, answer.best_match, answer.hazard)
    wrong, right, _ = re.split("Best match right: 1|Photos with no label: 1", page)
    assert "LEAF.jpg" in wrong and f"Why {LOBED}" in wrong and f"Why {RED}" in right
    assert re.search(r"own photos</h4>.*?<b>(.*?)</b>", right, re.DOTALL)[1] == RED
    assert "Block 1" in right or "Block 2" in right
    assert "Without its background" in right and "<b>#1" not in page
    assert all(path.is_file() for path in pictures_of(out / "explain.html"))
    assert snapshot(photos) == before


def test_the_subject_is_told_from_its_background(weights):
    image, features = draw_specimen(RED, 1), PatchFeatures(None, fieldkey.Progress())
    red, green, _ = np.asarray(image).astype(int).transpose(2, 0, 1)
    leaf, subject = red - green > 50, find_subject(image, features)
    assert subject[leaf].mean() > 0.9
    assert subject[~leaf].mean() < 0.5  # the leaf keeps a margin

    random = np.random.default_rng(1)
    grain = random.integers(0, 90, (12, 60, 1)) + np.array([110, 80, 50])
    bark = Image.fromarray(grain.astype(np.uint8)).resize((256, 256), Image.Resampling.BICUBIC)
    assert find_subject(bark, features).mean() > 0.99  # it fills the photo, and has no background

    ground = Image.fromarray(random.integers(90, 130, (40, 60, 3), np.uint8)).resize((600, 400))
    ground.paste(image, (0, 0), Image.fromarray(leaf))
    in_a_corner = find_subject(ground, features)
    assert in_a_corner[:256, :256][leaf].mean() > 0.9 and in_a_corner.mean() < 0.4


def test_a_label_that_the_key_lacks_is_refused(trained, drawn, tmp_path):
    with pytest.raises(FieldkeyError, match=f"Did you mean '{RED}'"):
        fieldkey.explain(trained.path, drawn / "test", tmp_path / "out", label=RED[:-1])
    assert not (tmp_path / "out").exists()


def test_the_report_links_a_sheet_for_each_class(messy, odd_labels):
    links = re.findall(r'href="(sheets/[^"]+)"', (messy.path / "report.html").read_text("utf-8"))
    assert len(links) == len(odd_labels) + 1
    for link in links:
        pictures, sheet = pictures_of(messy.path / link), (messy.path / link).read_text("utf-8")
        assert all(not Image.open(path).getexif() for path in pictures)
        assert any(path.name.endswith("patch.jpg") for path in pictures)
        assert sheet.count('.html">') == 4 and "<script>" not in sheet
    assert len(list((messy.path / "photos").glob("1-*[0-9].jpg"))) <= 10  # of 40


def test_a_key_without_its_photos_still_explains(spare_key, drawn, tmp_path):
    shutil.rmtree(spare_key / "photos")
    explained = fieldkey.explain(spare_key, next((drawn / "test" / RED).iterdir()), tmp_path / "out")
    assert explained.answers[0].best_match == RED
    assert "own photos" not in explained.report.read_text("utf-8")
    assert Key.load(spare_key).labels == sorted(LABELS)


def test_maps_may_be_saved_among_the_photos_again_and_again(trained, drawn, tmp_path):
    photo = shutil.copy(next((drawn / "test").glob("*/001.jpg")), tmp_path)
    for _ in range(2):
        explained = fieldkey.explain(trained.path, tmp_path, tmp_path / "why")
        assert list(explained.maps) == [photo]
    with pytest.raises(fieldkey.FieldkeyError, match="would be replaced"):
        fieldkey.explain(trained.path, [photo, tmp_path / "why" / "001.png"], tmp_path / "why")

"""Features for other analyses, photos in memory, and results in a notebook."""

import io
import pickle
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas
import pytest
from PIL import Image, ImageDraw
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from support import OVATE, RED, rows_of, save

import fieldkey
from fieldkey import Embedder, Features, FieldkeyError
from fieldkey.images.decode import decode
from fieldkey.images.drawings import draw_specimen
from fieldkey.images.in_memory import as_sources
from fieldkey.key.requests import requests_for

SIZE = 112


@pytest.fixture(scope="module")
def paths(tiny):
    return sorted(tiny.glob("*/*"))


@pytest.fixture(scope="module")
def built(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedded")
    features = fieldkey.embed(tiny, folder / "f.npz", size=SIZE)
    return features, folder / "f.npz", fieldkey.build_key(Features.load(folder / "f.npz"), folder / "f.key")


def pixels(photo):
    (source,) = as_sources(photo)
    return np.asarray(decode(source).image, int)


def test_saved_features_make_a_key_that_holds_no_path(built, tiny, paths):
    features, file, outcome = built
    assert np.load(file)["files"].tolist() == list(map(str, paths))
    assert np.array_equal(np.load(file)["features"], features.values)
    assert sorted(fieldkey.Key.load(outcome.path).labels) == sorted([OVATE, RED])
    for path in filter(lambda path: path.is_file(), outcome.path.rglob("*")):
        assert not any(str(tiny).encode(coding) in path.read_bytes() for coding in ("utf-8", "utf-32-le")), path


def test_the_command_takes_loose_photos_and_names_unreadable_ones(run, built, paths, tmp_path):
    (tmp_path / "loose").mkdir()
    shutil.copy(paths[0], tmp_path / "loose" / "10.jpg")
    shutil.copy(paths[1], tmp_path / "loose" / "2.jpg")
    (tmp_path / "loose" / "3.jpg").write_text("no photo")
    assert "3.jpg" in run("embed", "loose", "--size", SIZE, "-o", "f.csv", cwd=tmp_path, code=1).stderr
    rows = rows_of(tmp_path / "f.csv")
    assert [row.pop("file") for row in rows] == ["loose/2.jpg", "loose/10.jpg"]
    assert list(rows[0])[:2] == ["f0", "f1"]
    assert np.allclose([list(map(float, row.values())) for row in rows], built[0].values[[1, 0]], atol=1e-5)


def test_only_its_own_output_is_replaced(paths, tmp_path):
    for name in ("f.csv", "f.csv", "f.npz", "f.npz"):
        fieldkey.embed(paths[0], tmp_path / name, size=SIZE)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["f.csv", "f.npz"]
    (tmp_path / "notes.csv").write_text("mine")
    for name, message in (("notes.csv", "did not write"), ("f.txt", ".csv or .npz")):
        with pytest.raises(FieldkeyError, match=message):
            fieldkey.embed(paths[0], tmp_path / name, size=SIZE)
    with pytest.raises(FieldkeyError, match="None of the photos can be read"):
        fieldkey.embed(b"no photo", size=SIZE)


def test_a_table_keeps_its_order_labels_and_specimens(paths, tmp_path):
    rows = zip(paths[3::-1], ["oak", "", "oak", "Oak"], ["a", "", "a", "b"], strict=True)
    (tmp_path / "t.csv").write_text("file,Label,specimen\n" + "".join("{},{},{}\n".format(*row) for row in rows))
    features = fieldkey.embed(tmp_path / "t.csv", size=SIZE)
    table = features.to_pandas()
    assert table.file.tolist() == list(map(str, paths[3::-1]))
    assert table.label.tolist() == ["oak", "", "oak", "oak"]
    assert [photo.specimen for photo in features.dataset.photos] == ["a", "", "a", "b"]


def test_the_embedder_works_in_a_pipeline(built, paths, tmp_path):
    embedder = pickle.loads(pickle.dumps(clone(Embedder(size=SIZE)).fit(paths)))
    scores = cross_val_score(make_pipeline(embedder, LogisticRegression()), paths, [p.parent.name for p in paths])
    assert scores.mean() > 0.8
    assert clone(embedder)._network().extraction is embedder._network().extraction
    given = pandas.Series([paths[1], Image.open(paths[0]), paths[1]], index=[7, 8, 9])
    table = embedder.set_output(transform="pandas").transform(given)
    assert (list(table.index), list(table.columns[:2])) == ([7, 8, 9], ["f0", "f1"])
    assert np.array_equal(table, built[0].values[[1, 0, 1]])
    with pytest.raises(FieldkeyError, match=r"cannot read .*gone\.jpg"):
        embedder.transform([paths[0], tmp_path / "gone.jpg"])


def test_photos_in_memory_get_the_answer_of_their_file(built, paths):
    key, array = fieldkey.Key.load(built[2].path), np.asarray(Image.open(paths[0]))
    (expected,) = key.identify(paths[0])
    with paths[0].open("rb") as file:
        assert key.identify(file) == [expected]
    assert key.identify(Image.open(paths[0])) == [replace(expected, file="")]
    answers = key.identify(each for each in (Image.fromarray(array), array / 255, np.stack([array, array])))
    assert [answer.best_match for answer in answers] == [expected.best_match] * 4
    assert [answer.confidence for answer in answers] == pytest.approx([expected.confidence] * 4, abs=0.02)


@pytest.mark.parametrize("mode", Image.MODES)
def test_an_image_of_any_mode_is_read(mode):
    grey = np.tile(np.uint8([0, 255]).repeat(8), (8, 1))
    if mode.startswith("I;"):
        image = Image.frombytes(mode, (16, 8), (grey.astype(np.uint16) * 257).tobytes())
    else:
        image = Image.fromarray(grey).convert({"La": "LA", "RGBa": "RGBA"}.get(mode, "RGB")).convert(mode)
    assert np.abs(pixels(image) - grey[..., None]).max() <= 3


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("loaded", [False, True])
def test_an_image_is_turned_upright_as_its_file_is(tmp_path, suffix, loaded):
    tags = Image.Exif()
    tags[274] = 6
    save(draw_specimen(OVATE, 0).resize((90, 60)), path := tmp_path / f"a.{suffix}", exif=tags)
    with Image.open(path) as image:
        if loaded:
            image.load()
        assert pixels(image).shape == (90, 60, 3)
        assert np.abs(pixels(image) - pixels(path)).mean() < 1


def test_a_changed_image_is_not_taken_for_its_file(paths):
    image = Image.open(paths[0])
    image.paste("blue", (0, 0, 9, 9))
    assert pixels(image)[0, 0].tolist() == [0, 0, 255]


def test_a_file_is_read_from_its_start_and_an_archives_member_has_no_path(paths):
    written, archive = io.BytesIO(), zipfile.ZipFile(io.BytesIO(), "w")
    written.write(paths[0].read_bytes())
    archive.write(paths[0], "a.jpg")
    (request,) = requests_for([written, archive.open("a.jpg")], together=True)
    assert (request.sources, request.names) == ([paths[0].read_bytes()] * 2, ["", ""])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.zeros((3, 9, 9), np.uint8), "channels last"),
        (np.zeros(9, np.uint8), "not one photo"),
        (np.full((9, 9, 3), 200.0), "which value is white"),
        (np.full((9, 9), -0.5), "which value is white"),
        (np.full((9, 9), np.nan), "which value is white"),
        (np.ones((9, 9), np.int64), "which value is white"),
        (io.StringIO("a"), "opened as text"),
        (pandas.Series(["a.jpg", None]), "is not a photo"),
        (pandas.DataFrame({"file": ["a.jpg"], "label": ["oak"]}), "2 columns"),
    ],
)
def test_what_is_not_plainly_a_photo_is_refused(given, message):
    with pytest.raises(FieldkeyError, match=message):
        as_sources(given)


def test_a_tray_in_memory_is_counted_as_its_file(tmp_path):
    tray = Image.new("RGB", (600, 400), "white")
    for left in range(60, 560, 100):
        ImageDraw.Draw(tray).ellipse((left, 180, left + 60, 215), "brown")
    tray.save(path := tmp_path / "tray.png")
    with path.open("rb") as file:
        counts = fieldkey.count([path, file, np.asarray(tray), b"none"], overlays=tmp_path / "overlays")
    assert counts[0] == counts[1]
    assert [(each.file, each.count) for each in counts[2:]] == [("photo 3", 5), ("photo 4", None)]
    assert (len(counts.to_pandas()), len(counts[2].to_pandas()), len(counts.to_pandas(objects=True))) == (4, 5, 15)
    assert "photo 4" in counts._repr_html_()


def test_results_show_as_tables(built, paths, monkeypatch):
    features, _, outcome = built
    (answer,) = fieldkey.Key.load(outcome.path).identify(paths[0])
    answers = fieldkey.Answers([replace(answer, file="<script>")] * 499 + [replace(answer, hazard="Venomous")])
    page = answers._repr_html_()
    assert "<script>" not in page and page.count("&lt;script&gt;") == 20 and "hazard warning: 1" in page
    for result, rows in ((answers, 500), (answer, 1), (outcome, 1), (features, 10), (features.dataset, 10)):
        assert len(result.to_pandas()) == rows
        assert "<td>" in result._repr_html_() and len(result._repr_html_()) < 20_000
    assert outcome.to_pandas().accuracy[0] == outcome.metrics["accuracy"]
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(FieldkeyError, match="pip install pandas"):
        answers.to_pandas()


def test_dir_lists_the_api_and_identifying_imports_little(built, paths):
    assert {"embed", "Embedder", "Key", "train"} <= {name for name in dir(fieldkey) if getattr(fieldkey, name)}
    program = "import fieldkey, sys; fieldkey.Key.load(sys.argv[1]).identify(sys.argv[2]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, built[2].path, paths[0]], text=True).split()
    assert not {"pandas", "sklearn", "torch", "matplotlib"} & set(modules)


@pytest.mark.parametrize("heading", ["Site ID", "site_name", "plot_id", "SiteID", "Study site"])
def test_specimens_of_two_places_are_not_joined_whatever_the_heading(paths, tmp_path, heading):
    def table(column):
        path = tmp_path / "t.csv"
        path.write_text(f"file,specimen,{column}\n{paths[0]},1,Hill\n{paths[1]},1,Marsh\n")
        return path

    assert len(requests_for(table("parasite"), together=True)) == 1
    with pytest.raises(FieldkeyError, match="'Hill', 'Marsh'"):
        requests_for(table(heading), together=True)

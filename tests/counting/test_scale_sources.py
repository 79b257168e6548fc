"""The reference disc, and which files' resolutions are believed."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

import fieldkey
from fieldkey.counting.drawn_trays import draw_tray
from fieldkey.counting.finding import find_by_rules
from fieldkey.counting.scale import find_disc, scanned_dpi
from fieldkey.counting.tally import TrayReader
from fieldkey.images.decode import decode


def disc_in(image):
    pixels = np.asarray(image)
    return find_disc(find_by_rules(pixels), pixels)


def dpi_of(dpi, tags=None, file_format="JPEG", exposure=False):
    exif = Image.Exif()
    exif.update(tags or {})
    if exposure:
        exif.get_ifd(IFD.Exif)[Tag.ExposureTime] = 0.01
    stream = io.BytesIO()
    Image.new("RGB", (200, 100), "white").save(stream, file_format, dpi=dpi, exif=exif)
    return scanned_dpi(decode(stream.getvalue(), at_least=25))


def test_the_disc_is_measured_among_roundish_seeds():
    _, diameter = disc_in(draw_tray(20, seed=0, species=["pea", "coffee"], disc_diameter=90, size=(800, 600)).image)
    assert diameter == pytest.approx(90, rel=0.01)


def test_no_seed_is_taken_for_a_missing_disc():
    assert disc_in(draw_tray(20, seed=0, species=["pea", "coffee"], size=(800, 600)).image) is None


@pytest.mark.parametrize(
    ("radius", "seed_size", "found"), [(12, (50, 24), False), (25, (27, 25), False), (25, (80, 44), True)]
)
def test_one_round_seed_is_no_disc_but_a_coin_among_fruit_is(radius, seed_size, found):
    image = Image.new("RGB", (800, 600), "white")
    pen, (x_reach, y_reach) = ImageDraw.Draw(image), seed_size
    pen.circle((400, 100), radius, "goldenrod")
    for x in range(100, 800, 200):
        pen.ellipse((x - x_reach, 400 - y_reach, x + x_reach, 400 + y_reach), "saddlebrown")
    assert (disc_in(image) is not None) == found


def test_two_like_discs_are_ambiguous():
    image = Image.new("RGB", (800, 600), "white")
    for centre, radius in (((200, 300), 45), ((500, 300), 50)):
        ImageDraw.Draw(image).circle(centre, radius, "goldenrod")
    assert disc_in(image) is None


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF"])
def test_a_resolution_that_only_scanners_use_is_believed(file_format):
    assert dpi_of((600, 600), file_format=file_format) == 600


def test_300_is_believed_of_a_named_scanner_or_an_untagged_file():
    assert dpi_of((300, 300), {Tag.Make: "EPSON", Tag.Model: "Perfection V600"}) == 300
    assert dpi_of((300, 300)) == 300
    assert dpi_of((300, 300), exposure=True) is None


@pytest.mark.parametrize(
    ("name", "size", "uneven_light", "tags", "scale_from"),
    [
        ("scan.jpg", (850, 600), 0, {}, "dpi"),
        ("scan.png", (800, 600), 0, {}, "dpi"),
        ("scan.tif", (850, 600), 0, {}, "dpi"),
        ("office.jpg", (850, 600), 0, {Tag.Make: "Canon", Tag.Model: "MG3600 series"}, "dpi"),
        ("under a lamp.jpg", (850, 600), 0.1, {}, None),
        ("on a light box.jpg", (2700, 1800), 0, {}, None),
    ],
)
def test_300_dpi_is_believed_of_a_scan_but_not_of_a_stripped_photo(
    tmp_path, name, size, uneven_light, tags, scale_from
):
    exif = Image.Exif()
    exif.update(tags)
    image = draw_tray(8, seed=0, size=(850, 600), uneven_light=uneven_light).image.resize(size)
    image.save(tmp_path / name, dpi=(300, 300), exif=exif)
    (photo,) = fieldkey.count(tmp_path / name)
    assert (photo.count, photo.scale_from) == (8, scale_from)
    assert all((each.length_mm is None) == (scale_from is None) for each in photo.objects)


@pytest.mark.parametrize(
    ("dpi", "scale", "words"), [(300, 11.811, "300 dpi, taken for"), (254, None, "--scale 10.000"), (72, None, "")]
)
def test_the_user_is_told_whether_a_dpi_was_used(tmp_path, dpi, scale, words):
    Image.new("RGB", (200, 100), "white").save(tmp_path / "scan.png", dpi=(dpi, dpi))
    reader = TrayReader(None, None, None, cuts=False)
    tally = reader.tally(reader.look(str(tmp_path / "scan.png")))
    assert tally.result.pixels_per_mm == scale
    assert [words in warning for warning in tally.warnings] == [True] * bool(words)


def test_cameras_editors_and_contradictions_are_not_believed():
    assert dpi_of((72, 72)) is None
    assert dpi_of((600, 600), exposure=True) is None
    assert dpi_of((600, 600), {Tag.Model: "NIKON D90"}) is None
    assert dpi_of((600, 600), {Tag.Software: "Adobe Photoshop"}) is None
    assert dpi_of((300, 300), {Tag.Software: "CamScanner"}) is None
    assert dpi_of((600, 1200)) is None
    assert dpi_of((600, 600), {Tag.XResolution: 1200, Tag.YResolution: 1200}) is None

"""The reference disc, and which files' resolutions are believed."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag
from support import Recorder

import fieldkey
from fieldkey.counting.finding import find_objects
from fieldkey.counting.scale import find_disc
from fieldkey.images.decode import decode
from fieldkey.images.drawn_trays import draw_tray
from fieldkey.images.scans import scanned_dpi

SCANNER = {Tag.Make: "EPSON", Tag.Model: "Perfection V600"}


def disc_in(image):
    pixels = np.asarray(image)
    return find_disc(find_objects(pixels).blobs, pixels)


def dpi_of(dpi, tags=None, file_format="JPEG", exposure=False):
    exif = Image.Exif()
    exif.update(tags or {})
    if exposure:
        exif.get_ifd(IFD.Exif)[Tag.ExposureTime] = 0.01
    stream = io.BytesIO()
    Image.new("RGB", (200, 100), "white").save(stream, file_format, dpi=dpi, exif=exif)
    return scanned_dpi(decode(stream.getvalue(), at_least=25))


def test_the_disc_is_measured_among_roundish_seeds():
    diameter = disc_in(
        draw_tray(20, seed=0, species=["pea", "coffee"], disc_diameter=90, size=(800, 600)).image
    ).diameter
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
@pytest.mark.parametrize(
    "tags", [SCANNER, {Tag.Make: "Canon", Tag.Model: "MG3600 series"}, {Tag.Software: "VueScan 9"}]
)
def test_a_named_scanners_resolution_is_believed(file_format, tags):
    assert dpi_of((300, 300), tags, file_format) == 300


@pytest.mark.parametrize(
    ("dpi", "tags", "scale", "words"),
    [(300, SCANNER, 11.811, "scanner's 300 dpi"), (300, {}, None, "--scale 11.811"), (72, {}, None, "")],
)
def test_the_user_is_told_whether_a_dpi_was_used(tmp_path, dpi, tags, scale, words):
    exif, progress = Image.Exif(), Recorder()
    exif.update(tags)
    draw_tray(4, seed=0, size=(500, 350), uneven_light=0).image.save(tmp_path / "scan.png", dpi=(dpi, dpi), exif=exif)
    (photo,) = fieldkey.count(tmp_path / "scan.png", progress=progress)
    assert (photo.pixels_per_mm, photo.scale_from) == (scale, scale and "dpi")
    assert [each.length_mm is None for each in photo.objects] == [scale is None] * 4
    assert [words in message for message in progress.messages if "dpi" in message] == [True] * bool(words)


def test_cameras_editors_untagged_files_and_contradictions_are_not_believed():
    assert dpi_of((72, 72), SCANNER) is None
    assert dpi_of((600, 600)) is None
    assert dpi_of((600, 600), SCANNER, exposure=True) is None
    assert dpi_of((600, 600), {Tag.Model: "NIKON D90"}) is None
    assert dpi_of((600, 600), SCANNER | {Tag.Software: "Adobe Photoshop"}) is None
    assert dpi_of((300, 300), {Tag.Software: "CamScanner"}) is None
    assert dpi_of((600, 1200), SCANNER) is None
    assert dpi_of((600, 600), SCANNER | {Tag.XResolution: 1200, Tag.YResolution: 1200}) is None


@pytest.mark.parametrize(("times", "dpi"), [(1, 600), (2, None)])
def test_a_scan_that_was_resized_with_its_tags_is_not_believed(times, dpi):
    assert dpi_of((600, 600), SCANNER | {Tag.ImageWidth: 200 * times, Tag.ImageLength: 100 * times}) == dpi


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize(
    ("sides", "header", "words"),
    [
        ({}, {}, "never resized, give --scale 23.622"),
        ({Tag.ImageWidth: 400, Tag.ImageLength: 200}, {"dpi": (600, 600)}, "resized, give --scale 11.811"),
        ({Tag.ImageWidth: 400, Tag.ImageLength: 900}, {"dpi": (600, 600)}, "never resized, give --scale 23.622"),
    ],
)
def test_a_scan_saved_again_with_its_tags_stays_in_pixels(tmp_path, suffix, sides, header, words):
    exif, progress = Image.Exif(), Recorder()
    exif.update(SCANNER | {Tag.XResolution: 600, Tag.YResolution: 600, Tag.ResolutionUnit: 2} | sides)
    Image.new("RGB", (200, 100), "silver").save(tmp_path / f"scan.{suffix}", exif=exif, **header)
    assert fieldkey.count(tmp_path, progress=progress)[0].pixels_per_mm is None
    assert any(words in message for message in progress.messages)

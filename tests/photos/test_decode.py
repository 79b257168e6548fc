import io
import random
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from fieldkey.errors import UnreadablePhotoError
from fieldkey.images.decode import PhotoFacts, decode

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")

CORNERS = np.array([[(200, 40, 30), (40, 180, 60)], [(30, 60, 210), (230, 220, 90)]], np.uint8)
UPRIGHT = CORNERS.repeat(32, axis=0).repeat(48, axis=1)
# How a camera stores an upright scene under each EXIF orientation.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}
FORMATS = ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF", "JPEG2000", "PPM"]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
RED_AND_BLUE_SWAPPED = SRGB.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")


def encode(image, kind, **options):
    image = image if isinstance(image, Image.Image) else Image.fromarray(image)
    file = io.BytesIO()
    if kind == "HEIF":
        pillow_heif.from_bytes(image.mode, image.size, image.tobytes()).save(file, quality=90, **options)
    else:
        image.save(file, kind, **options)
    return file.getvalue()


def tiff(samples, **options):
    file = io.BytesIO()
    options.setdefault("photometric", "rgb" if samples.ndim == 3 else "minisblack")
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def png_chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_16(samples, extra=b"", claimed_size=None):
    samples = np.atleast_3d(samples)
    colour_type = {1: 0, 2: 4, 3: 2, 4: 6}[samples.shape[2]]
    header = struct.pack(">IIBB3x", *(claimed_size or samples.shape[1::-1]), 16, colour_type)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in samples))
    chunks = png_chunk(b"IHDR", header) + extra + png_chunk(b"IDAT", rows) + png_chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def exif_block(details=None, **tags):
    exif = Image.Exif()
    exif.update({Tag[name]: value for name, value in tags.items()})
    if details:
        exif[IFD.Exif] = {Tag[name]: value for name, value in details.items()}
    return exif.tobytes()


def icc_profile(space, connection, tag, data):
    header = struct.pack(">I4xI4s4s4s12x4s", 144 + len(data), 0x02100000, b"prtr", space, connection, b"acsp")
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, tag, 144, len(data)) + data


def at_depth(pixels, bits):
    return np.rint(pixels / 255 * (2**bits - 1)).astype(np.uint16)


def assert_corners(photo, expected=CORNERS, tolerance=6):
    assert photo.image.mode == "RGB"
    pixels = np.asarray(photo.image, dtype=int)
    height, width = pixels.shape[:2]
    corners = pixels[np.ix_([height // 4, 3 * height // 4], [width // 4, 3 * width // 4])]
    assert np.abs(corners - np.atleast_3d(expected)).max() <= tolerance, corners


def refusal(source):
    with pytest.raises(UnreadablePhotoError) as caught:
        decode(source)
    return caught.value.code


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_is_read_whatever_its_name_and_left_unchanged(kind, tmp_path):
    path, data = tmp_path / "ñ, #1.JPG", encode(UPRIGHT, kind)
    path.write_bytes(data)
    modified = path.stat().st_mtime_ns
    photo = decode(path)
    assert_corners(photo)
    assert photo.facts == PhotoFacts(96, 64, None, "")
    assert photo.opacity is None
    assert (path.read_bytes(), path.stat().st_mtime_ns) == (data, modified)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_every_orientation_comes_out_upright(kind, orientation):
    photo = decode(encode(STORED[orientation], kind, exif=exif_block(Orientation=orientation)), at_least=32)
    assert_corners(photo)
    assert photo.image.size == (48, 32)
    assert (photo.facts.width, photo.facts.height) == (96, 64)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("kind", ["12-bit", "float"])
def test_deep_tiffs_come_out_upright(kind, compression, orientation):
    samples = at_depth(STORED[orientation], 12) if kind == "12-bit" else STORED[orientation] / 255
    photo = decode(tiff(samples, compression=compression, extratags=[(274, "H", 1, orientation)]))
    assert_corners(photo, tolerance=0)
    assert (photo.facts.width, photo.facts.height) == photo.image.size == (96, 64)


@pytest.mark.parametrize("kind", ["MPO", "GIF", "TIFF", "PNG", "WEBP"])
def test_the_first_of_several_frames_is_the_photo(kind):
    second = Image.new("RGB", (96, 64), "grey")
    assert_corners(decode(encode(UPRIGHT, kind, save_all=True, append_images=[second]), at_least=16))


@pytest.mark.parametrize(("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("P", "PNG")])
def test_other_colour_modes(mode, kind):
    image = Image.fromarray(UPRIGHT).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert_corners(decode(encode(image, kind), at_least=16))


def test_grey_and_black_and_white():
    assert_corners(decode(encode(UPRIGHT[..., 0], "JPEG")), CORNERS[..., 0])
    assert_corners(decode(encode(UPRIGHT[..., 0] > 128, "PNG"), 16), (CORNERS[..., 0] > 128) * 255)


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_alpha_goes_on_white(kind):
    alpha = np.array([[0, 128], [255, 255]], np.uint8)
    photo = decode(encode(np.dstack([UPRIGHT, alpha.repeat(32, 0).repeat(48, 1)]), kind), at_least=32)
    assert_corners(photo, 255 - (255 - CORNERS) * (alpha[..., None] / 255))
    assert (photo.opacity.mode, photo.opacity.size) == ("L", photo.image.size)
    assert np.abs(np.asarray(photo.opacity, dtype=int)[8::16, 12::24] - alpha).max() <= 3


@pytest.mark.parametrize(
    "data",
    [
        encode(Image.fromarray(np.uint8([[0, 90]])).convert("P"), "GIF", transparency=0),
        encode(np.uint8([[0, 90]]), "PNG", transparency=0),
        encode(np.uint8([[(0, 0), (90, 255)]]), "PNG"),
        png_16(at_depth(np.array([[(0, 0), (90, 255)]]), 12)),
        png_16(np.array([[(0, 0, 0, 0), (1445, 1445, 1445, 65535)]])),
        png_16(np.array([[7, 1445]]), png_chunk(b"tRNS", struct.pack(">H", 7))),
    ],
    ids=["palette", "grey key", "grey alpha", "12-bit grey alpha", "12-bit colour alpha", "12-bit key"],
)
def test_other_kinds_of_transparency(data):
    photo = decode(data)
    assert np.asarray(photo.image).tolist() == [[[255] * 3, [90] * 3]]
    assert np.asarray(photo.opacity).tolist() == [[0, 255]]


def test_an_alpha_channel_that_hides_nothing_is_no_transparency():
    assert decode(encode(Image.fromarray(UPRIGHT).convert("RGBA"), "PNG")).opacity is None


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_profiles_are_converted_to_srgb(kind):
    assert_corners(decode(encode(UPRIGHT, kind, icc_profile=RED_AND_BLUE_SWAPPED), 32), CORNERS[..., ::-1])


def test_a_grey_profile_is_applied():
    linear = icc_profile(b"GRAY", b"XYZ ", b"kTRC", b"curv" + bytes(8))
    assert_corners(decode(encode(Image.new("L", (8, 8), 128), "PNG", icc_profile=linear)), 188, tolerance=1)


def test_a_cmyk_profile_is_applied():
    ramp, identity = bytes(range(256)), struct.pack(">9i", *(np.eye(3, dtype=int).ravel() << 16))
    only_black_ink_prints = bytes([255, 128, 128, 0, 128, 128] * 8)
    table = b"mft1\0\0\0\0\4\3\2\0" + identity + ramp * 4 + only_black_ink_prints + ramp * 3
    profile = icc_profile(b"CMYK", b"Lab ", b"A2B0", table)
    inks = np.uint8([[(255, 0, 0, 0), (0, 255, 0, 255)]]).repeat(16, 0).repeat(16, 1)
    photo = decode(encode(Image.frombytes("CMYK", (32, 16), inks.tobytes()), "JPEG", icc_profile=profile))
    assert_corners(photo, [[255, 0], [255, 0]], tolerance=10)


@pytest.mark.parametrize("profile", [SRGB, SRGB[:200], b"junk", icc_profile(b"GRAY", b"XYZ ", b"kTRC", b"")], ids=len)
def test_srgb_and_unusable_profiles_change_nothing(profile):
    assert_corners(decode(encode(UPRIGHT, "PNG", icc_profile=profile)), tolerance=0)


DEEP_WRITERS = {
    "png": png_16,
    "tiff": tiff,
    "big-endian tiff": lambda samples: tiff(samples, byteorder=">"),
    "compressed tiff": lambda samples: tiff(samples, compression="zlib", predictor=True),
    "compressed big-endian tiff": lambda samples: tiff(samples, compression="zlib", byteorder=">"),
    "tiled bigtiff": lambda samples: tiff(samples, tile=(48, 64), bigtiff=True),
}


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("channels", [slice(None), 0], ids=["colour", "grey"])
@pytest.mark.parametrize("writer", DEEP_WRITERS)
def test_deep_data_is_scaled_by_the_smallest_depth_that_holds_it(writer, channels, bits):
    photo = decode(DEEP_WRITERS[writer](at_depth(UPRIGHT[..., channels], bits)))
    assert_corners(photo, CORNERS[..., channels], tolerance=0)


@pytest.mark.parametrize(("highest", "shown"), [(1023, 255), (1024, 64), (4095, 255), (16384, 64)])
def test_the_edges_between_depths(highest, shown):
    assert_corners(decode(png_16(np.full((4, 4, 3), highest))), shown, tolerance=0)


def test_tiff_with_separate_planes_or_white_as_zero():
    samples = at_depth(UPRIGHT, 12)
    planes = tiff(np.moveaxis(samples, -1, 0), photometric="rgb", planarconfig="separate")
    assert_corners(decode(planes), tolerance=0)
    assert_corners(decode(tiff(4095 - samples[..., 0], photometric="miniswhite")), CORNERS[..., 0], 0)


@pytest.mark.parametrize("white", [1, 255, 4095])
@pytest.mark.parametrize("channels", [slice(None), 0], ids=["colour", "grey"])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_float_tiff(dtype, channels, white):
    samples = (UPRIGHT[..., channels] / 255 * white).astype(dtype)
    samples[0, 0], samples[0, 1], samples[0, 2] = np.nan, np.inf, -5
    photo = decode(tiff(samples))
    assert_corners(photo, CORNERS[..., channels], tolerance=0)
    assert np.asarray(photo.image)[0, :3, 0].tolist() == [0, 255, 0]


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF"])
@pytest.mark.parametrize(("at_least", "size"), [(None, (960, 640)), (700, (960, 640)), (40, (60, 40))])
def test_reduced_size(kind, at_least, size):
    photo = decode(encode(UPRIGHT.repeat(10, 0).repeat(10, 1), kind), at_least)
    assert photo.image.size == size
    assert_corners(photo)


def test_a_large_palette_photo_has_no_seams():
    image = Image.linear_gradient("L").resize((2501, 2003))
    photo = decode(encode(image.convert("P"), "BMP"), at_least=224)
    assert np.array_equal(photo.image.getchannel(0), image.reduce(8))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("kind", "options"), [("JPEG", {}), ("TIFF", {"compression": "packbits"})])
def test_200_megapixels(kind, options):
    photo = decode(encode(Image.new("L", (16320, 12240), 90), kind, **options), at_least=224)
    assert (photo.facts.width, photo.facts.height) == (16320, 12240)
    assert 224 <= photo.image.height < 448
    assert_corners(photo, 90)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("side", [16001, 60000])
def test_above_256_megapixels_is_refused_from_the_header(side):
    assert refusal(png_16(np.zeros((1, 1)), claimed_size=(side, side))) == "too_large"
    jpeg = encode(UPRIGHT, "JPEG").replace(struct.pack(">HH", 64, 96), struct.pack(">HH", side, side), 1)
    assert refusal(jpeg) == "too_large"


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_facts_are_read_and_the_image_carries_none(kind):
    details = {"DateTimeOriginal": "2024:05:06 07:08:09", "SubsecTimeOriginal": "045"}
    exif = exif_block(details, Make="NIKON CORPORATION", Model="NIKON D90 ")
    photo = decode(encode(UPRIGHT, kind, exif=exif, icc_profile=SRGB))
    assert photo.facts == PhotoFacts(96, 64, datetime(2024, 5, 6, 7, 8, 9, 45000), "NIKON D90")
    assert type(photo.image) is Image.Image
    assert not photo.image.info
    assert not photo.image.getexif()


@pytest.mark.parametrize("stamp", ["0000:00:00 00:00:00", "    :  :     :  :  ", "2024:13:40 00:00:00"])
def test_a_nonsense_time_is_no_time(stamp):
    exif = exif_block({"DateTimeOriginal": stamp}, Make="Apple", Model="iPhone 15")
    assert decode(encode(UPRIGHT, "JPEG", exif=exif)).facts == PhotoFacts(96, 64, None, "Apple iPhone 15")


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "exif",
    [
        b"Exif\0\0junk",
        b"Exif\0\0II*\0\xff\xff\0\0",
        exif_block(Make="Cut off")[:20],
        exif_block(Orientation=9),
    ],
)
def test_bad_exif_does_no_harm(kind, exif):
    assert_corners(decode(encode(UPRIGHT, kind, exif=exif)))


@pytest.mark.parametrize("kind", FORMATS)
def test_cut_off_files_are_refused(kind):
    data = encode(np.random.default_rng(0).integers(0, 256, UPRIGHT.shape, np.uint8), kind)
    assert refusal(data[: len(data) * 2 // 3]) == refusal(data[:24]) == "cut_off_or_damaged"


JPEG_KINDS = {
    "baseline": {},
    "optimised": {"optimize": True, "quality": 95},
    "progressive": {"progressive": True},
    "restarts": {"restart_marker_rows": 1},
}
# Flaws that cameras and phones really write, which cost no pixel.
HARMLESS_FLAWS = {
    "none": lambda data: data,
    "no end marker": lambda data: data[:-2],
    "zeros for an end marker": lambda data: data[:-2] + bytes(5000),
    "motion photo": lambda data: data + b"\0\0\0\x18ftypmp42" + bytes(600) + random.Random(0).randbytes(5000),
    "zeros before the end": lambda data: data[:-2] + bytes(700) + data[-2:],
    "junk before the end": lambda data: data[:-2] + b"spare bytes " * 2 + data[-2:],
    "junk in the header": lambda data: data.replace(b"\xff\xdb", b"junk\xff\xdb", 1),
    "unknown JFIF version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7", 1),
    "blank scan parameters": lambda data: data.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0", 1),
}


def textured(seed):
    blobs = Image.fromarray(np.random.default_rng(seed).integers(0, 256, (60, 80, 3), np.uint8))
    return blobs.resize((403, 301), Image.Resampling.BICUBIC)


@pytest.mark.parametrize("flaw", HARMLESS_FLAWS)
@pytest.mark.parametrize("kind", JPEG_KINDS)
def test_whole_jpegs_give_the_pixels_that_pillow_gives(kind, flaw):
    on_plain_ground = Image.new("RGB", (1203, 901), "white")  # its data hold long runs of zeros
    on_plain_ground.paste(textured(0), (800, 600))
    for picture in (textured(0), on_plain_ground, on_plain_ground.convert("L")):
        data = encode(picture, "JPEG", **JPEG_KINDS[kind])
        for at_least in (picture.height, picture.height // 4):
            expected = Image.open(io.BytesIO(data))
            expected.draft(None, (at_least, at_least))
            assert decode(HARMLESS_FLAWS[flaw](data), at_least).image.tobytes() == expected.convert("RGB").tobytes()


@pytest.mark.parametrize("flaw", ["none", "junk in the header", "unknown JFIF version", "blank scan parameters"])
@pytest.mark.parametrize("kind", JPEG_KINDS)
def test_jpegs_that_lost_data_are_damaged(kind, flaw):
    chance = random.Random(kind + flaw)
    for seed in range(8):
        data = HARMLESS_FLAWS[flaw](encode(textured(seed), "JPEG", **JPEG_KINDS[kind]))
        cut = chance.randrange(len(data) // 5, len(data) * 9 // 10)
        start, lost = data[:cut], len(data) - cut
        for end in (b"", data[-2:], bytes(lost), bytes(lost - 2) + data[-2:], bytes(1024) + data[cut + 1024 :]):
            assert refusal(start + end) == "cut_off_or_damaged"


def test_a_progressive_jpeg_cut_between_scans_is_damaged():
    scans = encode(textured(0), "JPEG", progressive=True).split(b"\xff\xc4")
    for kept in range(3, len(scans)):
        data = b"\xff\xc4".join(scans[:kept])
        assert refusal(data) == refusal(data + b"\xff\xd9") == "cut_off_or_damaged"


@pytest.mark.parametrize("kind", ["PNG", "GIF", "HEIF", "AVIF"])
def test_a_tail_of_zeros_is_damage_only_in_place_of_the_picture(kind):
    data = encode(textured(0).resize((160, 120)), kind)
    assert refusal(data[: len(data) // 2].ljust(len(data), b"\0")) == "cut_off_or_damaged"
    assert decode(data + bytes(4096)) == decode(data)


@pytest.mark.parametrize("start", [b"zTXtHistory\0\0", b"iTXtXML:com.adobe.xmp\0\1\0\0\0", b"iCCPprofile\0\0"])
def test_a_png_with_megabytes_of_metadata_is_read(start):
    chunk = png_chunk(start[:4], start[4:] + zlib.compress(b" " * 5_000_000))
    assert_corners(decode(png_16(at_depth(UPRIGHT, 16), chunk)), tolerance=0)


def with_compression(data, code):
    file = io.BytesIO(data)
    tifffile.TiffFile(file).pages.first.tags["Compression"].overwrite(code)
    return file.getvalue()


VARIANTS = {
    "12-bit JPEG": encode(UPRIGHT, "JPEG").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"),
    "JPEG-LS": encode(UPRIGHT, "JPEG").replace(b"\xff\xc0", b"\xff\xf7"),
    "JPEG XL in TIFF": with_compression(tiff(UPRIGHT), 50002),
    "JPEG XL in float TIFF": with_compression(tiff(UPRIGHT / 255), 50002),
    "nine bands": tiff(np.zeros((8, 8, 9), np.uint8), photometric="minisblack", planarconfig="contig"),
    "complex TIFF": tiff(np.zeros((8, 8), np.complex64)),
    "big-endian BigTIFF": tiff(UPRIGHT, byteorder=">", bigtiff=True),
    "HEIF of another codec": encode(UPRIGHT, "HEIF").replace(b"hvc1", b"jxl1"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_that_cannot_be_decoded_are_not_called_damaged(variant):
    assert refusal(VARIANTS[variant]) == "not_a_photo"


@pytest.mark.parametrize("channels", [slice(None), 0], ids=["colour", "grey"])
@pytest.mark.parametrize("writer", [png_16, tiff, lambda samples: tiff(samples / np.float32(4095))])
def test_hot_pixels_do_not_darken_a_deep_photo(writer, channels):
    samples = at_depth(UPRIGHT[..., channels].repeat(2, 0).repeat(2, 1), 12)
    samples[5, 7] = samples[100, 9] = samples[8:11, 20:23] = 65535
    assert_corners(decode(writer(samples)), CORNERS[..., channels], tolerance=0)


def test_one_small_bright_object_is_no_hot_pixel():
    samples = np.full((400, 400), 1000, np.uint16)
    samples[101:109, 101:109] = 40_000
    assert decode(tiff(samples)).image.getchannel(0).getextrema() == (4, 156)


PLANES = np.moveaxis(UPRIGHT, -1, 0)
LUTS = [np.outer(colour, np.arange(256)).astype(np.uint8) for colour in np.eye(3)[::-1]]


@pytest.mark.parametrize("deep", [False, True])
@pytest.mark.parametrize(
    ("planes", "kind", "metadata", "expected"),
    [
        (PLANES, "imagej", {"axes": "CYX", "mode": "composite"}, CORNERS),
        (PLANES, "imagej", {"axes": "CYX", "mode": "composite", "LUTs": LUTS}, CORNERS[..., ::-1]),
        (PLANES[:2], "imagej", {"axes": "CYX"}, CORNERS * [1, 1, 0]),
        (PLANES, "imagej", {"axes": "ZYX"}, CORNERS[..., 0]),
        (np.stack([PLANES, 0 * PLANES]), "ome", {"axes": "ZCYX"}, CORNERS),
        (np.stack([PLANES, 0 * PLANES], axis=1), "ome", {"axes": "CZYX"}, CORNERS),
        (PLANES, "ome", {"axes": "CYX", "Channel": {"Color": [65535, 16711935, -16776961]}}, CORNERS[..., ::-1]),
    ],
)
def test_a_microscopes_channels_make_one_picture(planes, kind, metadata, expected, deep):
    data = tiff(at_depth(planes, 12) if deep else planes, photometric="minisblack", metadata=metadata, **{kind: True})
    assert_corners(decode(data), expected, tolerance=0)


@pytest.mark.parametrize("kind", ["HEIF", "AVIF"])
@pytest.mark.parametrize(("transfer", "levels"), [(16, (106, 148)), (18, (111, 191))], ids=["PQ", "HLG"])
def test_hdr_grey_and_white_come_out_as_in_an_ordinary_photo(kind, transfer, levels):
    """ITU-R BT.2408 puts white at 58% of PQ and at 75% of HLG. A grey card reflects 18% of that."""
    data = encode(np.uint8([levels]).repeat(64, 0).repeat(48, 1)[..., None].repeat(3, 2), kind)
    codes = data.index(b"colrnclx") + 8
    photo = decode(data[:codes] + struct.pack(">HH", 9, transfer) + data[codes + 4 :])
    assert_corners(photo, [[118, 249]] * 2, tolerance=3)


def test_files_that_are_not_photos(tmp_path):
    (tmp_path / "empty.jpg").touch()
    assert refusal(tmp_path / "empty.jpg") == refusal(b"") == "empty_file"
    assert refusal(tmp_path / "gone.jpg") == refusal(tmp_path) == "missing_file"
    assert refusal(b"<html>Not found</html>") == refusal(encode(UPRIGHT, "EPS")) == "not_a_photo"


def test_raw_files_are_not_read_through_their_previews(tmp_path):
    for name, data in {"a.NEF": encode(UPRIGHT, "TIFF"), "a.raw": b"sensor data"}.items():
        (tmp_path / name).write_bytes(data)
        assert refusal(tmp_path / name) == "camera_raw"
    preview_first = io.BytesIO()
    with tifffile.TiffWriter(preview_first) as writer:
        writer.write(UPRIGHT, subfiletype=1, subifds=1)
        writer.write(at_depth(UPRIGHT[..., 0], 12))
    dng = tiff(UPRIGHT, extratags=[(Tag.DNGVersion, "B", 4, b"\1\4\0\0")])
    for data in (preview_first.getvalue(), dng, b"II*\0\x10\0\0\0CR\2\0", b"\0\0\0\x18ftypcrx \0"):
        assert refusal(data) == "camera_raw"


@pytest.mark.parametrize("kind", [*FORMATS, "float TIFF"])
def test_mutated_files_give_a_photo_or_a_refusal(kind):
    options = {"exif": exif_block(Orientation=6), "icc_profile": SRGB}
    original = tiff(UPRIGHT / 255) if kind == "float TIFF" else encode(UPRIGHT, kind, **options)
    chance = random.Random(kind)
    for _ in range(40):
        data = bytearray(original)
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(min(len(data), chance.choice([200, len(data)])))] = chance.randrange(256)
        try:
            assert decode(bytes(data), at_least=16).image.mode == "RGB"
        except UnreadablePhotoError as error:
            assert error.code in {"cut_off_or_damaged", "not_a_photo", "too_large", "camera_raw"}


def test_threads_get_the_same_pixels():
    files = [encode(UPRIGHT, kind, icc_profile=RED_AND_BLUE_SWAPPED) for kind in FORMATS] * 4
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(decode, files)) == [decode(file) for file in files]


def test_importing_is_light_and_decoding_is_quiet(tmp_path):
    (tmp_path / "a.jpg").write_bytes(encode(UPRIGHT, "JPEG", exif=exif_block(Make="Cut off")[:20]))
    script = (
        "import sys; from PIL import Image; limit = Image.MAX_IMAGE_PIXELS\n"
        "from fieldkey.images.decode import decode\n"
        "assert Image.MAX_IMAGE_PIXELS == limit\n"
        "decode('a.jpg')\n"
        "assert not {'pillow_heif', 'tifffile'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")

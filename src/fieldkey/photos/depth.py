"""Bringing photos with more than 8 bits a sample down to 8.

Microscopes and scanners put 10- to 14-bit data in 16-bit files. Read as 16-bit, such a photo is nearly black.
"""

import sys
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from fieldkey.arrays import Array, Pixels
from fieldkey.errors import UnreadablePhotoError

_SENSOR_SCALES = tuple(2**bits - 1 for bits in (10, 12, 14, 16))
_FLOAT_OVERSHOOT = 2.0  # sharpening pushes data on a scale of 0 to 1 a little past 1
_ROWS_AT_A_TIME = 256
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
_SEPARATE_PLANES = 2
_UNSIGNED = 1
_ALPHA_KINDS = (1, 2)
# Pillow keeps the high byte of 16-bit colour. Told the opposite byte order, it keeps the low one.
_OPPOSITE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_GREY_ALPHA_16 = "LA;16B"


def load_as_8_bit(image: ImageFile.ImageFile, reopen: Callable[[], ImageFile.ImageFile]) -> Image.Image:
    """Decode an opened photo. `reopen` opens it afresh, for the bits that Pillow drops the first time."""
    raw_mode = _raw_mode(image.tile[0].args) if image.tile else ""
    image.load()
    if image.mode.startswith(("I", "F")):
        samples = np.asarray(image)[..., np.newaxis]
    elif image.mode in ("RGB", "RGBA") and raw_mode[:-1].endswith(";16") and _needs_low_bytes(image):
        samples = _with_low_bytes(image, reopen(), raw_mode)
    else:
        return image
    tiff_tags = getattr(image, "tag_v2", {})
    return _to_image(samples, image.info, tiff_tags.get(Tag.PhotometricInterpretation))


def is_beyond_pillow(tags: Image.Exif) -> bool:
    """Whether a TIFF has deep samples in a layout that Pillow refuses or misreads, such as float colour."""
    bits = _first(tags.get(Tag.BitsPerSample, 1))
    channels = tags.get(Tag.SamplesPerPixel, 1)
    if bits <= 8 or tags.get(Tag.PhotometricInterpretation) not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
        return False
    sample_format = _first(tags.get(Tag.SampleFormat, _UNSIGNED))
    if channels == 1:
        return (bits, sample_format) in ((64, 1), (64, 2), (64, 3), (16, 3))
    interleaved = tags.get(Tag.PlanarConfiguration) != _SEPARATE_PLANES
    colour = tags[Tag.PhotometricInterpretation] == _RGB
    return not (bits == 16 and sample_format == _UNSIGNED and interleaved and colour)


def load_scientific_tiff(stream: BinaryIO, tags: Image.Exif) -> Image.Image:
    """The first image of a TIFF that is beyond Pillow, as stored: not yet upright."""
    import tifffile

    stream.seek(0)
    with tifffile.TiffFile(stream, name="photo") as tiff:
        page = tiff.pages.first
        colours = 3 if page.photometric == _RGB else 1
        channels = colours + (_first(page.extrasamples or 0) in _ALPHA_KINDS)
        decodable = page.compression in tifffile.TIFF.DECOMPRESSORS
        decodable &= page.predictor in tifffile.TIFF.UNPREDICTORS
        if not decodable or page.imagedepth != 1 or page.samplesperpixel > max(channels, 3):
            raise UnreadablePhotoError(
                "The TIFF has a layout or a compression that fieldkey does not read. "
                "Save it as an 8- or 16-bit RGB TIFF, or as PNG.",
                "not_a_photo",
            )
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:3], -1)
    if samples.shape[-1] != 3:  # three grey planes are colour that was saved without saying so
        samples = samples[..., :channels]
    return _to_image(samples, {"icc_profile": tags.get(Tag.InterColorProfile)}, page.photometric)


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, tuple) else value


def _raw_mode(decoder_arguments: Any) -> str:
    return str(_first(decoder_arguments))


def _needs_low_bytes(image: Image.Image) -> bool:
    """Data that fills all 16 bits is right as Pillow gives it, unless one exact colour is transparent."""
    highest = int(np.max(image.getextrema()[:3]))
    return highest <= _SENSOR_SCALES[-2] >> 8 or "transparency" in image.info


def _with_low_bytes(high: Image.Image, low: ImageFile.ImageFile, raw_mode: str) -> Array:
    if raw_mode == _GREY_ALPHA_16:  # four bytes a pixel, so reading it as RGBA keeps them all
        low.tile = [tile._replace(args="RGBA") for tile in low.tile]
        return np.asarray(low).view(">u2")
    low_mode = raw_mode[:-1].upper() + _OPPOSITE_ORDER[raw_mode[-1]]
    low.tile = [
        tile._replace(args=(low_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else low_mode)
        for tile in low.tile
    ]
    samples = np.asarray(high).astype(np.uint16)
    samples <<= 8
    samples |= np.asarray(low)
    return samples


def _to_image(samples: Array, info: dict[Any, Any], photometric: int | None) -> Image.Image:
    """Rows × columns × channels of grey or colour, with or without alpha, as an 8-bit image."""
    colours = 3 if samples.shape[-1] >= 3 else 1
    colour, alpha = samples[..., :colours], samples[..., colours:]
    scale = _full_scale(colour)
    pixels = _to_bytes(colour, scale)
    if photometric == _WHITE_IS_ZERO:
        pixels = 255 - pixels
    if alpha.size:
        pixels = np.dstack([pixels, _to_bytes(alpha, _full_scale(alpha))])
    elif "transparency" in info:
        pixels = np.dstack([pixels, (colour != info["transparency"]).any(axis=-1) * np.uint8(255)])
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.info = {key: value for key, value in info.items() if key != "transparency"}
    return image


def _full_scale(samples: Array) -> float:
    """The value that stands for white: that of the smallest usual depth that holds the maximum."""
    scales: tuple[int, ...] = _SENSOR_SCALES
    if samples.dtype.kind == "f":
        highest = float(samples.max(initial=0, where=np.isfinite(samples)))
        if highest <= _FLOAT_OVERSHOOT:
            return 1
    else:
        highest = float(samples.max())
    if samples.dtype.kind == "f" or samples.itemsize > 2:  # arithmetic on an 8-bit photo leaves these
        scales = (255, *scales)
    return next((scale for scale in scales if highest <= scale), highest)


def _to_bytes(samples: Array, full_scale: float) -> Pixels:
    pixels = np.empty(samples.shape, np.uint8)
    for top in range(0, len(samples), _ROWS_AT_A_TIME):
        rows = slice(top, top + _ROWS_AT_A_TIME)
        values = np.nan_to_num(samples[rows]).astype(np.float64).clip(0, full_scale)
        pixels[rows] = np.rint(values * (255 / full_scale))
    return pixels

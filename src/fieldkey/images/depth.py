"""Bringing photos with more than 8 bits a sample down to 8.

Microscopes and scanners put 10- to 14-bit data in 16-bit files. Read as 16-bit, such a photo is nearly black.
"""

import functools
import sys
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, ImageFile
from PIL.ExifTags import Base as Tag

from fieldkey.arrays import Array, Pixels
from fieldkey.images.formats import open_photo

_SENSOR_SCALES = tuple(2**bits - 1 for bits in (10, 12, 14, 16))
_FLOAT_OVERSHOOT = 2.0  # sharpening pushes data on a scale of 0 to 1 a little past 1
_ROWS_AT_A_TIME = 256
_WHITE_IS_ZERO = 0
_HOT_SHARE = 0.001  # of the pixels, at most
_HOT_WIDTH = 3  # pixels, once a camera has interpolated its colours
# Pillow keeps the high byte of 16-bit colour. Told the opposite byte order, it keeps the low one.
_OPPOSITE_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_GREY_ALPHA_16 = "LA;16B"


def load_as_8_bit(stream: BinaryIO, format_name: str) -> Image.Image:
    """Decode a photo with Pillow, twice where it drops bits that matter the first time."""
    image = open_photo(stream, format_name)
    arguments = image.tile[0].args if image.tile else ""
    raw_mode = str(arguments[0] if isinstance(arguments, tuple) else arguments)
    image.load()
    if image.mode.startswith(("I", "F")):
        samples = np.asarray(image)[..., np.newaxis]
    elif image.mode in ("RGB", "RGBA") and raw_mode[:-1].endswith(";16") and _needs_low_bytes(image):
        samples = _with_low_bytes(image, open_photo(stream, format_name), raw_mode)
    else:
        return image
    tiff_tags = getattr(image, "tag_v2", {})
    return to_image(samples, image.info, tiff_tags.get(Tag.PhotometricInterpretation))


def _needs_low_bytes(image: Image.Image) -> bool:
    """Tell whether Pillow's high bytes fall short: the data has under 16 bits, or one exact colour is transparent."""
    return _highest(np.asarray(image)[..., :3]) <= _SENSOR_SCALES[-2] >> 8 or "transparency" in image.info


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


def to_image(samples: Array, info: dict[Any, Any], photometric: int | None) -> Image.Image:
    """Make an 8-bit image of rows × columns × channels of grey or colour, with or without alpha."""
    colours = 3 if samples.shape[-1] >= 3 else 1
    colour, alpha = samples[..., :colours], samples[..., colours:]
    pixels = to_bytes(colour)
    if photometric == _WHITE_IS_ZERO:
        pixels = 255 - pixels
    if alpha.size:
        pixels = np.dstack([pixels, to_bytes(alpha)])
    elif "transparency" in info:
        pixels = np.dstack([pixels, (colour != info["transparency"]).any(axis=-1) * np.uint8(255)])
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.info = {key: value for key, value in info.items() if key != "transparency"}
    return image


def _highest(samples: Array) -> float:
    """Find the highest value that is not a hot pixel's: one that many pixels reach, or a solid patch of them."""
    peaks = np.nan_to_num(functools.reduce(np.maximum, np.moveaxis(samples, -1, 0)), posinf=0)
    side = _HOT_WIDTH + 1
    whole = peaks[: len(peaks) // side * side, : peaks.shape[1] // side * side]
    patches = functools.reduce(np.minimum, (whole[y::side, x::side] for y, x in np.ndindex(side, side)))
    return float(max(np.quantile(peaks, 1 - _HOT_SHARE, method="higher"), patches.max(initial=0)))


def _full_scale(samples: Array) -> float:
    """Find the value that stands for white: that of the smallest usual depth that holds the picture."""
    highest = _highest(samples)
    if samples.dtype.kind == "f" and highest <= _FLOAT_OVERSHOOT:
        return 1
    is_16_bit = samples.dtype.kind != "f" and samples.itemsize == 2
    scales = _SENSOR_SCALES if is_16_bit else (255, *_SENSOR_SCALES)  # arithmetic on an 8-bit photo keeps its scale
    return next((scale for scale in scales if highest <= scale), highest)


def to_bytes(samples: Array) -> Pixels:
    """Scale rows × columns × channels of any depth to 8 bits, all channels alike."""
    full_scale = _full_scale(samples)
    pixels = np.empty(samples.shape, np.uint8)
    for top in range(0, len(samples), _ROWS_AT_A_TIME):
        rows = slice(top, top + _ROWS_AT_A_TIME)
        values = np.nan_to_num(samples[rows]).astype(np.float64).clip(0, full_scale)
        pixels[rows] = np.rint(values * (255 / full_scale))
    return pixels

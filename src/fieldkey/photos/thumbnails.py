"""A photo shrunk to what is needed to recognise its copies."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from fieldkey.arrays import Floats, Pixels

_AREA = 76 * 76
_MAX_ASPECT = 6.0
_TINT_CELLS = 8
_PLAIN_WITHIN = 24  # grey levels from the background
_SURROUND = 0.15  # kept around the subject, as a share of its height and width
_LEAST_SIDE = 0.3  # of the photo's; any closer, and a smaller copy would show only its compression


@dataclass(frozen=True)
class Thumbnail:
    """A photo without its plain surroundings, so that a small subject keeps its detail.

    Attributes:
        grey: With the proportions of the part that it shows.
        tints: The same part in RGB, on a coarse grid.
        frame_centre: The middle of the whole photo, in rows and columns of `grey` from its middle.
        frame_shape: The height and width of the whole photo, in the same units.
    """

    grey: Pixels
    tints: Pixels
    frame_centre: Floats
    frame_shape: Floats


def make_thumbnail(grey: Image.Image, reduced: Image.Image, colour: Image.Image, ground: int) -> Thumbnail:
    """From one photo in grey, in grey at about 150 px and in colour at any size, and its border's grey."""
    low, high = _subject(np.asarray(reduced), ground)
    extent = high - low
    size = size_with_area(grey.width * extent[1], grey.height * extent[0], _AREA)
    source = reduced if extent.min() == 1 else grey
    shown = source.resize(size, Image.Resampling.BICUBIC, _box(source, low, high))
    tints = colour.resize((_TINT_CELLS,) * 2, Image.Resampling.BOX, _box(colour, low, high))
    frame_shape = (size[::-1] / extent).astype(np.float32)
    frame_centre = ((1 - low - high) / 2 * frame_shape).astype(np.float32)
    return Thumbnail(np.array(shown), np.array(tints), frame_centre, frame_shape)


def size_with_area(width: float, height: float, area: int) -> tuple[int, int]:
    """A width and height of that area and of the same proportions, unless those are extreme."""
    stretch = math.sqrt(min(max(width / height, 1 / _MAX_ASPECT), _MAX_ASPECT))
    return round(math.sqrt(area) * stretch), round(math.sqrt(area) / stretch)


def _subject(grey: Pixels, ground: int) -> tuple[Floats, Floats]:
    """Two corners of a box around all that is not background, as shares of the height and width."""
    differs = (grey > min(ground + _PLAIN_WITHIN, 255)) | (grey < max(ground - _PLAIN_WITHIN, 0))
    rows, columns = np.flatnonzero(differs.any(axis=1)), np.flatnonzero(differs.any(axis=0))
    if not len(rows):
        return np.zeros(2), np.ones(2)
    low, high = np.array([rows[0], columns[0]]), np.array([rows[-1], columns[-1]]) + 1
    reach = np.maximum((high - low) * (0.5 + _SURROUND), np.multiply(grey.shape, _LEAST_SIDE / 2))
    middle = (low + high) / 2
    return np.maximum((middle - reach) / grey.shape, 0), np.minimum((middle + reach) / grey.shape, 1)


def _box(image: Image.Image, low: Floats, high: Floats) -> tuple[float, float, float, float]:
    return low[1] * image.width, low[0] * image.height, high[1] * image.width, high[0] * image.height

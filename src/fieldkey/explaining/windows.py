"""CAM aggregation (Kim, Hong and Ryu 2022, doi:10.1038/s41598-022-08571-9): one map from many windows.

Departure: each window's map is scaled to a maximum of 1 before the mean is taken.
"""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from fieldkey.arrays import Floats
from fieldkey.explaining.maps import maps_of
from fieldkey.explaining.pictures import resized
from fieldkey.images.decode import Photo
from fieldkey.key.key import Key

WINDOW = 0.4  # of the photo's width

_MOST_WINDOWS_LONG = 16
_STEP_CELLS = 16
_CLEAR_PEAK = 8  # times the mean. A default key's map is never empty, and a flat one must not be blown up


def aggregated_maps(key: Key, photo: Photo, classes: Sequence[int]) -> Floats:
    """Windows slide by half their size over a black margin, so each pixel lies in exactly four."""
    image = photo.image
    if photo.opacity:
        image = Image.composite(image, Image.new("RGB", image.size), photo.opacity)
    width, height = image.size
    step = max(1, round(max(min(WINDOW * width, height), max(image.size) / _MOST_WINDOWS_LONG) / 2))
    across, down = math.ceil(width / step), math.ceil(height / step)
    sums = np.zeros((len(classes), (down + 2) * _STEP_CELLS, (across + 2) * _STEP_CELLS), np.float32)
    side, least_peak = 2 * _STEP_CELLS, _CLEAR_PEAK if key.manifest.map == "patches" else 0
    for row, column in np.ndindex(down + 1, across + 1):
        window = image.crop(((column - 1) * step, (row - 1) * step, (column + 1) * step, (row + 1) * step))
        if window.getbbox() is None:  # all masked
            continue
        top, left = row * _STEP_CELLS, column * _STEP_CELLS
        heat, contrast = maps_of(key, Photo.of(window), classes)
        peak = max(heat.max(), least_peak * heat.mean())
        for total, own in zip(sums, (heat / peak if peak > 0 else heat, contrast), strict=True):
            total[top : top + side, left : left + side] += resized(own, (side, side))
    columns, rows = (length / step * _STEP_CELLS for length in image.size)
    inside = sums[:, _STEP_CELLS:-_STEP_CELLS, _STEP_CELLS:-_STEP_CELLS] / 4
    return np.stack([resized(mean, (math.ceil(columns), math.ceil(rows)), (0, 0, columns, rows)) for mean in inside])

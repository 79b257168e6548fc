"""Find the reference disc, which gives a photo's scale."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from fieldkey.arrays import Pixels
from fieldkey.counting.objects import Blob

_SMALLEST_DISC = 20  # pixels across; a smaller one would give a scale some per cent out
_TRUE_CIRCLE, _NEARLY_ROUND = 0.025, 0.05
_STANDS_OUT = 1.3  # diameter against that of a round seed
_LARGE_ENOUGH = 0.06  # of the photo's shorter side; under that, a circle smaller than most objects is a weed's seed


def find_disc(blobs: Sequence[Blob], pixels: Pixels) -> tuple[int, float] | None:
    """Return the reference disc's index and its diameter in pixels: a true circle that cannot be one of the seeds."""
    unevenness = np.array([_out_of_round(blob, pixels.shape) for blob in blobs])
    diameters = np.array([2 * math.sqrt(blob.area / math.pi) for blob in blobs])
    if not (unevenness < _TRUE_CIRCLE).any():
        return None
    index = int(np.argmax(diameters * (unevenness < _TRUE_CIRCLE)))
    diameter, others = float(diameters[index]), np.arange(len(blobs)) != index
    if (_STANDS_OUT * diameters[others & (unevenness < _NEARLY_ROUND)] > diameter).any():
        return None
    is_small = diameter < min(np.median(diameters), _LARGE_ENOUGH * min(pixels.shape[:2]))
    return None if is_small else (index, diameter)


def _out_of_round(blob: Blob, photo_shape: tuple[int, ...]) -> float:
    """Return the spread of the outline's distance from the centre, over the radius."""
    if min(blob.mask.shape) < _SMALLEST_DISC or blob.touches_border(photo_shape):
        return math.inf
    outline = np.argwhere(blob.mask & ~ndimage.binary_erosion(blob.mask))
    radii = np.linalg.norm(outline - np.argwhere(blob.mask).mean(axis=0), axis=1)
    return float(radii.std() / radii.mean())

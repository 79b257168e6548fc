"""Occlusion (Zeiler and Fergus 2014): hide one square at a time, and see what the key loses."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldkey.arrays import Floats
from fieldkey.decision.calibration import ABSENT
from fieldkey.images.decode import Photo
from fieldkey.key.key import Key

CELLS = 8  # a side; a square covers two by two


def occlusion_maps(key: Key, photo: Photo, classes: Sequence[int], cells: int) -> Floats:
    """For each cell, the mean fall while it is hidden: in the first class's log odds, and in its lead on the second."""
    # A fixed grey would itself be news on a black or a white ground.
    filling = tuple(np.median(np.asarray(photo.image)[::4, ::4], axis=(0, 1)).astype(int).tolist())
    xs, ys = (np.linspace(0, side, cells + 1).round().astype(int).tolist() for side in photo.image.size)
    whole = _log_odds(key, photo, classes)
    falls, times = np.zeros((len(classes), cells, cells), np.float32), np.zeros((cells, cells), np.float32)
    for row, column in np.ndindex(cells - 1, cells - 1):
        hidden = photo.image.copy()
        hidden.paste(filling, (xs[column], ys[row], xs[column + 2], ys[row + 2]))
        fall = whole - _log_odds(key, replace(photo, image=hidden), classes)
        falls[:, row : row + 2, column : column + 2] += fall[:, None, None]
        times[row : row + 2, column : column + 2] += 1
    falls[0] = np.maximum(falls[0], 0)  # or a cell that changes nothing would outshine one that speaks against
    return falls / times


def _log_odds(key: Key, photo: Photo, classes: Sequence[int]) -> Floats:
    """These still move where a probability has reached 1."""
    logits = np.maximum(key.outputs(photo)["logits"][0].astype(float), ABSENT)
    first, second = classes
    return logits[first] - np.array([np.logaddexp.reduce(np.delete(logits, first)), logits[second]])

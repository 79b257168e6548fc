"""Ask any key where its evidence lies: from its own graph, by occlusion, or over sliding windows."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldkey.arrays import Floats
from fieldkey.backbones.preprocessing import Crops, on_black
from fieldkey.decision.calibration import ABSENT
from fieldkey.explaining.pictures import resized
from fieldkey.images.decode import Photo
from fieldkey.key.key import Key
from fieldkey.key.manifest import MAP_BIAS

WINDOW = 0.4  # of the photo's width, or of a masked trunk's

_FAR_AHEAD = 1e12  # of any logit, that of an absent class included
_OCCLUSION_CELLS = 8  # a side; a hidden square covers two by two
_MOST_WINDOWS_LONG = 16
_STEP_CELLS = 16
_CLEAR_PEAK = 8  # times the mean. A default key's map is never empty, and a flat one must not be blown up


def maps_of(key: Key, photo: Photo, classes: Sequence[int], cells: int = _OCCLUSION_CELLS) -> Floats:
    """Return two coarse maps of the whole photo: for the first class, and for it against the second.

    Only the second has a sign. A number's maps are for a higher value, and for that against a lower one. `cells`
    sets how fine occlusion is.
    """
    if key.manifest.map == "occlusion":
        return _occlusion_maps(key, photo, classes, cells)
    steps = key.manifest.preprocessing
    prepared = steps.resize(np.asarray(photo.image))[None] if isinstance(steps, Crops) else steps.prepare(photo)
    if key.manifest.thresholds.quantity:
        return key.run(prepared)["maps"][0]
    bias = np.zeros((1, len(key.labels)), np.float32)
    bias[0, list(classes)] = 2 * _FAR_AHEAD, _FAR_AHEAD
    return key.run(prepared, **{MAP_BIAS: bias})["maps"][0]


def needs_windows(key: Key) -> bool:
    """Say whether a key's graph maps one crop at a time, so that a whole photo's map must be aggregated."""
    return isinstance(key.manifest.preprocessing, Crops) and key.manifest.map != "occlusion"


def two_likeliest(logits: Floats, first: int | None = None) -> tuple[int, int]:
    """Return `first`, or else the likeliest class, and the likeliest of the others, if there are any."""
    order = np.argsort(-logits, kind="stable").tolist()
    first = order[0] if first is None else first
    return first, next((index for index in order if index != first), first)


def aggregated_maps(key: Key, photo: Photo, classes: Sequence[int]) -> Floats:
    """Average the maps of sliding windows (Kim, Hong and Ryu 2022, doi:10.1038/s41598-022-08571-9).

    Windows slide by half their size over a black margin, so each pixel lies in exactly four. Unlike in the study,
    each window's map is first scaled to a maximum of 1.
    """
    steps = key.manifest.preprocessing
    image = steps.masked(photo) if isinstance(steps, Crops) else on_black(photo.image, photo.opacity)
    width, height = image.size
    first, _, end, _ = steps.trunk_box(image) if isinstance(steps, Crops) else (0, 0, width, height)
    step = max(1, round(max(min(WINDOW * (end - first), height), max(image.size) / _MOST_WINDOWS_LONG) / 2))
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


def _occlusion_maps(key: Key, photo: Photo, classes: Sequence[int], cells: int) -> Floats:
    """Hide one square at a time, and return each cell's mean fall in the two log odds (Zeiler and Fergus 2014)."""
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
    """Return the first class's log odds against all others and against the second. These never saturate."""
    logits = np.maximum(key.outputs(photo)["logits"][0].astype(float), ABSENT)
    if key.manifest.thresholds.quantity:  # its one logit is the number's score
        return logits.repeat(2)
    first, second = classes
    return logits[first] - np.array([np.logaddexp.reduce(np.delete(logits, first)), logits[second]])

"""Spots of a thumbnail that can be found again after cropping, resizing, turning and brightening.

They are peaks of the Hessian's determinant over position and scale (Lindeberg 1998), each described by the
small patch around it. The whole frame is a landmark too, which finds copies that were stretched.
"""

from functools import lru_cache

import numpy as np

from fieldkey.arrays import Array, Floats, Ints, Pixels, unit_rows
from fieldkey.photos.resampling import TURNS, centres, sampler, turned

_SPOTS = 24
_FRAME_TURNS = 2  # a nearly symmetric picture has no one upright, so the runner-up is kept too
_SCALE_STEP = 2 ** (1 / 3)
_SCALES = 1.45 * _SCALE_STEP ** np.arange(9)
_STRIDE = 2
_LEAST_STRENGTH = 0.05  # in grey levels, squared
_PATCH = 7
_PATCH_SPACING = 1.15  # in units of the spot's scale
_LEAST_SPREAD = 0.3  # a patch flatter than this many grey levels is only noise
_PATCH_LENGTH = 250  # fills 8 bits
_STEPS = centres(_PATCH)
_RAMPS = np.stack([np.repeat(_STEPS, _PATCH), np.tile(_STEPS, _PATCH)])
_TURNED_ORDER = np.array(
    [turned(np.arange(_PATCH**2).reshape(_PATCH, _PATCH), turn).ravel() for turn in range(len(TURNS))]
)

LANDMARK = np.dtype(
    [
        ("point", np.float32, 2),  # row and column, from the centre
        ("scale", np.float32),  # 0 for the whole frame
        ("turn", np.int8),  # the one that set the patch upright
        ("patch", np.int8, _PATCH**2),
    ]
)


def find_landmarks(thumbnail: Pixels) -> Array:
    """Records of type `LANDMARK`; none for a blank frame."""
    grey = thumbnail.astype(np.float32)
    height, width = grey.shape
    levels = _level_samplers(height) @ grey @ _level_samplers(width).transpose(0, 2, 1)
    places = _peaks(levels)
    scales = _SCALES[0] * _SCALE_STEP ** places[:, 0]
    frame = (_frame_sampler(height) @ grey @ _frame_sampler(width).T).reshape(1, -1)
    patches = np.concatenate([_patches(levels, places, scales), frame.repeat(_FRAME_TURNS, axis=0)])
    patches -= patches.mean(axis=1, keepdims=True)

    # Upright is the turn that brings the brighter side nearest to one fixed direction.
    ranked = np.argsort((patches @ _RAMPS.T) @ (TURNS @ (2, 1)).T, axis=1)
    turns = np.concatenate([ranked[: len(places), 0], ranked[-1, :_FRAME_TURNS]])
    upright = np.take_along_axis(patches, _TURNED_ORDER[turns], axis=1)

    found = np.zeros(len(patches), LANDMARK)
    found["point"][: len(places)] = (places[:, 1:] - (np.array(levels.shape[1:]) - 1) / 2) * _STRIDE
    found["scale"][: len(places)] = scales
    found["turn"] = turns
    found["patch"] = np.clip(unit_rows(upright @ _sharpener()) * _PATCH_LENGTH, -127, 127).round()
    return found[patches.std(axis=1) > _LEAST_SPREAD]


@lru_cache(maxsize=256)
def _level_samplers(length: int) -> Floats:
    return np.stack([sampler(centres(length // _STRIDE) * _STRIDE, length, scale) for scale in _SCALES])


@lru_cache(maxsize=256)
def _frame_sampler(length: int) -> Floats:
    cell = length / _PATCH
    return sampler(_STEPS * cell, length, cell / 2)


@lru_cache(maxsize=1)
def _sharpener() -> Floats:
    """Takes away most of a patch's broad shape, which all spots share."""
    blur = sampler(_STEPS, _PATCH, 0.8)
    return (np.eye(_PATCH**2) - np.kron(blur, blur)).T


def _peaks(levels: Floats) -> Floats:
    """The strongest spots, as fractional (level, row, column)."""
    twice = 2 * levels[:, 1:-1, 1:-1]
    down = levels[:, 2:, 1:-1] + levels[:, :-2, 1:-1] - twice
    across = levels[:, 1:-1, 2:] + levels[:, 1:-1, :-2] - twice
    slope = levels[:, 2:] - levels[:, :-2]
    twist = (slope[:, :, 2:] - slope[:, :, :-2]) / 4
    strength = (down * across - twist * twist) * ((_SCALES / _STRIDE) ** 4).astype(np.float32)[:, None, None]

    highest = np.maximum(np.maximum(strength[2:], strength[:-2]), strength[1:-1])
    highest = np.maximum(np.maximum(highest[:, 2:], highest[:, :-2]), highest[:, 1:-1])
    highest = np.maximum(np.maximum(highest[:, :, 2:], highest[:, :, :-2]), highest[:, :, 1:-1])
    is_peak = strength[1:-1, 1:-1, 1:-1] >= np.maximum(highest, _LEAST_STRENGTH)
    cells = np.stack(np.unravel_index(np.flatnonzero(is_peak), is_peak.shape), axis=1) + 1

    # A patch that reaches beyond the frame looks different in a crop, so those come last.
    sizes = np.array(strength.shape[1:])
    room = np.minimum(cells[:, 1:], sizes - 1 - cells[:, 1:]).min(axis=1) + 1.5
    reach = _SCALES[cells[:, 0]] * _PATCH_SPACING * _STEPS[-1] / _STRIDE
    merit = strength[tuple(cells.T)] * np.minimum(room / reach, 1) ** 4
    cells = cells[np.argsort(-merit, kind="stable")[:_SPOTS]]
    return cells + _offsets_to_peak(strength, cells) + (0, 1, 1)


def _offsets_to_peak(strength: Floats, cells: Ints) -> Floats:
    """Where a parabola through each cell and its two neighbours peaks, along each axis."""
    steps = np.array([strength[0].size, strength.shape[2], 1])
    flat, index = strength.ravel(), (cells @ steps)[:, None]
    before, after = flat[index - steps], flat[index + steps]
    return (after - before) / np.maximum(2 * (2 * flat[index] - before - after), 1e-6)


def _patches(levels: Floats, places: Floats, scales: Floats) -> Floats:
    """Each spot's surroundings, read from the level below its own by linear interpolation."""
    offsets = scales[:, None] * (_STEPS * _PATCH_SPACING / _STRIDE)
    down, across = (_interpolators(places[:, axis, None] + offsets, levels.shape[axis]) for axis in (1, 2))
    sources = levels[np.maximum(places[:, 0].round().astype(int) - 2, 0)]
    return (down @ sources @ across.transpose(0, 2, 1)).reshape(len(places), _PATCH**2)


def _interpolators(positions: Floats, length: int) -> Floats:
    inside = np.clip(positions, 0, length - 1).astype(np.float32)
    return np.maximum(1 - np.abs(inside[..., None] - np.arange(length, dtype=np.float32)), 0)

"""One way to ask any key where its evidence lies."""

from collections.abc import Sequence

import numpy as np

from fieldkey.arrays import Floats
from fieldkey.backbones.preprocessing import Crops
from fieldkey.explaining.occlusion import CELLS, occlusion_maps
from fieldkey.images.decode import Photo
from fieldkey.key.key import Key
from fieldkey.key.manifest import MAP_BIAS

_FAR_AHEAD = 1e12  # of any logit, that of an absent class included


def maps_of(key: Key, photo: Photo, classes: Sequence[int], cells: int = CELLS) -> Floats:
    """Two coarse maps over this picture, taken whole: for the first class, and for it against the second.

    Only the second has a sign. `cells` sets how fine occlusion is.
    """
    if key.manifest.map == "occlusion":
        return occlusion_maps(key, photo, classes, cells)
    steps = key.manifest.preprocessing
    prepared = steps.resize(np.asarray(photo.image))[None] if isinstance(steps, Crops) else steps.prepare(photo)
    bias = np.zeros((1, len(key.labels)), np.float32)
    bias[0, list(classes)] = 2 * _FAR_AHEAD, _FAR_AHEAD
    return key.run(prepared, **{MAP_BIAS: bias})["maps"][0]


def two_likeliest(logits: Floats, first: int | None = None) -> tuple[int, int]:
    """`first`, or else the likeliest class; and the likeliest of the others."""
    order = np.argsort(-logits, kind="stable").tolist()
    first = order[0] if first is None else first
    return first, next(index for index in order if index != first)


def stretched(values: Floats) -> Floats:
    """From 0 to 1. A map with no differences is 0 all over."""
    spread = float(np.ptp(values))
    return (values - values.min()) / spread if spread > 1e-6 * np.abs(values).max() else np.zeros_like(values)

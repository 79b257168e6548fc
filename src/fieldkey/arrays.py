"""Names for the kinds of array that are passed around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Array = NDArray[Any]


def unit_rows(vectors: Floats) -> Floats:
    """Each row scaled to length 1, so that dot products are cosines."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def group_means(values: Floats, groups: Ints) -> Floats:
    """The mean row of each distinct group, in rising order of group."""
    order = np.argsort(groups, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    return np.stack([values[rows].mean(axis=0) for rows in parts])

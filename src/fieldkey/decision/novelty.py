"""Measure how far a photo lies from those that a key was made of."""

import numpy as np

from fieldkey.arrays import Floats, Ints, group_means, unit_rows

_ROWS_AT_ONCE = 4096


def exemplars(embeddings: Floats, look_alikes: Ints) -> Floats:
    """Return the mean of each cluster of look-alikes: a few a class, however many photos there are.

    Means also keep what photos share and lose their backgrounds, so they tell other subjects apart
    better than single photos do.
    """
    return unit_rows(group_means(unit_rows(embeddings), look_alikes))


def distances(embeddings: Floats, known: Floats) -> Floats:
    """Return the cosine distance from each embedding to the nearest exemplar."""
    parts = np.array_split(embeddings, len(embeddings) // _ROWS_AT_ONCE + 1)
    return np.concatenate([1 - (unit_rows(part) @ known.T).max(axis=1) for part in parts])

"""Fuse features whose sigmoid similarity is high (after Likavec, Lombardi and Cena 2019).

The formula is from memory of that paper, and is unverified. How it applies to columns is ours: a feature is
present in the photos where it lies above its median. Ten shared photos saturate the tanh, so the similarity is in
effect 1 / (2 - J), where J is Jaccard's index. Scaling the count would rank pairs no differently: a feature without
ties is present in half of the photos, so what two share fixes what each has alone.
"""

import numpy as np
from scipy.sparse import csc_array

from fieldkey.arrays import Bools, Floats

SIMILAR = 0.8  # a Jaccard's index of 0.75


def sigmoid_similarity(common: Floats, first_alone: Floats, second_alone: Floats) -> Floats:
    """Score how alike two things are, from what they share and what each has alone."""
    return np.tanh(common / 2) / (1 + first_alone + second_alone)


def similarities(features: Floats) -> Floats:
    """Compare all columns. What two share is a count of photos; what each has alone, a share of their union."""
    present = (features > np.median(features, axis=0)).astype(np.float32)
    common = present.T @ present
    alone = common.diagonal()[:, None] - common
    either = np.maximum(common + alone + alone.T, 1)
    return sigmoid_similarity(common, alone / either, alone.T / either)


def fusing_matrix(mask: Bools, similar: Bools) -> csc_array:
    """Build the matrix that averages each kept feature into the first kept one that it is similar to."""
    kept = np.flatnonzero(mask)
    leaders = (similar[np.ix_(kept, kept)] | np.eye(len(kept), dtype=bool)).argmax(axis=1)
    groups = np.unique(leaders, return_inverse=True)[1]
    shares = (1 / np.bincount(groups)[groups]).astype(np.float32)
    return csc_array((shares, (kept, groups)), (len(mask), groups.max() + 1))

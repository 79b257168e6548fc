"""Approximate nearest neighbours in n log n time, by random projection trees (Dasgupta and Freund 2008)."""

from collections.abc import Iterator

import numpy as np

from fieldkey.arrays import Array, Floats, Ints

_TREES = 4
_LEAF_SIZE = 384
_PROBES = 256


def nearest_of_others(vectors: Array, owners: Ints, least_cosine: float) -> tuple[Ints, Ints, Floats]:
    """Pairs of rows with different owners, and their cosines. Each tree offers each row one neighbour."""
    random = np.random.default_rng(0)
    count = len(vectors)
    keys, cosines = [np.zeros(0, np.int64)], [np.zeros(0, np.float32)]
    for _ in range(_TREES if count > _LEAF_SIZE else min(count, 1)):
        for rows in _leaves(vectors, random):
            leaf = vectors[rows].astype(np.float32)
            leaf /= np.linalg.norm(leaf, axis=1, keepdims=True)
            alike = leaf @ leaf.T.copy()
            alike[owners[rows, None] == owners[rows]] = -1
            nearest = alike.argmax(axis=1)
            cosine = alike[np.arange(len(rows)), nearest]
            key = np.minimum(rows, rows[nearest]) * count + np.maximum(rows, rows[nearest])
            keys.append(key[cosine > least_cosine])
            cosines.append(cosine[cosine > least_cosine])
    unique, where = np.unique(np.concatenate(keys), return_index=True)
    return unique // count, unique % count, np.concatenate(cosines)[where]


def _leaves(vectors: Array, random: np.random.Generator) -> Iterator[Ints]:
    pending: list[Ints] = [np.arange(len(vectors), dtype=np.int64)]
    while pending:
        rows = pending.pop()
        if len(rows) <= _LEAF_SIZE:
            yield rows
            continue
        # Leaning towards where the rows vary most parts fewer close pairs.
        probes = vectors[rows[random.integers(len(rows), size=_PROBES)]].astype(np.float32)
        probes -= probes.mean(axis=0)
        direction = probes.T @ (probes @ random.standard_normal(vectors.shape[1], np.float32))
        half = len(rows) // 2
        order = np.argpartition(np.einsum("ij,j->i", vectors[rows], direction), half)
        pending += [rows[order[:half]], rows[order[half:]]]

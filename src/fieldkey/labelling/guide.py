"""Group look-alikes, guess labels, and choose which photos to ask about. An unlabelled row has the label ""."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.cluster.vq import vq
from sklearn.utils.extmath import randomized_svd

from fieldkey.arrays import Array, Floats, Ints, rows_by_value, unit_rows
from fieldkey.heads.head import RIDGE, fit_discriminant, standardise

SIZE = 224  # at which `train` reads all but easy collections, so it finds these features in the cache
_TAP_WIDTH, _TAPS = 384, (4, 10, 13, 14, -1)
_WIDTH, _ROWS_FOR_AXES, _ROWS_AT_ONCE = 192, 1500, 2048
_GROUP = 24


@dataclass(frozen=True)
class Guesses:
    """The likeliest label of every row, and its `margin`: its lead over the next, from 0 up. It is no probability."""

    labels: Array
    margin: Floats


def points(values: Array) -> Floats:
    """Turn the default backbone's feature rows at `SIZE` into the short rows that the other functions take."""
    if not len(values):
        return np.zeros((0, _WIDTH), np.float32)

    def columns(rows: slice) -> Floats:
        part = values[rows]
        return part.reshape(len(part), -1, _TAP_WIDTH)[:, _TAPS].reshape(len(part), -1).astype(np.float32)

    some = columns(slice(None, None, -(-len(values) // _ROWS_FOR_AXES)))
    centre, scale = standardise(some)
    axes = randomized_svd(some, _WIDTH, n_iter=1, random_state=0)[2].T / scale[:, None]
    starts = range(0, len(values), _ROWS_AT_ONCE)
    return np.concatenate([(columns(slice(start, start + _ROWS_AT_ONCE)) - centre) @ axes for start in starts])


def look_alikes(points: Floats, rows: Ints, seed: int = 0) -> list[Ints]:
    """Part the rows into groups of look-alikes, each from its most typical row to its oddest."""
    rows = np.asarray(rows, int)
    if not len(rows):
        return []
    return sorted((rows[own] for own in _clusters(points[rows], -(-len(rows) // _GROUP), seed)), key=len, reverse=True)


def _clusters(points: Floats, count: int, seed: int) -> list[Ints]:
    units = unit_rows(points)
    centres = units[np.random.default_rng(seed).permutation(len(units))[:count]]
    for _ in range(6):
        groups = list(rows_by_value(vq(units, centres)[0]))
        centres = np.stack([units[own].mean(axis=0) for own in groups])
    return [own[np.argsort(-units[own] @ centre)] for own, centre in zip(groups, centres, strict=True)]


def guess(points: Floats, labels: Sequence[str]) -> Guesses | None:
    """Guess every row's label from the labelled rows. Returns None until two classes have labels."""
    given = np.asarray(labels, str)
    names, classes = np.unique(given[given != ""], return_inverse=True)
    if len(names) < 2:
        return None
    weights, bias = fit_discriminant(points[given != ""], classes, RIDGE)
    logits = points @ weights + bias
    second, first = np.partition(logits, -2, axis=1)[:, -2:].T
    return Guesses(names[logits.argmax(axis=1)], (first - second) / (logits.std(axis=1).mean() + 1e-12))


def most_useful(
    points: Floats, labels: Sequence[str], guesses: Guesses | None, candidates: Ints, count: int, seed: int = 0
) -> Ints:
    """Choose up to `count` of the candidate rows to ask about next, the most useful first."""
    rows = np.asarray(candidates, int)
    if not len(rows) or count < 1:
        return rows[:0]
    if guesses:
        rows = rows[np.argsort(guesses.margin[rows])[: 5 * count]]
    return rows[[own[0] for own in _clusters(points[rows], count, seed)]]

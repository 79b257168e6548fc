"""Measure how good the guesses are, and whether more labels still help."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldkey.arrays import Array, Bools, Floats
from fieldkey.decision.calibration import effective_size, wilson
from fieldkey.labelling.guide import guess

FEWEST_IN_A_SAMPLE = 10


@dataclass(frozen=True)
class Estimate:
    """The share of right guesses, its 95% interval, and the number of sample photos behind it."""

    accuracy: float
    low: float
    high: float
    photos: int


def estimate(
    points: Floats, labels: Sequence[str], is_sample: Bools | Sequence[bool], specimens: Array | Sequence[str]
) -> Estimate | None:
    """Estimate the accuracy of the guesses on the unlabelled rows. A specimen of "" is a photo by itself."""
    given, names = np.asarray(labels, str), np.asarray(specimens, str)
    sample = np.asarray(is_sample, bool) & (given != "")
    if sample.sum() < FEWEST_IN_A_SAMPLE:
        return None
    groups = np.where(names == "", -1 - np.arange(len(names)), np.unique(names, return_inverse=True)[1])
    hits = np.zeros(len(given), bool)
    for fold in range(10):
        held = np.isin(groups, np.unique(groups[sample])[fold::10])
        if not (guesses := guess(points, np.where(held, "", given).tolist())):
            return None
        hits[held] = (guesses.labels == given)[held]
    accuracy = float(hits[sample].mean())
    low, high = wilson(accuracy, effective_size(groups[sample]), 1.96)
    return Estimate(accuracy, float(low), float(high), int(sample.sum()))


def has_levelled_off(points: Floats, labels: Sequence[str], is_sample: Bools | Sequence[bool]) -> bool:
    """Tell whether more labels have stopped helping."""
    given = np.asarray(labels, str)
    whole, half = guess(points, labels), guess(points, np.where(np.arange(len(given)) % 2, "", given).tolist())
    return bool(whole and half and (given != "").sum() >= 100 and (whole.labels != half.labels).mean() < 0.02)

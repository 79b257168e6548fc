"""A key's thresholds, and how they are fitted on photos that the model did not train on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldkey.arrays import Bools, Floats, Ints
from fieldkey.decision.calibration import fit_scale, softmax

COVERAGE = 0.95  # `candidates` holds the true label at least this often
PRECISION = 0.96  # `identified` is right at least this often
NEVER = 2.0  # a confidence that nothing reaches

_ROUNDING = 1e-5  # no threshold may sit on a value that the graph could round either way
_LOWEST_CONFIDENCE = 0.7
_LOWEST_TAXON_CONFIDENCE = 0.9
_ALWAYS_A_CANDIDATE = 0.02
_NEW_CONDITIONS_WEIGHT = 0.15
_OPEN_SET_LET_THROUGH = 0.02
_MOST_LOST_TO_OPEN_SET = 0.2
_LOST_WITH_TWO_CLASSES = 0.05
_OWN_SUBJECT_KEPT = 0.99
_OWN_SUBJECT_KEPT_AT_LEAST = 0.965
_OTHER_SUBJECTS_BEGIN = 0.5  # cosine distance
_OWN_CONDITIONS_KEPT = 0.98
_SMALL_SAMPLE_SLACK = 1.15
_HAZARD_MISSES = 0.005
_ALWAYS_A_HAZARD = 0.02
_ALWAYS_A_DANGER = 0.25


@dataclass(frozen=True)
class Rules:
    """A key's thresholds. A distance limit is None where the method gives no embedding.

    Attributes:
        min_confidence: The probability that a label needs.
        min_taxon_confidence: The summed probability that a genus or family needs.
        min_margin: The margin in logits that a genus or family needs over every label outside it. In a key of
            format 1, which has no match distances, a label needs it too.
        min_candidate: The probability from which a label cannot be ruled out.
        min_hazard: The summed probability of hazardous classes from which the warning shows.
        max_match_distance: How atypical of its best match an `identified` photo may be.
        max_harmless_distance: The same, for a photo that goes without a warning.
        min_danger: The summed probability of hazardous classes from which a warning is a `danger`.
        precision_proven: Held-out photos were enough to show that `identified` is as precise as promised.
        usually_unlike: The share of the key's own held-out photos that lie beyond one of the distance limits.
    """

    min_confidence: float
    min_taxon_confidence: float
    min_margin: float
    min_candidate: float
    min_hazard: float
    max_subject_distance: float | None
    max_conditions_distance: float | None
    max_match_distance: float | None = None
    max_harmless_distance: float | None = None
    min_danger: float = _ALWAYS_A_DANGER
    precision_proven: bool = False
    usually_unlike: float | None = None


@dataclass(frozen=True)
class HeldOut:
    """A method's raw outputs for photos that it was not fitted on."""

    truth: Ints
    logits: Floats
    subject_distances: Floats | None
    conditions_distances: Floats | None

    @property
    def right(self) -> Bools:
        """Mark the photos whose likeliest class is the true one."""
        return self.logits.argmax(axis=1) == self.truth

    @classmethod
    def joined(cls, parts: Sequence["HeldOut"]) -> "HeldOut":
        """Put several folds' rows end to end."""
        columns: Any = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if column[0] is None else np.concatenate(column) for column in columns))  # type: ignore[arg-type]


def fit_rules(familiar: HeldOut, new: HeldOut, hazardous: Bools) -> tuple[float, Rules]:
    """Fit the factor that calibrates logits, and the thresholds.

    `familiar` held out specimens, and flatters; `new` held out whole conditions, and is harsh.
    """
    weights = np.repeat(
        [(1 - _NEW_CONDITIONS_WEIGHT) / len(familiar.truth), _NEW_CONDITIONS_WEIGHT / len(new.truth)],
        [len(familiar.truth), len(new.truth)],
    )
    scale = fit_scale(np.r_[familiar.logits, new.logits], np.r_[familiar.truth, new.truth], weights)
    probabilities = softmax(familiar.logits * scale)
    of_truth = probabilities[np.arange(len(probabilities)), familiar.truth]
    of_hazard = probabilities[hazardous[familiar.truth]] @ hazardous
    min_confidence = _min_confidence(probabilities, familiar.truth)
    return scale, Rules(
        min_confidence=min_confidence,
        min_taxon_confidence=max(min_confidence, _LOWEST_TAXON_CONFIDENCE),
        min_margin=_min_margin(new.logits, new.truth) * scale,
        min_candidate=_lower_limit(of_truth, 1 - COVERAGE, _ALWAYS_A_CANDIDATE),
        min_hazard=_lower_limit(of_hazard, _HAZARD_MISSES, _ALWAYS_A_HAZARD),
        max_subject_distance=_max_subject_distance(familiar, new),
        max_conditions_distance=_upper_limit(new.conditions_distances, _OWN_CONDITIONS_KEPT),
    )


def _min_confidence(probabilities: Floats, truth: Ints) -> float:
    """Return the lowest confidence above which enough answers were right."""
    order = np.argsort(-probabilities.max(axis=1))
    confidence = probabilities.max(axis=1)[order]
    answered = np.arange(1, len(order) + 1)
    precision = np.cumsum((probabilities.argmax(axis=1) == truth)[order]) / answered
    # A short run of right answers at the top can be luck.
    good = (precision >= PRECISION) & (answered >= min(20, len(order) / 2)) & (confidence >= _LOWEST_CONFIDENCE)
    good &= np.r_[-np.diff(confidence) > _ROUNDING, True]  # votes give ties, which a threshold cannot part
    if not good.any():
        return NEVER
    last = np.flatnonzero(good)[-1]
    all_pass = last + 1 == (confidence >= _LOWEST_CONFIDENCE).sum()
    return _LOWEST_CONFIDENCE if all_pass else float(confidence[last] - _ROUNDING / 2)


def _margins(logits: Floats) -> Floats:
    """Return each row's gap between its two highest logits."""
    top = np.partition(logits, -2, axis=1)
    return top[:, -1] - top[:, -2]


def _min_margin(logits: Floats, truth: Ints) -> float:
    """Return the margin that a species outside the key would seldom reach, short of giving up too many of its own.

    With its true class struck out, each photo stands in for such a species.
    """
    own = _margins(logits)
    if logits.shape[1] == 2:
        return float(np.quantile(own, _LOST_WITH_TWO_CLASSES, method="lower"))
    struck = logits.copy()
    struck[np.arange(len(truth)), truth] = -np.inf
    open_set = np.quantile(_margins(struck), 1 - _OPEN_SET_LET_THROUGH)
    return float(min(open_set, np.quantile(own, _MOST_LOST_TO_OPEN_SET)))


def _max_subject_distance(familiar: HeldOut, new: HeldOut) -> float | None:
    """Keep nearly all of the key's own photos, but fewer where the odd ones reach out to other subjects."""
    generous = _upper_limit(new.subject_distances, _OWN_SUBJECT_KEPT)
    strict = _upper_limit(familiar.subject_distances, _OWN_SUBJECT_KEPT_AT_LEAST)
    return None if generous is None or strict is None else min(generous, max(strict, _OTHER_SUBJECTS_BEGIN))


def _lower_limit(values: Floats, misses: float, highest: float) -> float:
    """Return a limit that at most that share of new values falls below (conformal), as far as the sample shows."""
    if not len(values):
        return highest
    rank = max(int(misses * (len(values) + 1)) - 1, 0)
    return float(min(np.sort(values)[rank] * (1 - 100 * _ROUNDING), highest))


def _upper_limit(values: Floats | None, kept: float) -> float | None:
    """Return a limit that at least that share of new values stays under (conformal)."""
    if values is None:
        return None
    rank = int(np.ceil(kept * (len(values) + 1))) - 1
    return float(np.sort(values)[rank] if rank < len(values) else values.max() * _SMALL_SAMPLE_SLACK)

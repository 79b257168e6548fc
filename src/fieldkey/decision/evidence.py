"""The numbers that an answer rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldkey.arrays import Floats, Ints, group_means
from fieldkey.decision.calibration import softmax
from fieldkey.decision.taxonomy import Taxonomy


@dataclass(frozen=True)
class Evidence:
    """One photo's outputs of a key's graph. Logits are calibrated; a distance is 0 where the key has none.

    `match_distances` tells how atypical the photo is of each class. It is None for a key of format 1.
    `value` has the number that a key gives, if it does, with the low and the high end of its interval.
    """

    logits: Floats
    probabilities: Floats
    taxon_probabilities: Floats
    hazard_probability: float
    subject_distance: float
    conditions_distance: float
    match_distances: Floats | None = None
    value: tuple[float, ...] = ()


def evidence_of(
    logits: Floats,
    taxonomy: Taxonomy,
    subject_distance: float = 0,
    conditions_distance: float = 0,
    match_distances: Floats | None = None,
) -> Evidence:
    """Compute what the end of a key's graph does, for logits that did not come from one photo."""
    probabilities = softmax(logits)
    return Evidence(
        logits,
        probabilities,
        probabilities @ taxonomy.membership,
        float(probabilities @ taxonomy.hazardous),
        float(subject_distance),
        float(conditions_distance),
        match_distances,
    )


def pooled(photos: Sequence[Evidence], copy_ids: Ints, taxonomy: Taxonomy) -> Evidence:
    """Average the evidence of one specimen's photos, with all copies of a photo counting as one.

    Photos of one specimen are far from independent, so their logits are averaged, never added.
    """

    def mean(rows: Sequence[Any]) -> Floats:
        return group_means(np.array(rows, float), copy_ids).mean(axis=0)

    subject, conditions = mean([(photo.subject_distance, photo.conditions_distance) for photo in photos])
    matches = None if photos[0].match_distances is None else mean([photo.match_distances for photo in photos])
    return replace(
        evidence_of(mean([photo.logits for photo in photos]), taxonomy, subject, conditions, matches),
        hazard_probability=max(photo.hazard_probability for photo in photos),
    )

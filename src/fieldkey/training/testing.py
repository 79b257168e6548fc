"""Score a key's answers on separate photos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fieldkey.arrays import Ints
from fieldkey.dataset.dataset import Dataset
from fieldkey.decision.answer import Answer
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.listing import list_some
from fieldkey.progress import Progress
from fieldkey.tables.classes import ClassInfo
from fieldkey.training.assessment import Assessment, Untrained


@dataclass(frozen=True)
class Testing:
    """What a key made of separate photos. `scored` is None when none has one of its labels."""

    scored: Assessment | None
    untrained: Untrained | None
    left_out: Mapping[str, str]
    robustness: Mapping[str, Assessment] = field(default_factory=dict)


def score(
    test: Dataset,
    answers: Sequence[Answer],
    crop_matches: Sequence[Ints],
    taxonomy: Taxonomy,
    leaks: Mapping[str, str],
    progress: Progress,
) -> Testing:
    """Sum up one answer for each test photo. Photos whose labels `taxonomy` lacks are kept apart."""
    if leaks:
        named = list_some(leaks, lambda name: f"{name} ({leaks[name]})", 4)
        progress.warn(f"Left out of the score, as they would flatter it: {named}.")
    trained = np.isin(test.labels, taxonomy.labels)
    scored = untrained = None
    if rows := np.flatnonzero(trained).tolist():
        photos, crops = [test.photos[row] for row in rows], [crop_matches[row] for row in rows if crop_matches]
        scored = Assessment(photos, [answers[row] for row in rows], test.specimens[rows], taxonomy, crops)
    if rows := np.flatnonzero(~trained).tolist():
        photos = [test.photos[row] for row in rows]
        described = {photo.label: test.describe(photo.label) for photo in photos}
        with_taxa = Taxonomy([_with_taxa(info, test.describe(info.label)) for info in taxonomy.classes])
        untrained = Untrained(photos, [answers[row] for row in rows], described, with_taxa)
    return Testing(scored, untrained, leaks)


def _with_taxa(info: ClassInfo, described: ClassInfo) -> ClassInfo:
    """The key may have been made without a table of classes, or with one that uses other names for the taxa."""
    return replace(info, genus=described.genus or info.genus, family=described.family or info.family)

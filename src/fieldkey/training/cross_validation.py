"""Ask a method about photos that it was not fitted on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from fieldkey.arrays import Floats, Ints
from fieldkey.dataset.splits import Split, share_of_each_class
from fieldkey.decision import novelty
from fieldkey.decision.answer import Answer
from fieldkey.decision.calibration import ABSENT
from fieldkey.decision.decide import decide
from fieldkey.decision.evidence import evidence_of
from fieldkey.decision.rules import HeldOut, Rules
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.parallel import map_in_order
from fieldkey.progress import Progress
from fieldkey.training.interface import Budget, Method, Model, Outputs, TrainingSet

T = TypeVar("T")
R = TypeVar("R")

_EXEMPLAR_PHOTOS, _EXEMPLAR_PHOTOS_A_CLASS = 150, 8
_MOST_PHOTOS_SIDE_BY_SIDE = 10_000  # above this, fits take turns, so that memory holds only one


@dataclass(frozen=True)
class Trial:
    """What models said of the rows that were held out from them.

    Attributes:
        for_thresholds: From models with the settings of the one that ships, which thresholds must suit.
        for_scores: From models that chose their own settings, so that no choice flatters the score.
    """

    rows: Ints
    folds: Ints
    for_thresholds: HeldOut
    for_scores: HeldOut


class Fitted:
    """The model that ships, and its outputs.

    Attributes:
        rows: The fitted rows that its exemplars are made of.
        known: The rows for which `outputs` is filled in. A slow model is run only on those that are needed.
    """

    def __init__(self, method: Method, data: TrainingSet, fit: Ints, held: Ints, budget: Budget) -> None:
        self.method, self.data, self.rows = method, data, fit
        if not method.refits:
            share = max(_EXEMPLAR_PHOTOS, _EXEMPLAR_PHOTOS_A_CLASS * len(data.labels)) / len(fit)
            self.rows = fit[share_of_each_class(data.look_alikes[fit], fit, share, seed=0)]
        self.known = np.union1d(self.rows, held)
        self.model = method.fit(data, fit, budget=replace(budget, photos_after=budget.photos_after + len(self.known)))
        found = self.model.outputs([data.inputs[row] for row in self.known])

        def spread_out(values: Floats) -> Floats:
            full = np.zeros((len(data.classes), values.shape[1]), values.dtype)
            full[self.known] = values
            return full

        subject, conditions = (None if each is None else spread_out(each) for each in (found.subject, found.conditions))
        self.outputs = Outputs(spread_out(found.logits), subject, conditions)
        self.crop_matches = dict(zip(self.known.tolist(), found.crop_matches or (), strict=False))

    def exemplars(self, embeddings: Floats, rows: Ints) -> Floats:
        return novelty.exemplars(embeddings[rows], self.data.look_alikes[rows])

    def refitted(self, split: Split) -> HeldOut:
        """The outputs of a model with the same settings that is fitted on this split."""
        return self._held_out(self.method.fit(self.data, split.fit, like=self.model), split)

    def trial_of(self, held: Ints) -> Trial:
        """The model's own outputs for rows that it was not fitted on."""
        outputs = self.with_distances(self.outputs.logits[held], Split(self.rows, held))
        return Trial(held, np.zeros(len(held), int), outputs, outputs)

    def cross_validate(self, splits: Sequence[Split], title: str, progress: Progress) -> Trial:
        folds = list(progress.track(self.side_by_side(self._fold, splits), title, len(splits)))
        return Trial(
            np.concatenate([split.held for split in splits]),
            np.repeat(np.arange(len(splits)), [len(split.held) for split in splits]),
            _joined([for_thresholds for for_thresholds, _ in folds]),
            _joined([for_scores for _, for_scores in folds]),
        )

    def side_by_side(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
        """Small fits use the cores better one to a core than by sharing them."""
        if len(self.data.classes) > _MOST_PHOTOS_SIDE_BY_SIDE:
            yield from map(work, items)
            return
        with threadpool_limits(1):
            yield from map_in_order(work, items)

    def _fold(self, split: Split) -> tuple[HeldOut, HeldOut]:
        model = self.method.fit(self.data, split.fit)
        own = self._held_out(model, split)
        if model.settings == self.model.settings:
            return own, own
        alike = self.refitted(split)
        factor = _spread(alike.logits) / _spread(own.logits)
        return alike, replace(own, logits=np.where(own.logits > ABSENT, own.logits * factor, ABSENT))

    def with_distances(self, logits: Floats, split: Split) -> HeldOut:
        def distances(embeddings: Floats | None) -> Floats | None:
            if embeddings is None:
                return None
            return novelty.distances(embeddings[split.held], self.exemplars(embeddings, split.fit))

        truth = self.data.classes[split.held]
        return HeldOut(truth, logits, distances(self.outputs.subject), distances(self.outputs.conditions))

    def _held_out(self, model: Model, split: Split) -> HeldOut:
        return self.with_distances(model.outputs([self.data.inputs[row] for row in split.held]).logits, split)


def answers_of(held: HeldOut, scale: float, rules: Rules, taxonomy: Taxonomy) -> list[Answer]:
    zeros = np.zeros(len(held.truth))
    subject = zeros if held.subject_distances is None else held.subject_distances
    conditions = zeros if held.conditions_distances is None else held.conditions_distances
    return [
        decide(evidence_of(logits * scale, taxonomy, *distances), rules, taxonomy)
        for logits, *distances in zip(held.logits, subject, conditions, strict=True)
    ]


def _spread(logits: Floats) -> float:
    return float(logits[:, logits[0] > ABSENT].std(axis=1).mean()) + 1e-9


def _joined(parts: Sequence[HeldOut]) -> HeldOut:
    def column(values: Sequence[Floats | None]) -> Floats | None:
        present = [value for value in values if value is not None]
        return np.concatenate(present) if present else None

    return HeldOut(
        np.concatenate([part.truth for part in parts]),
        np.concatenate([part.logits for part in parts]),
        column([part.subject_distances for part in parts]),
        column([part.conditions_distances for part in parts]),
    )

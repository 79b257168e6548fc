"""Fit a method, measure it on photos that it did not see, and set its thresholds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldkey.arrays import Array, Ints
from fieldkey.dataset.splits import Split, assign_folds, look_alike_clusters, share_of_each_class, splits_of
from fieldkey.decision.answer import Answer
from fieldkey.decision.calibration import ABSENT
from fieldkey.decision.rules import HeldOut, Rules, fit_rules
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.errors import FieldkeyError
from fieldkey.progress import Progress
from fieldkey.studies.single_split import single_split
from fieldkey.training.assessment import Tally, tally
from fieldkey.training.cross_validation import Fitted, Trial, answers_of
from fieldkey.training.interface import UNLIMITED, Budget, Method, TrainingSet
from fieldkey.training.reading import Sample

FOLDS = 5
_MOST_CONDITION_FOLDS = 10
_MOST_GENERA_LEFT_OUT = 12
_CURVE_SHARES = (0.25, 0.5)


def training_set(sample: Sample[Array], labels: Sequence[str], specimens: Ints) -> TrainingSet:
    index = {label: row for row, label in enumerate(labels)}
    classes = np.array([index[photo.label] for photo in sample.photos])
    look_alikes = look_alike_clusters(np.stack([each.colours for each in sample.surveys]), classes, specimens)
    return TrainingSet(sample.values, list(labels), classes, specimens, look_alikes)


def specimen_splits(data: TrainingSet, seed: int) -> list[Split]:
    return splits_of(assign_folds(data.classes, data.specimens, FOLDS, seed), data.classes, data.specimens)


def condition_splits(data: TrainingSet, conditions: Ints | None, seed: int) -> list[Split]:
    """Hold out the conditions that the user named, or else clusters of look-alikes."""
    if conditions is None:
        folds = assign_folds(data.classes, data.look_alikes, FOLDS, seed)
    else:
        folds = assign_folds(np.zeros_like(conditions), conditions, _MOST_CONDITION_FOLDS, seed)
    return splits_of(folds, data.classes, data.specimens)


@dataclass(frozen=True)
class Learnt:
    fitted: Fitted
    taxonomy: Taxonomy
    splits: Sequence[Split]
    familiar: Trial
    new: Trial
    scale: float
    rules: Rules

    def answers(self, held: HeldOut) -> list[Answer]:
        return answers_of(held, self.scale, self.rules, self.taxonomy)

    def unknown_hazards(self) -> dict[str, Tally]:
        """For each hazardous genus, or class without one: its photos that pass unwarned when it is left out.

        A method that cannot refit has that genus's outputs struck out instead.
        """
        fitted, data, taxonomy = self.fitted, self.fitted.data, self.taxonomy
        names = np.array([info.genus or info.label for info in taxonomy.classes])
        photos: dict[str, int] = defaultdict(int)
        for name in names[data.classes[taxonomy.hazardous[data.classes]]]:
            photos[str(name)] += 1

        def misses(name: str) -> Tally:
            left_out = names == name
            rest = fitted.rows[~left_out[data.classes[fitted.rows]]]
            held = np.flatnonzero((left_out & taxonomy.hazardous)[data.classes])
            if fitted.method.refits:
                outputs = fitted.refitted(Split(rest, held))
            elif len(held := np.intersect1d(held, np.r_[self.familiar.rows, self.new.rows])):
                outputs = fitted.with_distances(
                    np.where(left_out, ABSENT, fitted.outputs.logits[held]), Split(rest, held)
                )
            else:
                return tally([])
            return tally([not answer.hazard for answer in self.answers(outputs)])

        largest = sorted(photos, key=lambda name: -photos[name])[:_MOST_GENERA_LEFT_OUT]
        tried = [name for name in largest if (names != name).sum() > 1]
        return dict(zip(tried, self.fitted.side_by_side(misses, tried), strict=True))

    def learning_curve(self, seed: int) -> list[tuple[int, float]]:
        data = self.fitted.data
        if not self.fitted.method.refits:
            return []

        def point(share: float) -> tuple[int, float]:
            sizes, right = [], []
            for split in self.splits:
                kept = share_of_each_class(data.classes[split.fit], data.specimens[split.fit], share, seed)
                held = self.fitted.refitted(Split(split.fit[kept], split.held))
                sizes.append(len(kept))
                right.append(held.right)
            return round(np.mean(sizes)), float(np.concatenate(right).mean())

        whole = round(np.mean([len(split.fit) for split in self.splits]))
        points = dict(self.fitted.side_by_side(point, _CURVE_SHARES))
        return sorted((points | {whole: float(self.familiar.for_thresholds.right.mean())}).items())


def learn(
    method: Method,
    data: TrainingSet,
    taxonomy: Taxonomy,
    conditions: Ints | None,
    seed: int,
    progress: Progress,
    budget: Budget = UNLIMITED,
) -> Learnt:
    if method.refits:
        splits, new_splits = specimen_splits(data, seed), condition_splits(data, conditions, seed)
        if not splits or not new_splits:
            raise FieldkeyError(
                "Nothing is left to measure the key on once each specimen, and every copy of a photo, is kept on "
                "one side of a split. Add photos of more specimens."
            )
        everything = np.arange(len(data.classes))
        fitted = Fitted(method, data, everything, everything, budget)
        familiar = fitted.cross_validate(splits, "Holding out specimens", progress)
        new = fitted.cross_validate(new_splits, "Holding out conditions", progress)
    else:
        split, new_split = single_split(data, conditions, seed)
        fitted = Fitted(method, data, split.fit, np.r_[split.held, new_split.held], budget)
        splits, familiar, new = [split], fitted.trial_of(split.held), fitted.trial_of(new_split.held)
    scale, rules = fit_rules(familiar.for_thresholds, new.for_thresholds, taxonomy.hazardous)
    return Learnt(fitted, taxonomy, splits, familiar, new, scale, rules)

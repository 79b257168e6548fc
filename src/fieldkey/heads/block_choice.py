"""Choose which of a backbone's blocks to read, and the ridge, by cross-validation within training rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fieldkey.arrays import Floats, Ints
from fieldkey.backbones.dinov2 import BLOCKS, Tap
from fieldkey.backbones.efforts import Effort, Option, Source
from fieldkey.dataset.splits import assign_folds, share_of_each_class, splits_of
from fieldkey.decision.calibration import ABSENT, fit_scale, softmax
from fieldkey.heads.discriminant import dual_solutions, standardise
from fieldkey.training.interface import TrainingSet

RIDGES = (0.15, 0.6, 2.4)
_FOLDS = 3
_FEWEST_PHOTOS = 40
_PHOTOS_A_CLASS = 6
_MOST_PHOTOS = 3000


@dataclass(frozen=True)
class Choice:
    option: Option
    ridge: float

    @property
    def depth(self) -> int:
        return max(source.tap.block for source in self.option)


def choose(
    data: TrainingSet,
    rows: Ints,
    features_of: Callable[[Ints, Sequence[Source]], Floats],
    effort: Effort,
    seed: int,
) -> Choice:
    """The best option, or a shallower one that is shown to lose at most the effort's tolerance in Brier score.

    Look-alikes are held out together, since random folds are too easy to tell the options apart.
    With too few photos to compare anything, the first option stands.
    """
    rows, options = _sample(data, rows, effort.sample, seed), effort.options
    classes = data.classes[rows]
    splits = splits_of(assign_folds(classes, data.look_alikes[rows], _FOLDS, seed), classes, data.specimens[rows])
    scored = np.array([row for split in splits for row in split.held], int)
    if len(scored) < _FEWEST_PHOTOS:
        return Choice(options[0], RIDGES[1])
    if 1 / len(scored) > effort.tolerance:  # too few to allow a cut, though early blocks may still be the best
        options = [_at_full_depth(option) for option in options]
    grams = {}
    for source in {source for option in options for source in option}:
        features = features_of(rows, [source])
        standardise(features)
        grams[source] = features @ features.T

    losses: dict[Choice, Floats] = {}
    for option in options:
        gram = sum((grams[source] for source in option[1:]), grams[option[0]])
        logits = np.full((len(RIDGES), len(rows), len(data.labels)), ABSENT, np.float32)
        for split in splits:
            present, fitted = np.unique(classes[split.fit], return_inverse=True)
            to_fitted = gram.take(split.fit, axis=1)
            for index, (weights, bias) in enumerate(dual_solutions(to_fitted[split.fit], fitted, RIDGES)):
                logits[index][np.ix_(split.held, present)] = to_fitted[split.held] @ weights + bias
        for ridge, held_out in zip(RIDGES, logits, strict=True):
            losses[Choice(option, ridge)] = _brier(held_out[scored], classes[scored])

    best = min(losses, key=lambda choice: losses[choice].mean())

    def is_good_enough(choice: Choice) -> bool:
        extra = losses[choice] - losses[best]
        return bool(extra.mean() + extra.std() / np.sqrt(len(extra)) + 1 / len(extra) <= effort.tolerance)

    # A shallow graph tells other subjects apart less well, so a small sample does not get to cut it.
    allowed = [c for c in losses if c.depth == max(o.depth for o in losses) or is_good_enough(c)]
    return min(allowed, key=lambda choice: (choice.depth, losses[choice].mean()))


def _at_full_depth(option: Option) -> Option:
    if any(source.tap.block == BLOCKS for source in option):
        return option
    return (*option, Source(option[0].looks, Tap(BLOCKS, "class")))


def _sample(data: TrainingSet, rows: Ints, size: int, seed: int) -> Ints:
    wanted = min(max(size, _PHOTOS_A_CLASS * len(data.labels)), _MOST_PHOTOS)
    if len(rows) <= wanted:
        return rows
    kept = rows[share_of_each_class(data.classes[rows], rows, wanted / len(rows), seed)]
    return kept[:_MOST_PHOTOS]


def _brier(logits: Floats, truth: Ints) -> Floats:
    errors = softmax(logits * fit_scale(logits, truth, steps=10))
    errors[np.arange(len(truth)), truth] -= 1
    return (errors**2).sum(axis=1)

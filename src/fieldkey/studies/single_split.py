"""The photos to hold out from a method that is too slow to fit more than once."""

import numpy as np

from fieldkey.arrays import Ints, rows_by_value
from fieldkey.dataset.splits import Split, holding_out, set_aside, splits_of
from fieldkey.errors import FieldkeyError
from fieldkey.training.interface import TrainingSet

_FAMILIAR_SHARE = 0.125
_NEW_SHARE = 0.08
_MOST_FAMILIAR = 3000
_SPECIMENS_LEFT = 3  # one each to fit on, to stop on and to score


def single_split(data: TrainingSet, conditions: Ints | None, seed: int) -> tuple[Split, Split]:
    """Held-out specimens and held-out conditions, with the same rows to fit on."""
    new = _look_alikes(data, seed) if conditions is None else _one_condition(data, conditions)
    share = min(_FAMILIAR_SHARE, _MOST_FAMILIAR / len(new.fit))
    familiar = set_aside(new.fit, data.classes, data.specimens, share, seed, leaving=2)
    if not len(new.held) or not len(familiar.held):
        raise FieldkeyError(
            "This method needs separate specimens to fit on, to stop on and to be scored on, and there are too "
            "few. Add more, five a class at the least, or use the default method."
        )
    return familiar, Split(familiar.fit, new.held)


def _look_alikes(data: TrainingSet, seed: int) -> Split:
    """Of each class that can spare one, the cluster that is nearest to the share wanted."""
    random, chosen = np.random.default_rng(seed), []
    for rows in rows_by_value(data.classes):
        clusters = [rows[part] for part in rows_by_value(data.look_alikes[rows])]
        specimens = len(set(data.specimens[rows]))
        spare = [part for part in clusters if specimens - len(set(data.specimens[part])) >= _SPECIMENS_LEFT]
        if spare:
            misfit = [abs(len(part) - _NEW_SHARE * len(rows)) + random.random() / 10 for part in spare]
            chosen.append(data.look_alikes[spare[np.argmin(misfit)][0]])
    everything = np.arange(len(data.classes))
    return holding_out(everything, np.isin(data.look_alikes, chosen), data.classes, data.specimens)


def _one_condition(data: TrainingSet, conditions: Ints) -> Split:
    splits = splits_of(conditions, data.classes, data.specimens)
    whole = [split for split in splits if set(data.classes[split.fit]) == set(data.classes)]
    if not whole:
        raise FieldkeyError(
            "This method is fitted once, and every value of the --hold-out column has a class that no other has. "
            "Leave out --hold-out, or use the default method."
        )
    return min(whole, key=lambda split: abs(len(split.held) - 2 * _NEW_SHARE * len(conditions)))

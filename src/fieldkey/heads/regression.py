"""A head that gives a number: ridge regression, on a scale where its errors are about even."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from fieldkey.arrays import Array, Floats
from fieldkey.dataset.splits import Split
from fieldkey.heads.head import solve_with_ridge, standardise

COVERAGE = 0.9
_RIDGES = (0.01, 0.04, 0.16, 0.64, 2.56, 10)  # for each standardised column; less than the first changes nothing


@dataclass(frozen=True)
class ValueChoice:
    """The vectors to read, by their place; the ridge; and whether the square root of the number is learnt."""

    vectors: tuple[int, ...]
    ridge: float
    is_rooted: bool

    def scaled(self, values: Floats) -> Floats:
        """Bring numbers to the scale on which they are learnt."""
        return np.sqrt(values.clip(0)) if self.is_rooted else values

    def unscaled(self, scores: Floats) -> Floats:
        """Bring scores back to the numbers' own scale."""
        return scores.clip(0) ** 2 if self.is_rooted else scores


@dataclass(frozen=True)
class ValueHead:
    """A fitted line. A photo's score is `(features - centre) @ weights + bias`, on the scale of `choice`."""

    choice: ValueChoice
    centre: Floats
    weights: Floats
    bias: float

    @classmethod
    def fit(cls, vectors: Array, values: Floats, choice: ValueChoice) -> "ValueHead":
        """Learn from vectors of shape [photos, vectors, width], and one number a photo."""
        features, scores = _columns(vectors, choice.vectors), choice.scaled(values)
        centre, scale = standardise(features)
        ridge, centred = choice.ridge * features.shape[1], (scores - scores.mean()).astype(np.float32)
        weights: Floats
        if len(features) <= features.shape[1]:
            weights = features.T @ solve_with_ridge(features @ features.T, ridge, centred)
        else:
            weights = solve_with_ridge(features.T @ features, ridge, features.T @ centred)
        return cls(choice, centre, weights / scale, float(scores.mean()))

    def scores(self, vectors: Array) -> Floats:
        """Return each photo's score."""
        return ((_columns(vectors, self.choice.vectors) - self.centre) @ self.weights).astype(float) + self.bias


def choose(
    vectors: Array, values: Floats, splits: Sequence[Split], options: Sequence[tuple[int, ...]], may_root: bool
) -> ValueChoice:
    """Choose what errs least on the held-out rows. Shares and sizes are often best learnt by their roots."""
    grams, errors = dict[int, Floats](), dict[ValueChoice, float]()
    for vector in {vector for option in options for vector in option}:
        standardise(features := _columns(vectors, (vector,)))
        grams[vector] = (features @ features.T).astype(float) / features.shape[1]
    for option, (fit, held) in product(options, splits):
        gram = np.mean([grams[vector] for vector in option], axis=0)
        gram = gram - gram[fit].mean(axis=0) - gram[:, fit].mean(axis=1, keepdims=True) + gram[np.ix_(fit, fit)].mean()
        strengths, axes = np.linalg.eigh(gram[np.ix_(fit, fit)])
        across = gram[np.ix_(held, fit)] @ axes
        for ridge, is_rooted in product(_RIDGES, (False, True) if may_root else (False,)):
            choice = ValueChoice(option, ridge, is_rooted)
            scores = choice.scaled(values[fit])
            said = across @ (axes.T @ (scores - scores.mean()) / (strengths + ridge)) + scores.mean()
            errors[choice] = errors.get(choice, 0) + np.abs(choice.unscaled(said) - values[held]).sum()
    return min(errors, key=errors.__getitem__, default=ValueChoice(options[0], _RIDGES[2], False))


def reach(misses: Floats, specimens: int) -> float:
    """Return the distance that `COVERAGE` of new photos' misses stay within, from held-out ones (conformal).

    Photos of one specimen miss alike, so the allowance for a small sample goes by the number of specimens.
    """
    rank = min(int(np.ceil(COVERAGE * (specimens + 1) * len(misses) / specimens)), len(misses))
    return float(np.sort(np.abs(misses))[rank - 1])


def _columns(vectors: Array, places: Sequence[int]) -> Floats:
    return vectors[:, list(places)].reshape(len(vectors), -1).astype(np.float32)

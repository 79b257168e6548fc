"""Is one method really better than another, on the same photos?"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import binomtest, norm

from fieldkey.arrays import Floats, Ints

_DRAWS = 20_000
_MOST_FOR_DRAWING = 200


def paired_p_value(differences: Floats, specimens: Ints) -> float:
    """A two-sided sign-flip test of each photo's difference in being right, flipping whole specimens.

    With one photo a specimen and one split, this is McNemar's exact test.
    """
    sums = np.bincount(specimens, differences)
    sums = sums[np.abs(sums) > 1e-9]
    if not len(sums):
        return 1.0
    if np.allclose(np.abs(sums), abs(sums[0])):
        return float(binomtest(int((sums > 0).sum()), len(sums)).pvalue)
    if len(sums) > _MOST_FOR_DRAWING:
        return float(2 * norm.sf(abs(sums.sum()) / np.linalg.norm(sums)))
    flipped = np.random.default_rng(0).choice([-1.0, 1.0], (_DRAWS, len(sums))) @ sums
    return float(((np.abs(flipped) >= abs(sums.sum()) - 1e-9).sum() + 1) / (_DRAWS + 1))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for their number, so that comparing many methods does not find differences by luck."""
    order, adjusted = np.argsort(p_values), np.zeros(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()

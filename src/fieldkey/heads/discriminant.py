"""Linear discriminant analysis with a ridge on the shared covariance, in closed form.

Classes weigh the same whatever their size, so five photos are not drowned by five hundred.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fieldkey.arrays import Floats, Ints, group_means

_ROWS_AT_ONCE = 4096


def solve_with_ridge(matrix: Floats, ridge: float, right: Floats) -> Floats:
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += ridge
    # The transpose of a symmetric matrix is itself, in the order that LAPACK wants.
    return cho_solve(cho_factor(shifted.T, overwrite_a=True, check_finite=False), right, check_finite=False)


def dual_solutions(gram: Floats, classes: Ints, ridges: Sequence[float]) -> Iterator[tuple[Floats, Floats]]:
    """For each ridge, the weights on the training rows and the bias. Classes run from 0, without gaps."""
    members = np.eye(classes.max() + 1, dtype=gram.dtype)[classes]
    averaging = members / members.sum(axis=0)
    to_means = gram @ averaging
    residuals_to_means = to_means - (averaging.T @ to_means)[classes]
    between_residuals = gram - to_means.T[classes]
    between_residuals -= residuals_to_means[:, classes]
    for ridge in ridges:
        solved = solve_with_ridge(between_residuals, ridge * len(gram), residuals_to_means)
        weights = (averaging - solved + (averaging.T @ solved)[classes]) / ridge
        yield weights, -(to_means * weights).sum(axis=0) / 2


def fit_discriminant(features: Floats, classes: Ints, ridge: float) -> tuple[Floats, Floats]:
    """Weights and bias, from whichever of the two equivalent systems is smaller."""
    count, width = features.shape
    if count <= width:
        weights, bias = next(dual_solutions(features @ features.T, classes, [ridge]))
        return features.T @ weights, bias
    means = group_means(features, classes)
    scatter = np.zeros((width, width), features.dtype)
    for start in range(0, count, _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        residuals = features[part] - means[classes[part]]
        scatter += residuals.T @ residuals
    weights = solve_with_ridge(scatter / count, ridge, means.T)
    return weights, -(means.T * weights).sum(axis=0) / 2


def standardise(features: Floats, floor: float = 0.01) -> tuple[Floats, Floats]:
    """Centre and scale the columns in place. Returns the centre and the scale, at least `floor` of the mean one."""
    centre = features.mean(axis=0, dtype=np.float64).astype(features.dtype)
    features -= centre
    spread = np.sqrt(np.einsum("ij,ij->j", features, features) / len(features))
    # A column that barely varies must not have its rounding noise blown up.
    scale = np.maximum(spread, max(floor * float(spread.mean()), 1e-4))
    features /= scale
    return centre, scale

"""The fourth stage: a linear classifier on arrays, with scikit-learn's conventions."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fieldkey.arrays import Array, Floats, Ints, group_means

RIDGE = 0.6
_WEAKEST_AXIS = 1e-5  # of the strongest; below that lies rounding
_ROWS_AT_ONCE = 4096


class Head(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Linear discriminant analysis with a ridge on the shared covariance, in closed form (Friedman 1989).

    Classes weigh the same whatever their size, so five photos are not drowned by five hundred.

    Args:
        ridge: What is added to each variance, once the columns are standardised.
        copy: False lets `fit` overwrite a float32 `X`, which saves memory.

    Attributes:
        classes_: The labels, in the order of the logits.
        centre_, weights_, bias_: The logits are `(X - centre_) @ weights_ + bias_`. They are not yet calibrated.
        axes_, means_: `(X - centre_) @ axes_` is a photo's place in the whitened space that parts the classes, and
            `means_` has each class's. They lie at 1 from their own middle, on average.

    Example:
        >>> from sklearn.model_selection import cross_val_score
        >>> features = fieldkey.load_backbone(size=154).embed(fieldkey.Dataset.read(photos))
        >>> scores = cross_val_score(fieldkey.Head(), features.values, features.labels, cv=features.dataset.splits())
        >>> bool(scores.mean() > 0.7)
        True
    """

    def __init__(self, ridge: float = RIDGE, *, copy: bool = True) -> None:
        self.ridge, self.copy = ridge, copy

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from features of shape [photos, columns], and one label a photo."""
        features, labels = validate_data(self, X, y, dtype=np.float32, copy=self.copy)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        self.centre_, scale = standardise(features)
        weights, bias = fit_discriminant(features, classes, self.ridge)
        # Raw logits shrink as photos are added. On one scale, the folds' thresholds suit the final model.
        spread = float((features @ weights + bias).std(axis=1).mean()) + 1e-6
        self.weights_, self.bias_ = weights / spread / scale[:, None], bias / spread
        axes, self.means_ = _discriminant_space(group_means(features, classes), weights)
        self.axes_ = axes / scale[:, None]
        return self

    def logits(self, X: ArrayLike) -> Floats:
        """Score every class, as [photos, classes]."""
        check_is_fitted(self)
        return (validate_data(self, X, dtype=np.float32, reset=False) - self.centre_) @ self.weights_ + self.bias_

    def distances(self, X: ArrayLike) -> Floats:
        """Measure how atypical each row is of each class, as [photos, classes].

        This is the distance to the class's mean within the space that parts the classes. A species that the head
        never saw may well have one likeliest class, but it seldom lands where that class's own photos do.
        """
        check_is_fitted(self)
        return cdist((validate_data(self, X, dtype=np.float32, reset=False) - self.centre_) @ self.axes_, self.means_)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the logits; for two classes, as scikit-learn expects, the second less the first."""
        logits = self.logits(X)
        return logits[:, 1] - logits[:, 0] if len(self.classes_) == 2 else logits

    def predict(self, X: ArrayLike) -> Array:
        """Return the likeliest label of each row."""
        best = self.logits(X).argmax(axis=1)
        return self.classes_[best]


def _discriminant_space(means: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return axes along which each class spreads alike, and the classes' means on them."""
    middle, contrasts = means.mean(axis=0), weights - weights.mean(axis=1, keepdims=True)
    strengths, turns = np.linalg.eigh(((means - middle) @ contrasts).astype(np.float64))
    kept = strengths > _WEAKEST_AXIS * max(strengths[-1], 0)
    axes = contrasts @ (turns[:, kept] / np.sqrt(strengths[kept])) if kept.any() else contrasts[:, :1]
    axes = axes / (np.linalg.norm((means - middle) @ axes, axis=1).mean() + 1e-12)
    return axes.astype(np.float32), (means @ axes).astype(np.float32)


def solve_with_ridge(matrix: Floats, ridge: float, right: Floats) -> Floats:
    """Solve `(matrix + ridge I) x = right`, for a symmetric matrix with no negative eigenvalue."""
    shifted = matrix.copy()
    shifted.flat[:: len(matrix) + 1] += ridge
    # The transpose of a symmetric matrix is itself, in the order that LAPACK wants.
    return cho_solve(cho_factor(shifted.T, overwrite_a=True, check_finite=False), right, check_finite=False)


def dual_solutions(gram: Floats, classes: Ints, ridges: Sequence[float]) -> Iterator[tuple[Floats, Floats]]:
    """Yield, for each ridge, the weights on the training rows and the bias. Classes run from 0, with no gap."""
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
    """Return the weights and the bias, from whichever of the two equivalent systems is smaller."""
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

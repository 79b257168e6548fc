"""Classifiers of coordinates, fitted by scikit-learn and written into a graph. Classes run from 0, without gaps."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from fieldkey.arrays import Floats, Ints
from fieldkey.runtime.graph import Graph, int64s

AddLogits = Callable[[Graph, str], str]  # from the name of coordinates [1, n] to that of logits [1, classes]

POLYNOMIAL_DEGREE = 5
_MOST_SVM_STEPS = 20_000  # a linear kernel on overlapping classes would otherwise run for minutes
_MOST_LOGISTIC_STEPS = 200
_VOTE_FOR_NONE = 0.1


def ignore_slow_convergence() -> None:
    """The limits on steps are meant to be reached. A filter for one block would not be safe across threads."""
    warnings.filterwarnings("ignore", category=ConvergenceWarning)


def gamma_for(points: Floats) -> float:
    """scikit-learn's `scale`."""
    return 1 / max(points.shape[1] * float(points.var()), 1e-12)


def kernel_of(kind: str, dots: Floats, own: Floats, others: Floats, gamma: float) -> Floats:
    """From dot products, and the squared lengths of their rows and columns."""
    if kind == "rbf":
        return np.exp(-gamma * np.maximum(own[:, None] + others - 2 * dots, 0))
    if kind == "poly":
        return (gamma * dots) ** POLYNOMIAL_DEGREE
    return np.tanh(gamma * dots) if kind == "sigmoid" else dots


def fit_svc(kernel: Floats, classes: Ints, penalty: float = 1) -> SVC:
    return SVC(kernel="precomputed", C=penalty, max_iter=_MOST_SVM_STEPS).fit(kernel, classes)


def fit_logistic(points: Floats, classes: Ints, tolerance: float = 1e-4) -> LogisticRegression:
    return LogisticRegression(tol=tolerance, max_iter=_MOST_LOGISTIC_STEPS).fit(points, classes)


def _squared_distances(graph: Graph, point: str, points: Floats) -> str:
    to_points = graph.linear(point, -2 * points.T, np.einsum("ij,ij->i", points, points))
    return graph.op("Add", to_points, graph.op("ReduceSumSquare", point, int64s(1)))


def svm(points: Floats, classes: Ints, kind: str, penalty: float = 1) -> AddLogits:
    """One class against the rest, whose margins serve as logits."""
    gamma, lengths = gamma_for(points), np.einsum("ij,ij->i", points, points)
    kernel = kernel_of(kind, (points @ points.T).astype(float), lengths, lengths, gamma)
    weights, bias = np.zeros((len(points), classes.max() + 1)), np.zeros(classes.max() + 1)
    for index in range(len(bias)):
        machine = fit_svc(kernel, classes == index, penalty)
        weights[machine.support_, index], bias[index] = machine.dual_coef_[0], machine.intercept_[0]
    support, weights = points[weights.any(axis=1)], weights[weights.any(axis=1)]

    def add(graph: Graph, point: str) -> str:
        if kind == "linear":
            return graph.linear(point, support.T @ weights, bias)
        if kind == "rbf":
            values = graph.op("Exp", graph.op("Mul", _squared_distances(graph, point, support), np.array(-gamma)))
        else:
            dots = graph.op("MatMul", point, gamma * support.T)
            degree = np.array(float(POLYNOMIAL_DEGREE))
            values = graph.op("Pow", dots, degree) if kind == "poly" else graph.op("Tanh", dots)
        return graph.linear(values, weights, bias)

    return add


def nearest_neighbours(points: Floats, classes: Ints, count: int) -> AddLogits:
    """The logarithm of the votes. Nearer neighbours weigh a hair more, which breaks ties."""
    count = min(count, len(points))

    def add(graph: Graph, point: str) -> str:
        _, nearest = graph.multi("TopK", 2, _squared_distances(graph, point, points), int64s(count), largest=0)
        votes = graph.op("Gather", np.eye(classes.max() + 1)[classes], graph.reshape(nearest, count))
        weighed = graph.op("MatMul", 1 + np.linspace(0.5, 0, count)[None] / count, votes)
        return graph.op("Log", graph.op("Add", weighed, np.array(_VOTE_FOR_NONE)))

    return add


def logistic(points: Floats, classes: Ints) -> AddLogits:
    model = fit_logistic(points, classes)
    weights, bias = model.coef_.T, model.intercept_
    if len(bias) == 1:
        weights, bias = weights * [-0.5, 0.5], bias * [-0.5, 0.5]
    return lambda graph, point: graph.linear(point, weights, bias)

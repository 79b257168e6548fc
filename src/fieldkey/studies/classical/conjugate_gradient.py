"""A network of one hidden layer, trained by scaled conjugate gradient (Møller 1993)."""

from collections.abc import Callable

import numpy as np

from fieldkey.arrays import Floats, Ints
from fieldkey.decision.calibration import softmax
from fieldkey.runtime.graph import Graph
from fieldkey.studies.classical.classifiers import AddLogits

HIDDEN = 48
_STEPS = 150
_DECAY = 1.0  # of the squared weights, against the summed cross-entropy
_PROBE_STEP = 1e-4

Objective = Callable[[Floats], tuple[float, Floats]]  # the value and the gradient


def scaled_conjugate_gradient(objective: Objective, start: Floats, steps: int) -> Floats:
    """Needs no line search: the curvature along each direction sets the step, damped while it misleads."""
    point, damping = start, 1e-6
    value, gradient = objective(point)
    direction = -gradient
    for step in range(1, steps + 1):
        length, slope = float(direction @ direction), float(-direction @ gradient)
        if length < 1e-24 or slope == 0:
            break
        probe = _PROBE_STEP / np.sqrt(length)
        bare = float(direction @ (objective(point + probe * direction)[1] - gradient) / probe)
        if bare + damping * length <= 0:
            damping = -2 * bare / length
        curvature = bare + damping * length
        moved = point + slope / curvature * direction
        new_value, new_gradient = objective(moved)
        agreement = 2 * curvature * (value - new_value) / slope**2
        if agreement >= 0:
            carried = 0 if step % len(point) == 0 else new_gradient @ (new_gradient - gradient) / slope
            point, value, gradient, direction = moved, new_value, new_gradient, carried * direction - new_gradient
        if agreement >= 0.75:
            damping = max(damping / 4, 1e-15)
        elif agreement < 0.25:
            damping += curvature * (1 - agreement) / length
    return point


def network(points: Floats, classes: Ints, seed: int) -> AddLogits:
    inputs, wanted = points.astype(float), np.eye(classes.max() + 1)[classes]
    shapes = ((points.shape[1], HIDDEN), (1, HIDDEN), (HIDDEN, wanted.shape[1]), (1, wanted.shape[1]))
    ends = np.cumsum([rows * columns for rows, columns in shapes])

    def layers(weights: Floats) -> list[Floats]:
        return [part.reshape(shape) for part, shape in zip(np.split(weights, ends[:-1]), shapes, strict=True)]

    def loss(weights: Floats) -> tuple[float, Floats]:
        first, first_bias, second, second_bias = layers(weights)
        hidden = np.tanh(inputs @ first + first_bias)
        said = softmax(hidden @ second + second_bias)
        errors = said - wanted
        back = errors @ second.T * (1 - hidden**2)
        parts = (inputs.T @ back, back.sum(axis=0), hidden.T @ errors, errors.sum(axis=0))
        value = -np.log((said * wanted).sum(axis=1) + 1e-300).sum() + _DECAY / 2 * weights @ weights
        return float(value), np.concatenate([part.ravel() for part in parts]) + _DECAY * weights

    start = np.random.default_rng(seed).normal(0, 0.05, ends[-1])
    first, first_bias, second, second_bias = layers(scaled_conjugate_gradient(loss, start, _STEPS))

    def add(graph: Graph, point: str) -> str:
        return graph.linear(graph.op("Tanh", graph.linear(point, first, first_bias)), second, second_bias)

    return add

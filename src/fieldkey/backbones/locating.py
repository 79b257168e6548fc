"""Find a small subject in a photo, inside a graph, so that a later look can be taken at it."""

import numpy as np

from fieldkey.runtime.graph import Graph, Operand, int64s

_BLUR = 0.7  # patches
_NEAR_THE_PEAK = 0.3  # of the range of likeness
_REACH = 0.2  # of the photo: a like patch further from the peak is another thing
_DEVIATIONS = 1.75  # an even square ends this many standard deviations from its middle


def add_subject_box(graph: Graph, patches: str, side: int, prototypes: Operand) -> str:
    """Add a box round the patches that are most like any of `prototypes`, which are columns of length 1.

    The box is [1, 4]: left, top, right and bottom, as shares of the picture. Attention alone would not do, since in
    a wide scene it rests on whatever is largest.
    """
    op = graph.op
    places = (np.arange(side) + 0.5) / side
    xy = np.stack(np.meshgrid(places, places), axis=-1).reshape(-1, 2)
    kernel = np.exp(-(((xy[:, None] - xy) * side) ** 2).sum(axis=2) / (2 * _BLUR**2))
    units = op("LpNormalization", patches, axis=1, p=2)
    nearest = op("ReduceMax", op("MatMul", units, prototypes), int64s(1))
    likeness = op("MatMul", kernel / kernel.sum(axis=1, keepdims=True), nearest)  # [patches, 1]

    highest, lowest = op("ReduceMax", likeness), op("ReduceMin", likeness)
    floor = op("Sub", highest, op("Mul", op("Sub", highest, lowest), np.array(_NEAR_THE_PEAK)))
    height = op("Relu", op("Sub", likeness, floor))
    peak = op("Gather", xy, op("ArgMax", likeness, axis=0, keepdims=0))
    apart = op("ReduceSumSquare", op("Sub", xy, peak), int64s(1))
    near = op("Exp", op("Mul", apart, np.array(-0.5 / _REACH**2)))
    weights = op("Add", op("Mul", op("Mul", height, height), near), np.array(1e-12))  # a blank photo is all subject
    shares = op("Transpose", op("LpNormalization", weights, axis=0, p=1))

    middle = op("MatMul", shares, xy)
    offsets = op("Sub", xy, middle)
    deviation = op("Sqrt", op("MatMul", shares, op("Mul", offsets, offsets)))
    half = op("Add", op("Mul", deviation, np.array(_DEVIATIONS)), np.array(1 / side))
    return op(
        "Clip", op("Concat", op("Sub", middle, half), op("Add", middle, half), axis=1), np.array(0.0), np.array(1.0)
    )

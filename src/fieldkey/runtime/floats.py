"""Undo a graph's 8-bit arithmetic, for hardware that is quicker in floats."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fieldkey.runtime.graph import BROUGHT


def in_floats(nodes: Iterable[onnx.NodeProto], constants: dict[str, onnx.TensorProto]) -> list[onnx.NodeProto]:
    """Rewrite nodes so that activations are not rounded to 8 bits, and update their weights in `constants`."""
    rewritten = []
    for node in nodes:
        if node.name.startswith(BROUGHT):
            rewritten.append(node)
        elif node.op_type == "DynamicQuantizeLinear":
            values, scale, _ = node.output
            rewritten.append(helper.make_node("Identity", node.input, [values]))
            constants[scale] = numpy_helper.from_array(np.array(1, np.float32), scale)
        elif node.op_type == "MatMulInteger":
            values, weights, _ = node.input
            floats = numpy_helper.to_array(constants[weights]).astype(np.float32)
            constants[weights] = numpy_helper.from_array(floats, weights)
            rewritten.append(helper.make_node("MatMul", [values, weights], node.output))
        else:
            rewritten.append(node)
    return rewritten

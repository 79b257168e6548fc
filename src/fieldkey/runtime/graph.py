"""Write ONNX graphs as plain expressions."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fieldkey.arrays import Array

OPSET = 20
BROUGHT = "brought/"  # starts every name in a network that a user brought, which no runtime may rewrite

_IR_VERSION = 9

Operand = str | Array
Shape = Sequence[int | str]


class Graph:
    """Collects nodes. A string operand names a tensor, and an array becomes a constant.

    A node is named after its first output, since ONNX Runtime 1.21 cannot optimise nodes that have no names.
    """

    def __init__(self, input_name: str, dtype: type[np.generic], shape: Shape) -> None:
        self._input = helper.make_tensor_value_info(input_name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        self._optional: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._stored: dict[object, str] = {}
        self._names = 0

    def adopt(self, model: onnx.ModelProto) -> None:
        """Add the nodes of a model that has this graph's input and opset. Its tensors keep their names."""
        self._nodes += model.graph.node
        self._constants += model.graph.initializer

    def named_constant(self, name: str, value: Array) -> str:
        """Add a constant that a reader of the graph can find, and change."""
        if all(constant.name != name for constant in self._constants):
            self._constants.append(numpy_helper.from_array(value, name))
        return name

    def optional_input(self, name: str, default: Array) -> str:
        """Add an input that a caller may leave out."""
        self._constants.append(numpy_helper.from_array(default.astype(np.float32), name))
        self._optional.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, default.shape))
        return name

    def _new_name(self) -> str:
        self._names += 1
        return f"t{self._names}"

    def constant(self, value: Array) -> str:
        """Add a constant. Equal values are stored once, so two passes of one network share its weights."""
        stored = value.astype(np.float32) if value.dtype.kind == "f" else value
        content = (stored.dtype.str, stored.shape, hashlib.sha256(stored.tobytes()).digest())
        if content not in self._stored:
            self._stored[content] = self._new_name()
            self._constants.append(numpy_helper.from_array(stored, self._stored[content]))
        return self._stored[content]

    def multi(self, kind: str, outputs: int, *inputs: Operand, **attributes: Any) -> list[str]:
        """Add a node with several outputs."""
        names = [self._new_name() for _ in range(outputs)]
        operands = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self._nodes.append(helper.make_node(kind, operands, names, names[0], **attributes))
        return names

    def op(self, kind: str, *inputs: Operand, **attributes: Any) -> str:
        """Add a node, and return the name of its output."""
        return self.multi(kind, 1, *inputs, **attributes)[0]

    def name(self, tensor: str, name: str) -> str:
        """Give a tensor a name that can be asked for."""
        self._nodes.append(helper.make_node("Identity", [tensor], [name], name))
        return name

    def to_float(self, tensor: Operand) -> str:
        """Add a cast to float32."""
        return self.op("Cast", tensor, to=onnx.TensorProto.FLOAT)

    def reshape(self, tensor: str, *shape: int) -> str:
        """Add a change of shape."""
        return self.op("Reshape", tensor, int64s(*shape))

    def linear(self, tensor: str, weights: Array, bias: Array) -> str:
        """Add `tensor @ weights + bias`."""
        return self.op("Add", self.op("MatMul", tensor, weights), bias)

    def model(self, outputs: Mapping[str, Shape]) -> onnx.ModelProto:
        """Return the graph so far, with these float tensors as its outputs."""
        values = [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s) for n, s in outputs.items()]
        graph = helper.make_graph(self._nodes, "fieldkey", [self._input, *self._optional], values, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=_IR_VERSION)


def int64s(*values: int) -> Array:
    """Make the kind of array in which ONNX takes shapes, axes and indices."""
    return np.array(values, np.int64)

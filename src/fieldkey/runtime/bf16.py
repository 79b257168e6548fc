"""Accelerate a graph's backbone with OpenVINO in bf16. What follows the backbone stays in float32."""

import threading
from collections.abc import Sequence

import numpy as np
import onnx
from onnx import helper

from fieldkey.arrays import Array
from fieldkey.parallel import core_count
from fieldkey.runtime.floats import in_floats
from fieldkey.runtime.graph import BROUGHT
from fieldkey.runtime.runners import FEATURES, OnnxRunner, cpu_has_bf16, import_openvino


class Bf16Runner:
    """Runs a backbone in OpenVINO, and the rest of its graph in ONNX Runtime."""

    name = "openvino"

    def __init__(self, backbone: onnx.ModelProto, rest: onnx.ModelProto | None) -> None:
        core = import_openvino().Core()
        cores = core_count()
        self.version = f"{import_openvino().__version__}, bf16: {cpu_has_bf16()}"
        # OpenVINO picks bf16 by itself where the CPU has it, and float32 elsewhere.
        self._compiled = core.compile_model(
            core.read_model(backbone.SerializeToString()),
            "CPU",
            {"NUM_STREAMS": cores, "INFERENCE_NUM_THREADS": cores},
        )
        self._rest = OnnxRunner(rest.SerializeToString()) if rest else None
        self._passed = [output.name for output in backbone.graph.output]
        self._thread = threading.local()
        # OpenVINO's bindings deadlock when two threads make their first call at once.
        port = self._compiled.input()
        self(np.zeros(port.shape, port.element_type.to_dtype()))

    def __call__(self, value: Array, /, **optional: Array) -> dict[str, Array]:
        if not hasattr(self._thread, "request"):
            self._thread.request = self._compiled.create_infer_request()
        request = self._thread.request
        request.start_async([value])  # a blocking call would not spread over the streams
        request.wait()
        passed = {name: request.get_output_tensor(index).data for index, name in enumerate(self._passed)}
        features = passed.pop(FEATURES).copy()
        return self._rest(features, **passed, **optional) if self._rest else {FEATURES: features}


def accelerate(stored: bytes) -> Bf16Runner | None:
    """Open a graph, or return None unless it has one of our backbones, whose error in bf16 is known."""
    model = onnx.load_from_string(stored)
    nodes = list(model.graph.node)
    end = next((index + 1 for index, node in enumerate(nodes) if FEATURES in node.output), None)
    if end is None or nodes[0].name.startswith(BROUGHT):
        return None
    constants = {constant.name: constant for constant in model.graph.initializer}
    read_later = {name for node in nodes[end:] for name in node.input}
    names = dict.fromkeys([FEATURES, *(name for node in nodes[:end] for name in node.output if name in read_later)])
    passed = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in names]
    pixels, *optional = model.graph.input

    def part(
        steps: Sequence[onnx.NodeProto],
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[onnx.ValueInfoProto],
    ) -> onnx.ModelProto:
        used = {name: constants[name] for node in steps for name in node.input if name in constants}
        graph = helper.make_graph(steps, "part", inputs, outputs, list(used.values()))
        return helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)

    rest = part(nodes[end:], [*passed, *optional], model.graph.output) if nodes[end:] else None
    return Bf16Runner(part(in_floats(nodes[:end], constants), [pixels], passed), rest)

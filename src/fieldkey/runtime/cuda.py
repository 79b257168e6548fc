"""Run a graph on an NVIDIA GPU, where `onnxruntime-gpu` stands in for `onnxruntime`."""

import sys
from contextlib import redirect_stdout

import numpy as np
import onnx

from fieldkey.runtime.floats import in_floats
from fieldkey.runtime.graph import Graph
from fieldkey.runtime.runners import CUDA_PROVIDER, OnnxRunner, import_onnxruntime


class CudaRunner(OnnxRunner):
    """Runs a graph on the GPU, in floats."""

    name = "cuda"

    def __init__(self, stored: bytes) -> None:
        model = onnx.load_from_string(stored)
        constants = {constant.name: constant for constant in model.graph.initializer}
        nodes = in_floats(model.graph.node, constants)
        graph = onnx.helper.make_graph(nodes, "floats", model.graph.input, model.graph.output, [*constants.values()])
        floats = onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
        super().__init__(floats.SerializeToString(), [(CUDA_PROVIDER, {"use_tf32": "0"})])


def gpu_works() -> bool:
    """Try the GPU. The package offers its provider even with no GPU, or without CUDA's libraries."""
    runtime = import_onnxruntime()
    runtime.set_default_logger_severity(4)
    with redirect_stdout(sys.stderr):  # it prints what it misses, which would break JSON and CSV
        runtime.preload_dlls()
    graph = Graph("x", np.float32, [1, 1])
    model = graph.model({graph.op("MatMul", "x", np.ones((1, 1))): [1, 1]}).SerializeToString()
    try:
        session = runtime.InferenceSession(model, providers=[CUDA_PROVIDER], enable_fallback=False)
        session.run(None, {"x": np.ones((1, 1), np.float32)})
    except Exception:  # the runtime has many kinds
        return False
    return CUDA_PROVIDER in session.get_providers()

"""Start the runtimes, and run a graph as it is stored.

Each call runs one photo on one thread. Callers keep all cores busy with several photos, which is
quicker than batches, and keeps a photo's answer independent of its neighbours.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from types import ModuleType
from typing import Protocol

from fieldkey.arrays import Array
from fieldkey.errors import FieldkeyError

RUNTIME_VARIABLE = "FIELDKEY_RUNTIME"
CUDA_PROVIDER = "CUDAExecutionProvider"
FEATURES = "features"  # a graph with a tensor of this name can be accelerated up to it


class Runner(Protocol):
    """Turns one input, and any optional ones, into the outputs by name. Several threads may call it."""

    name: str
    version: str

    def __call__(self, value: Array, /, **optional: Array) -> dict[str, Array]: ...


@contextmanager
def opening(name: str, version: str) -> Iterator[None]:
    """Blame the runtime where it fails to open a graph. A key's checksum has shown by then that its graph is whole."""
    try:
        yield
    except (FieldkeyError, MemoryError):
        raise
    except Exception as error:  # each runtime has its own kinds
        cause = " ".join(str(error).split())
        fix = (
            "Run: pip install --upgrade onnxruntime"
            if name == "onnxruntime"
            else f"Set {RUNTIME_VARIABLE}=onnxruntime."
        )
        raise FieldkeyError(f"The runtime {name} {version} cannot open this model ({cause}). {fix}") from error


class OnnxRunner:
    """Runs a graph in ONNX Runtime, exactly as it is stored."""

    name = "onnxruntime"

    def __init__(self, model: bytes, providers: Sequence[object] = ()) -> None:
        onnxruntime = import_onnxruntime()
        self.version = onnxruntime.__version__
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # failures are raised, so they need no printing
        with opening(self.name, self.version):
            # Its own fallback would print into standard output, and go on under another runtime's name.
            self._session = onnxruntime.InferenceSession(
                model, options, [*providers, "CPUExecutionProvider"], enable_fallback=False
            )
        self._input = self._session.get_inputs()[0].name
        self._outputs = [output.name for output in self._session.get_outputs()]

    def __call__(self, value: Array, /, **optional: Array) -> dict[str, Array]:
        return dict(zip(self._outputs, self._session.run(None, {self._input: value, **optional}), strict=True))


@cache
def import_onnxruntime() -> ModuleType:
    """Import ONNX Runtime with its telemetry off."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    try:
        import onnxruntime
    except ImportError as error:
        raise FieldkeyError(
            f"The runtime onnxruntime cannot be started ({error}). On Windows, install the latest Microsoft Visual C++ "
            "Redistributable, which it needs. Otherwise run: pip install --force-reinstall onnxruntime"
        ) from error
    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def import_openvino() -> ModuleType:
    """Import OpenVINO without its telemetry, which starts on import unless that package seems to be missing."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


@cache
def cpu_has_bf16() -> bool:
    """Say whether OpenVINO can compute in bf16 on this CPU."""
    if find_spec("openvino") is None:
        return False
    return "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")

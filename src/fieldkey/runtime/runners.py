"""Run a graph on the machine at hand: on a GPU or on AMX where it has those, else as it is stored.

Each call runs one photo on one thread. Callers keep all cores busy with several photos, which is
quicker than batches, and keeps a photo's answer independent of its neighbours.
"""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Protocol

from fieldkey.arrays import Array
from fieldkey.errors import FieldkeyError

RUNTIME_VARIABLE = "FIELDKEY_RUNTIME"
RUNTIMES = ("onnxruntime", "openvino", "cuda")
CUDA_PROVIDER = "CUDAExecutionProvider"
FEATURES = "features"  # a graph with a tensor of this name can be accelerated up to it

_CPU_INFO = Path("/proc/cpuinfo")  # CPUs with AMX are servers, which run Linux


class Runner(Protocol):
    """From one input, and any optional ones, to the outputs by name. Safe to call from several threads."""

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
    """ONNX Runtime, which runs every graph exactly as it is stored."""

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
    """OpenVINO starts its telemetry on import, unless that package seems to be missing."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


@cache
def cpu_has_bf16() -> bool:
    if find_spec("openvino") is None:
        return False
    return "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def cpu_has_amx() -> bool:
    """Only on these matrix units does bf16 beat the stored 8-bit graph. Its plain instructions are slower."""
    return _CPU_INFO.is_file() and b"amx_bf16" in _CPU_INFO.read_bytes() and cpu_has_bf16()


@cache
def has_gpu() -> bool:
    if CUDA_PROVIDER not in import_onnxruntime().get_available_providers():
        return False
    from fieldkey.runtime.cuda import gpu_works

    return gpu_works()


def choose_runtime(asked: str | None = None) -> str:
    asked = asked or os.environ.get(RUNTIME_VARIABLE, "").lower()
    if not asked:
        return "cuda" if has_gpu() else "openvino" if cpu_has_amx() else "onnxruntime"
    if asked not in RUNTIMES:
        raise FieldkeyError(f"{RUNTIME_VARIABLE} is {asked!r}. Unset it, or use one of: {', '.join(RUNTIMES)}.")
    if not (has_gpu() if asked == "cuda" else find_spec(asked)):
        package = "onnxruntime-gpu, and an NVIDIA GPU" if asked == "cuda" else asked
        raise FieldkeyError(
            f"The runtime {asked} needs {package}. Install that, or set {RUNTIME_VARIABLE}=onnxruntime."
        )
    return asked


def open_runner(model: bytes, runtime: str | None = None) -> Runner:
    """The quickest runner of this graph on this machine, unless one is named."""
    runtime = choose_runtime(runtime)
    if runtime == "cuda":
        from fieldkey.runtime.cuda import CudaRunner

        return CudaRunner(model)
    if runtime == "openvino":
        from fieldkey.runtime.bf16 import accelerate

        with opening(runtime, import_openvino().__version__):
            if runner := accelerate(model):
                return runner
    return OnnxRunner(model)

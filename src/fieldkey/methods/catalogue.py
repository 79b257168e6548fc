"""The methods by name, and the choices that a user can make about them."""

from dataclasses import dataclass
from pathlib import Path

from fieldkey.errors import FieldkeyError
from fieldkey.methods.interface import Method
from fieldkey.methods.probe import EFFORTS, Probe
from fieldkey.progress import Progress


@dataclass(frozen=True)
class MethodOptions:
    method: str = "probe"
    effort: str = "standard"
    weights: Path | None = None
    seed: int = 0


def create_method(options: MethodOptions, progress: Progress) -> Method:
    if options.method.lower() != "probe":
        raise FieldkeyError(f"There is no method {options.method!r}. The methods are: probe.")
    if options.effort not in EFFORTS:
        raise FieldkeyError(f"There is no effort {options.effort!r}. The efforts are: {', '.join(EFFORTS)}.")
    return Probe(EFFORTS[options.effort], options.weights, options.seed, progress)

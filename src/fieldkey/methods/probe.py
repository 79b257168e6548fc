"""The default method: a linear head on a frozen DINOv2, cut after the last block that the head reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from fieldkey.arrays import Array, Floats, Ints
from fieldkey.decision.calibration import ABSENT
from fieldkey.features.dinov2 import SMALL, Dinov2, Tap
from fieldkey.features.graph import Graph, int64s
from fieldkey.features.runtime import FEATURES, open_runner
from fieldkey.features.weights import find_weights
from fieldkey.key.preprocessing import Preprocessing, Whole
from fieldkey.methods.block_choice import Choice, choose
from fieldkey.methods.discriminant import fit_discriminant, standardise
from fieldkey.methods.interface import UNLIMITED, Body, Budget, Model, Outputs, Record, TrainingSet
from fieldkey.photos.decode import Photo
from fieldkey.progress import Progress


def _taps(patches_only: Sequence[int], both: Sequence[int]) -> tuple[Tap, ...]:
    """Early class tokens say little of the species, so early blocks give only their patches."""
    patches = [Tap(block, "patches") for block in (*patches_only, *both)]
    return (*patches, *(Tap(block, "class") for block in both))


_OPTIONS = (
    _taps([6, 9], [11, 12]),
    _taps([3, 6], [9, 12]),
    _taps([], [11, 12]),
    _taps([], [12]),
    _taps([3, 5, 7], [8]),
    _taps([3, 4, 5], [6]),
)
_CONDITIONS = Tap(3, "class")  # too early to know the species, and quick to notice light, blur and scale
_ALL_TAPS = sorted({_CONDITIONS, *(tap for taps in _OPTIONS for tap in taps)})


@dataclass(frozen=True)
class Effort:
    """The side of the input in pixels, and the loss in Brier score that a shallower graph may cost."""

    size: int
    tolerance: float


EFFORTS = {"fast": Effort(size=154, tolerance=0.03), "standard": Effort(size=224, tolerance=0.005)}


def _columns(inputs: Sequence[Array], taps: Sequence[Tap]) -> Floats:
    wanted = np.array([_ALL_TAPS.index(tap) for tap in taps])
    columns = np.empty((len(inputs), len(taps), SMALL.width), np.float32)
    for row, features in zip(columns, inputs, strict=True):
        features.take(wanted, axis=0, out=row, mode="clip")
    return columns.reshape(len(inputs), -1)


class Probe:
    name = "probe"
    refits = True

    def __init__(self, effort: Effort, weights: Path | None, seed: int, progress: Progress) -> None:
        self.preprocessing: Preprocessing = Whole(size=effort.size)
        self.description = (
            f"A frozen DINOv2-small (Oquab and others 2024) at {effort.size} px, with a regularised linear "
            "discriminant on its class and mean patch tokens. Blocks and regularisation were chosen by "
            "cross-validation, afresh within each training fold."
        )
        self._effort = effort
        self._seed = seed
        self._weights = find_weights(SMALL.weights, weights, progress)
        model = self.backbone(_ALL_TAPS).model({FEATURES: [len(_ALL_TAPS), SMALL.width]})
        self._runner = open_runner(model.SerializeToString())
        self.runtime = self._runner.name

    def backbone(self, taps: Sequence[Tap]) -> Graph:
        size = self._effort.size
        graph = Graph("pixels", np.uint8, [1, size, size, 3])
        graph.name(Dinov2(graph, self._weights, size).features("pixels", taps), FEATURES)
        return graph

    def read(self, photo: Photo) -> Array:
        return self._runner(self.preprocessing.prepare(photo))[FEATURES].copy()

    def fit(self, data: TrainingSet, rows: Ints, like: Model | None = None, budget: Budget = UNLIMITED) -> "ProbeModel":
        def features_of(rows: Ints, taps: Sequence[Tap]) -> Floats:
            return _columns([data.inputs[row] for row in rows], taps)

        if isinstance(like, ProbeModel):
            choice = like.choice
        else:
            choice = choose(data, rows, features_of, _OPTIONS, self._effort.tolerance, self._seed)
        features = features_of(rows, choice.taps)
        centre, scale = standardise(features)
        present, classes = np.unique(data.classes[rows], return_inverse=True)
        weights = np.zeros((len(centre), len(data.labels)), np.float32)
        bias = np.full(len(data.labels), ABSENT, np.float32)
        fitted, offsets = fit_discriminant(features, classes, choice.ridge)
        # Raw logits shrink as photos are added. On one scale, the folds' thresholds suit the final model.
        spread = float((features @ fitted + offsets).std(axis=1).mean()) + 1e-6
        weights[:, present], bias[present] = fitted / spread, offsets / spread
        return ProbeModel(self, choice, centre, weights / scale[:, None], bias)

    def forget(self) -> None:
        """Nothing is kept."""


@dataclass(frozen=True)
class ProbeModel:
    probe: Probe
    choice: Choice
    centre: Floats
    weights: Floats
    bias: Floats
    record = Record()

    @property
    def _subject(self) -> Tap:
        return Tap(self.choice.depth, "class")

    @property
    def settings(self) -> dict[str, JsonValue]:
        return {
            "backbone": f"{SMALL.weights.repository}@{SMALL.weights.revision}",
            "blocks": [*sorted({tap.block for tap in self.choice.taps})],
            "ridge": self.choice.ridge,
        }

    def outputs(self, inputs: list[Array]) -> Outputs:
        features = _columns(inputs, self.choice.taps)
        features -= self.centre
        logits = np.where(self.bias > ABSENT, features @ self.weights + self.bias, ABSENT)
        return Outputs(logits, _columns(inputs, [self._subject]), _columns(inputs, [_CONDITIONS]))

    def body(self) -> Body:
        taps = list(dict.fromkeys([*self.choice.taps, _CONDITIONS]))
        graph = self.probe.backbone(taps)

        def columns(*wanted: Tap) -> str:
            return graph.reshape(graph.op("Gather", FEATURES, int64s(*map(taps.index, wanted))), 1, -1)

        logits = graph.linear(graph.op("Sub", columns(*self.choice.taps), self.centre), self.weights, self.bias)
        return Body(graph, logits, columns(self._subject), columns(_CONDITIONS))

"""The default method: a linear head on a frozen DINOv2, cut after the last block that the head reads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from fieldkey.arrays import Array, Floats, Ints
from fieldkey.backbones.dinov2 import BLOCKS, Dinov2, Tap
from fieldkey.backbones.efforts import Effort, Look, Option, Source
from fieldkey.backbones.patch_maps import draw_patch_maps
from fieldkey.backbones.preprocessing import Preprocessing, Views, Whole
from fieldkey.backbones.weights import find_weights
from fieldkey.decision.calibration import ABSENT
from fieldkey.embedding.extraction import Extraction, Network, kept_features
from fieldkey.heads.block_choice import Choice, choose
from fieldkey.heads.discriminant import fit_discriminant, standardise
from fieldkey.images.decode import Photo
from fieldkey.key.manifest import Layer
from fieldkey.progress import Progress
from fieldkey.runtime.graph import Graph, int64s
from fieldkey.runtime.runners import FEATURES
from fieldkey.training.interface import UNLIMITED, Body, Budget, Maps, Model, Outputs, Record, TrainingSet

_CONDITIONS = Tap(3, "class")  # too early to know the species, and quick to notice light, blur and scale


def _embeddings(option: Option) -> tuple[Source, Source]:
    """The sources that tell another subject, and other conditions."""
    subject = max((source for source in option if source.tap.token == "class"), key=lambda source: source.tap.block)
    return subject, Source(subject.looks[:1], _CONDITIONS)


def _places(sources: Sequence[Source]) -> dict[Source, Ints]:
    """Where each source lies when they are laid end to end."""
    widths = [source.looks[0].backbone.width for source in sources]
    return {s: np.arange(end - width, end) for s, width, end in zip(sources, widths, accumulate(widths), strict=True)}


class Probe:
    name = "probe"
    refits = True

    def __init__(self, effort: Effort, weights: Path | None, seed: int, progress: Progress) -> None:
        self._effort, self._seed = effort, seed
        sources = list(dict.fromkeys(s for option in effort.options for s in (*option, *_embeddings(option))))
        self._places = _places(sources)
        looks = list(dict.fromkeys(look for source in sources for look in source.looks))
        # By the effort and not by the option, so that the key's graph rounds as the one that it was fitted on.
        self._with_last_patches = {look for s in sources for look in s.looks if s.tap == Tap(BLOCKS, "patches")}
        self._views = list(dict.fromkeys(look.view for look in looks))
        self.preprocessing: Preprocessing = (
            Views(views=tuple(self._views)) if looks[1:] else Whole(size=looks[0].view.size)
        )
        self.description = (
            "A regularised linear discriminant on the class and mean patch tokens of a frozen DINOv2 (Oquab and "
            f"others 2024). {'Backbones, views, blocks' if looks[1:] else 'Blocks'} and regularisation were chosen by "
            "cross-validation, afresh within each training fold."
        )
        backbones = dict.fromkeys(look.backbone for look in looks)
        self._weights = {backbone: find_weights(backbone.weights, weights, progress) for backbone in backbones}
        network = Network.of(self.backbone(sources)[0].model({FEATURES: [1, "width"]}).SerializeToString())
        self._runner, self.runtime = network.runner, network.runner.name
        self.extraction: Extraction | None = Extraction(self.preprocessing, network)

    def backbone(self, sources: Sequence[Source]) -> tuple[Graph, dict[Look, Dinov2]]:
        """A graph whose `features` are these sources, end to end; and the networks in it."""
        side = max(view.size for view in self._views)
        graph = Graph("pixels", np.uint8, [len(self._views), side, side, 3])
        taps: dict[Look, list[Tap]] = defaultdict(list)
        for source in sources:
            for look in source.looks:
                taps[look].append(source.tap)
        features, networks = {}, {}
        for look, wanted in taps.items():
            index, size = self._views.index(look.view), look.view.size
            pixels = graph.op("Slice", "pixels", int64s(index, 0, 0), int64s(index + 1, size, size))
            networks[look] = Dinov2(graph, self._weights[look.backbone], size)
            features[look] = networks[look].features(pixels, wanted, last_patches=look in self._with_last_patches)

        def vector(source: Source) -> str:
            rows = (graph.op("Gather", features[look], int64s(taps[look].index(source.tap))) for look in source.looks)
            return graph.op("Mean", *rows)

        graph.name(graph.op("Concat", *map(vector, sources), axis=1), FEATURES)
        return graph, networks

    def read(self, photo: Photo) -> Array:
        return kept_features(self._runner(self.preprocessing.prepare(photo)))

    def columns(self, inputs: Sequence[Array], sources: Sequence[Source]) -> Floats:
        wanted = np.concatenate([self._places[source] for source in sources])
        columns = np.empty((len(inputs), len(wanted)), np.float32)
        for row, features in zip(columns, inputs, strict=True):
            row[:] = features[0].take(wanted)
        return columns

    def fit(self, data: TrainingSet, rows: Ints, like: Model | None = None, budget: Budget = UNLIMITED) -> "ProbeModel":
        def features_of(rows: Ints, sources: Sequence[Source]) -> Floats:
            return self.columns([data.inputs[row] for row in rows], sources)

        choice = (
            like.choice if isinstance(like, ProbeModel) else choose(data, rows, features_of, self._effort, self._seed)
        )
        features = features_of(rows, choice.option)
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
    def settings(self) -> dict[str, JsonValue]:
        option = self.choice.option
        looks = dict.fromkeys(look for source in option for look in source.looks)
        return {
            "backbone": " + ".join(map(str, looks)),
            "revision": " + ".join(dict.fromkeys(look.backbone.weights.revision for look in looks)),
            "blocks": [*sorted({source.tap.block for source in option})],
            "features": len(self.centre),
            "ridge": self.choice.ridge,
        }

    def outputs(self, inputs: list[Array]) -> Outputs:
        features = self.probe.columns(inputs, self.choice.option)
        features -= self.centre
        logits = np.where(self.bias > ABSENT, features @ self.weights + self.bias, ABSENT)
        subject, conditions = (self.probe.columns(inputs, [source]) for source in _embeddings(self.choice.option))
        return Outputs(logits, subject, conditions)

    def body(self) -> Body:
        option, (subject, conditions) = self.choice.option, _embeddings(self.choice.option)
        sources = [*option, conditions]
        (graph, networks), places = self.probe.backbone(sources), _places(sources)

        def columns(first: Source, last: Source) -> str:
            return graph.op("Slice", FEATURES, places[first][:1], places[last][-1:] + 1, int64s(1))

        logits = graph.linear(graph.op("Sub", columns(option[0], option[-1]), self.centre), self.weights, self.bias)
        head = {source: self.weights[places[source]] for source in option}
        blocks = networks[subject.looks[0]].blocks
        return Body(
            graph,
            logits,
            columns(subject, subject),
            columns(conditions, conditions),
            maps=Maps("patches", partial(draw_patch_maps, graph, networks, head)),
            layers=[Layer(block=block, tensor=name, kind="tokens") for block, name in enumerate(blocks, 1)],
        )

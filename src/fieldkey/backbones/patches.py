"""What DINOv2-small makes of each patch of a photo."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from fieldkey.arrays import Floats, unit_rows
from fieldkey.backbones.dinov2 import BLOCKS, PATCH, SMALL, Dinov2
from fieldkey.backbones.weights import find_weights
from fieldkey.progress import Progress
from fieldkey.runtime.choice import open_runner
from fieldkey.runtime.graph import Graph, Shape
from fieldkey.runtime.runners import FEATURES

SIDE = 20  # patches


class Patches(NamedTuple):
    """Holds each patch's features, of length 1, and how much the class token attends to it."""

    features: Floats
    attention: Floats


class PatchFeatures:
    """Runs DINOv2-small for its patches, whatever backbone a key has."""

    def __init__(self, weights: Path | None, progress: Progress) -> None:
        size = SIDE * PATCH
        graph = Graph("pixels", np.uint8, [1, size, size, 3])
        network = Dinov2(graph, find_weights(SMALL.weights, weights, progress), size)
        outputs: dict[str, Shape] = {
            graph.name(graph.name(network.tokens("pixels", BLOCKS), FEATURES), "tokens"): [1, "tokens", SMALL.width],
            graph.name(network.class_attention(), "attention"): [1, "tokens", 1],
        }
        self._runner = open_runner(graph.model(outputs).SerializeToString())

    def of(self, image: Image.Image) -> Patches:
        """Return the patches of the whole photo."""
        outputs = self._runner(np.asarray(image.resize((SIDE * PATCH,) * 2, Image.Resampling.BICUBIC))[None])
        features = unit_rows(outputs["tokens"][0, 1:]).reshape(SIDE, SIDE, -1)
        return Patches(features, outputs["attention"][0, 1:].reshape(SIDE, SIDE))

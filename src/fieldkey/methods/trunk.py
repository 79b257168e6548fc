"""Find the trunk in a photo: the region whose patch features resemble the photo's centre."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from fieldkey.arrays import Bools, unit_rows
from fieldkey.features.dinov2 import PATCH, SMALL, Dinov2
from fieldkey.features.graph import Graph
from fieldkey.features.runtime import FEATURES, open_runner
from fieldkey.features.weights import find_weights
from fieldkey.progress import Progress

_SIDE = 20  # patches
_BLOCK = 12
_ALIKE = 0.6  # of how much the centre resembles itself
_CENTRE = np.s_[_SIDE // 4 : -_SIDE // 4, _SIDE * 2 // 5 : -_SIDE * 2 // 5]


class TrunkFinder:
    def __init__(self, weights: Path | None, progress: Progress) -> None:
        size = _SIDE * PATCH
        graph = Graph("pixels", np.uint8, [1, size, size, 3])
        network = Dinov2(graph, find_weights(SMALL.weights, weights, progress), size)
        graph.name(network.tokens("pixels", _BLOCK), FEATURES)
        self._runner = open_runner(graph.model({FEATURES: [1, _SIDE**2 + 1, SMALL.width]}).SerializeToString())

    def find(self, image: Image.Image) -> Bools:
        """True on the trunk, for every pixel."""
        pixels = np.asarray(image.resize((_SIDE * PATCH,) * 2, Image.Resampling.BICUBIC))[None]
        patches = unit_rows(self._runner(pixels)[FEATURES][0, 1:]).reshape(_SIDE, _SIDE, -1)
        likeness = ndimage.gaussian_filter(patches @ unit_rows(patches[_CENTRE].mean(axis=(0, 1))), 0.6)
        likeness /= np.median(likeness[_CENTRE])
        regions, _ = ndimage.label(likeness >= _ALIKE)
        centre = regions[_CENTRE]
        trunk = ndimage.binary_fill_holes(regions == np.bincount(centre[centre > 0]).argmax())
        # The edge falls between patches, where the likeness crosses its limit.
        field = np.where(trunk, np.maximum(likeness, _ALIKE + 0.05), np.minimum(likeness, _ALIKE - 0.05))
        smooth = Image.fromarray(field.astype(np.float32)).resize(image.size, Image.Resampling.BICUBIC)
        return np.asarray(smooth) >= _ALIKE

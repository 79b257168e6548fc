"""What each block of a network responds to, as the snake study shows it."""

import numpy as np
from PIL import Image

from fieldkey.arrays import Floats
from fieldkey.backbones.preprocessing import Crops
from fieldkey.explaining.maps import stretched
from fieldkey.explaining.pictures import coloured, fitted
from fieldkey.images.decode import Photo
from fieldkey.key.key import Key
from fieldkey.key.layers import LayerReader

_PATTERNS = 4
_MOST_BLOCKS = 6
_TILE, _GAP = 150, 4


class Activations:
    """A column for each block, and in it the patterns that vary most over the photo."""

    def __init__(self, key: Key) -> None:
        layers = key.manifest.layers
        self._steps = key.manifest.preprocessing
        self.layers = layers[::-1][:: -(-len(layers) // _MOST_BLOCKS)][::-1]
        self._reader = LayerReader(key, self.layers)

    def draw(self, photo: Photo) -> list[Image.Image]:
        grids = self._reader.read(self._steps.prepare(photo)[: 1 if isinstance(self._steps, Crops) else None])
        size = (_TILE, _TILE) if isinstance(self._steps, Crops) else fitted(photo.image, _TILE).size
        columns = []
        for layer in self.layers:
            grid = grids[layer.block]
            patterns = _components(grid) if layer.kind == "tokens" else _channels(grid)
            column = Image.new("RGB", (size[0], len(patterns) * (size[1] + _GAP) - _GAP), "white")
            for row, pattern in enumerate(patterns):
                tile = coloured(stretched(pattern)).resize(size, Image.Resampling.NEAREST)
                column.paste(tile, (0, row * (size[1] + _GAP)))
            columns.append(column)
        return columns


def _channels(grid: Floats) -> Floats:
    return grid.transpose(2, 0, 1)[np.argsort(-grid.var(axis=(0, 1)))[:_PATTERNS]]


def _components(grid: Floats) -> Floats:
    """A transformer's single channels mean nothing, so its tokens' principal components stand in."""
    tokens = grid.reshape(-1, grid.shape[2])
    components = np.linalg.svd(tokens - tokens.mean(axis=0), full_matrices=False)[0].T[:_PATTERNS]
    rare_side_bright = np.where((components**3).sum(axis=1, keepdims=True) < 0, -components, components)
    return rare_side_bright.reshape(-1, *grid.shape[:2])

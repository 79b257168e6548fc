"""Draw one key's explanation of one photo into a folder."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image

from fieldkey.explaining.activations import Activations
from fieldkey.explaining.explanation import Explainer, Explanation
from fieldkey.explaining.pictures import contrast_overlay, fitted, hottest_patch, overlay, resized
from fieldkey.images.decode import Photo
from fieldkey.key.gallery import Exemplar
from fieldkey.key.requests import Source

FIGURES = "figures"

_SHOWN = 640  # pixels, on the page


@dataclass(frozen=True)
class Panel:
    """Its strings are the addresses of pictures, from the page.

    Attributes:
        blocks: The activations, by block number.
        bare: The explanation of the photo without its background, and its map.
    """

    explanation: Explanation
    heat: str
    contrast: str
    patch: str
    blocks: dict[int, str] = field(default_factory=dict)
    bare: tuple[Explanation, str] | None = None


class Painter:
    """`subfolder` takes this key's `STEM.png` and `STEM.npy`."""

    def __init__(self, explainer: Explainer, root: Path, subfolder: str, *, activations: bool) -> None:
        self.explainer, self._root, self._subfolder = explainer, root, Path(subfolder)
        self._activations = Activations(explainer.key) if activations and explainer.key.manifest.layers else None
        (root / subfolder / FIGURES).mkdir(parents=True)

    def paint(self, source: Source, photo: Photo, stem: str, number: int, bare: Image.Image | None) -> Panel:
        explanation, folder = self.explainer(source), self._root / self._subfolder
        np.save(folder / f"{stem}.npy", resized(explanation.heat, photo.image.size))
        heat = overlay(photo.image, explanation.heat)
        heat.save(folder / f"{stem}.png", compress_level=1)
        small = fitted(photo.image, _SHOWN)
        panel = Panel(
            explanation,
            self.figure(heat, f"{number}-heat"),
            self.figure(contrast_overlay(small, explanation.contrast), f"{number}-contrast"),
            self.figure(hottest_patch(photo.image, explanation.heat), f"{number}-patch"),
        )
        if self._activations:
            drawn = self._activations.draw(self.explainer.key.decode(source))
            for layer, column in zip(self._activations.layers, drawn, strict=True):
                panel.blocks[layer.block] = self.figure(column, f"{number}-block-{layer.block}")
        if bare:
            again = self.explainer.of_photo(Photo.of(bare))
            picture = self.figure(overlay(fitted(bare, _SHOWN), again.heat), f"{number}-bare-heat")
            panel = replace(panel, bare=(again, picture))
        return panel

    def figure(self, image: Image.Image, name: str) -> str:
        address = self._subfolder / FIGURES / f"{name}.jpg"
        fitted(image, _SHOWN).save(self._root / address, quality=85)
        return address.as_posix()

    def copy_of(self, exemplar: Exemplar) -> str:
        """The page must outlive the key, so it gets its own copy of each of the key's photos that it shows."""
        address = self._subfolder / FIGURES / f"key-{Path(exemplar.file).name}"
        if not (self._root / address).exists():
            self.explainer.gallery.image(exemplar).save(self._root / address, quality=90)
        return address.as_posix()

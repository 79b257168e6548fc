"""Draw one key's explanation of one photo into a folder."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fieldkey.explaining.activations import Activations
from fieldkey.explaining.explanation import Explainer, Explanation
from fieldkey.explaining.pictures import fitted, hottest_patch, overlay, resized
from fieldkey.images.decode import Photo
from fieldkey.key.gallery import Exemplar
from fieldkey.key.requests import Source

FIGURES = "figures"

_SHOWN = 640  # pixels, on the page


@dataclass(frozen=True)
class Panel:
    """Holds one explanation, and the addresses of its pictures as the page links them.

    Attributes:
        blocks: The activations, by block number.
        bare: The explanation of the photo without its background, and its map.
    """

    explanation: Explanation
    heat: str
    contrast: str
    patch: str
    blocks: dict[int, str]
    bare: tuple[Explanation, str] | None


class Painter:
    """Writes one key's maps and pictures into `subfolder`, below the page's folder `root`."""

    def __init__(self, explainer: Explainer, root: Path, subfolder: str, *, activations: bool) -> None:
        self.explainer, self._root, self._subfolder = explainer, root, Path(subfolder)
        self._activations = Activations(explainer.key) if activations and explainer.key.manifest.layers else None
        (root / subfolder / FIGURES).mkdir(parents=True)

    def paint(self, source: Source, photo: Photo, stem: str, number: int, bare: Image.Image | None) -> Panel:
        """Explain a photo, and write its `STEM.png`, its `STEM.npy` and the page's figures."""
        explanation, folder = self.explainer(source), self._root / self._subfolder
        np.save(folder / f"{stem}.npy", resized(explanation.heat, photo.image.size))
        heat = overlay(photo.image, explanation.heat)
        heat.save(folder / f"{stem}.png", compress_level=1)
        contrast = overlay(fitted(photo.image, _SHOWN), (explanation.contrast + 1) / 2, "contrast")
        blocks = self._activations.draw(self.explainer.key.decode(source)) if self._activations else {}
        without_background = None
        if bare:
            again = self.explainer.of_photo(Photo.of(bare))
            without_background = again, self.figure(overlay(fitted(bare, _SHOWN), again.heat), f"{number}-bare-heat")
        return Panel(
            explanation,
            self.figure(heat, f"{number}-heat"),
            self.figure(contrast, f"{number}-contrast"),
            self.figure(hottest_patch(photo.image, explanation.heat), f"{number}-patch"),
            {block: self.figure(column, f"{number}-block-{block}") for block, column in blocks.items()},
            without_background,
        )

    def figure(self, image: Image.Image, name: str) -> str:
        """Save a picture at the page's size, and return its address."""
        address = self._subfolder / FIGURES / f"{name}.jpg"
        fitted(image, _SHOWN).save(self._root / address, quality=85)
        return address.as_posix()

    def copy_of(self, exemplar: Exemplar) -> str:
        """Copy one of the key's photos, since the page must outlive the key, and return its address."""
        address = self._subfolder / FIGURES / f"key-{Path(exemplar.file).name}"
        if not (self._root / address).exists():
            self.explainer.gallery.image(exemplar).save(self._root / address, quality=90)
        return address.as_posix()

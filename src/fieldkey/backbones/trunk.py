"""Find the trunk in a photo: the region whose patch features resemble the photo's centre."""

from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from fieldkey.arrays import Bools, unit_rows
from fieldkey.backbones.patches import SIDE, PatchFeatures
from fieldkey.progress import Progress

_ALIKE = 0.6  # of how much the centre resembles itself
_CENTRE = np.s_[SIDE // 4 : -SIDE // 4, SIDE * 2 // 5 : -SIDE * 2 // 5]


class TrunkFinder:
    """Finds trunks with the patch features of DINOv2-small."""

    def __init__(self, weights: Path | None, progress: Progress) -> None:
        self._features = PatchFeatures(weights, progress)

    def find(self, image: Image.Image) -> Bools:
        """Return a mask as large as the photo, which is true on the trunk."""
        patches = self._features.of(image).features
        likeness = ndimage.gaussian_filter(patches @ unit_rows(patches[_CENTRE].mean(axis=(0, 1))), 0.6)
        likeness /= np.median(likeness[_CENTRE])
        regions, _ = ndimage.label(likeness >= _ALIKE)
        centre = regions[_CENTRE]
        trunk = ndimage.binary_fill_holes(regions == np.bincount(centre[centre > 0]).argmax())
        # The edge falls between patches, where the likeness crosses its limit.
        field = np.where(trunk, np.maximum(likeness, _ALIKE + 0.05), np.minimum(likeness, _ALIKE - 0.05))
        smooth = Image.fromarray(field.astype(np.float32)).resize(image.size, Image.Resampling.BICUBIC)
        return np.asarray(smooth) >= _ALIKE

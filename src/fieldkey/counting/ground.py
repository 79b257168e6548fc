"""The ground that seeds lie on: where the plate, dish or sheet ends, and how plain it is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.morphology import convex_hull_image

from fieldkey.arrays import Bools, Floats, Pixels
from fieldkey.counting.segmenting import Candidate

_SIDE = 320  # pixels, of the longer side at which a tray is sought
_EDGE = 16  # in brightness, across three pixels
_SMALLEST_TRAY = 0.025  # of the photo
_CLEAR = 3  # the logit from which an object is no obstacle, but part of its tray


@dataclass(frozen=True)
class Tray:
    """Hold the part of a photo that is a tray, as a reduced mask, and the mean logit of the objects on it."""

    mask: Bools
    step: int
    clarity: float

    def holds(self, each: Candidate) -> bool:
        """Say whether an object's middle lies on the tray."""
        return bool(self.mask[int(each.y / self.step), int(each.x / self.step)])

    def cut(self, pixels: Pixels) -> Pixels:
        """Cut the tray from the photo. One that runs off the photo may be a sky or a wall, so all is kept."""
        rows, columns = ndimage.find_objects(self.mask.astype(np.int8))[0]
        if self.mask[[0, -1]].any() or self.mask[:, [0, -1]].any():
            return pixels
        return pixels[
            rows.start * self.step : rows.stop * self.step, columns.start * self.step : columns.stop * self.step
        ]


def find_tray(pixels: Pixels, objects: Sequence[Candidate], logits: Floats, example: Candidate | None) -> Tray | None:
    """Find the stretch of plain ground whose objects are most clearly seeds, or None where no ground is plain.

    A floor's chips or a table's knots can each pass for a seed, but taken together they are far less clear.
    The tray holds the `example`, if there is one.
    """
    step = -(-max(pixels.shape[:2]) // _SIDE)
    plain = Image.fromarray(~_edges(np.asarray(Image.fromarray(pixels).reduce(step))))
    pen, clear = ImageDraw.Draw(plain), [each for each, logit in zip(objects, logits, strict=True) if logit > _CLEAR]
    for each in clear:
        pen.circle((each.x / step, each.y / step), 0.7 * each.size / step + 2, fill=1)
    stretches = ndimage.label(np.asarray(plain))[0]
    areas, trays = np.array([each.size**2 for each in objects]), []
    for label in np.flatnonzero(np.bincount(stretches.ravel())[1:] >= _SMALLEST_TRAY * stretches.size) + 1:
        tray = Tray(convex_hull_image(stretches == label), step, 0)
        if (on := np.array([tray.holds(each) for each in objects])).any() and (not example or tray.holds(example)):
            trays.append(Tray(tray.mask, step, float(np.average(logits[on], weights=areas[on]))))
    # A plate and the stool under it hold the same seeds, and the plate is the tray.
    best = max(trays, key=lambda tray: (tray.clarity, -tray.mask.sum()), default=None)
    return best if best and best.clarity > _CLEAR else None


def busy_share(pixels: Pixels) -> float:
    """Measure how much of a picture, inside any tray's edge, is taken up by edges and coarse texture."""
    if min(pixels.shape[:2]) == 0:
        return 0
    small = np.asarray(Image.fromarray(pixels).resize((96, 96), Image.Resampling.BOX))
    return float(_edges(small[10:-10, 10:-10]).mean())


def _edges(pixels: Pixels) -> Bools:
    return ndimage.morphological_gradient(pixels, (3, 3, 1)).max(axis=2) > _EDGE

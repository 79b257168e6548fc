"""Draw maps as pictures, in colours that colour-blind readers can tell apart."""

from functools import cache

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap
from PIL import Image, ImageOps

from fieldkey.arrays import Floats, Pixels

_FOR_AND_AGAINST = ("#003C80", "#3D9BE0", "#F4F4F4", "#F0962A", "#9C3A00")
_MAP_SHARE = 0.55
_PATCH_SHARE = 0.35  # of the photo's shorter side


def resized(values: Floats, size: tuple[int, int], box: tuple[float, float, float, float] | None = None) -> Floats:
    """Resize a map, or the part of it within `box`, to a width and a height."""
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize(size, Image.Resampling.BILINEAR, box))


def stretched(values: Floats) -> Floats:
    """Rescale a map to run from 0 to 1. A map with no differences becomes 0 all over."""
    spread = float(np.ptp(values))
    return (values - values.min()) / spread if spread > 1e-6 * np.abs(values).max() else np.zeros_like(values)


@cache
def _palette(name: str) -> Pixels:
    colours = LinearSegmentedColormap.from_list(name, _FOR_AND_AGAINST) if name == "contrast" else colormaps[name]
    return colours(np.arange(256), bytes=True)[:, :3]


def coloured(values: Floats, palette: str = "viridis") -> Image.Image:
    """Colour a map whose values run from 0 to 1."""
    image = Image.fromarray((np.clip(values, 0, 1) * 255).astype(np.uint8))
    image.putpalette(_palette(palette).tobytes())
    return image.convert("RGB")


def overlay(image: Image.Image, values: Floats, palette: str = "inferno") -> Image.Image:
    """Lay a map over a grey copy of the photo, whose own colours could be taken for the map's."""
    grey = ImageOps.autocontrast(image.convert("L")).convert("RGB")
    return Image.blend(grey, coloured(resized(values, image.size), palette), _MAP_SHARE)


def hottest_patch(image: Image.Image, heat: Floats) -> Image.Image:
    """Cut out the square of the photo that holds the most heat."""
    from scipy.ndimage import uniform_filter

    scale = 64 / max(image.size)
    columns, rows = (max(1, round(side * scale)) for side in image.size)
    side = max(1, round(_PATCH_SHARE * min(image.size)))
    sums = uniform_filter(resized(heat, (columns, rows)), max(1, round(side * scale / 2)), mode="nearest")
    row, column = np.unravel_index(sums.argmax(), sums.shape)
    left = int(np.clip((column + 0.5) / columns * image.width - side / 2, 0, image.width - side))
    top = int(np.clip((row + 0.5) / rows * image.height - side / 2, 0, image.height - side))
    return image.crop((left, top, left + side, top + side))


def fitted(image: Image.Image, longest: int) -> Image.Image:
    """Shrink a picture until no side exceeds `longest`. A smaller one keeps its size."""
    scale = min(1, longest / max(image.size))
    width, height = (max(1, round(side * scale)) for side in image.size)
    return image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)

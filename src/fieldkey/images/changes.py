"""Changes that a photo meets in the field, for measuring what they cost."""

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter, ImageOps

_SHIFT = 0.15
_ZOOM = 1.25
_BLUR = 0.008  # of the shorter side


def _shifted(image: Image.Image) -> Image.Image:
    gap = round(image.width * _SHIFT)
    return Image.fromarray(np.pad(np.asarray(image), ((0, 0), (gap, 0), (0, 0)), "edge")[:, : image.width])


def _zoomed(image: Image.Image) -> Image.Image:
    x, y = (side * (1 - 1 / _ZOOM) / 2 for side in image.size)
    return image.resize(image.size, Image.Resampling.BICUBIC, (x, y, image.width - x, image.height - y))


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "shifted": _shifted,
    "flipped": ImageOps.mirror,
    "zoomed": _zoomed,
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(min(image.size) * _BLUR)),
    "darker": lambda image: ImageEnhance.Brightness(image).enhance(0.5),
    "warmer_light": lambda image: image.convert("RGB", (1.2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0.7, 0)),
}
STUDY_CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "shifted": _shifted,
    "flipped and zoomed": lambda image: _zoomed(ImageOps.flip(image)),
}

"""Converting a photo's colours to sRGB."""

import functools
import io

import numpy as np
from PIL import Image, ImageCms


def to_srgb(image: Image.Image, profile: object) -> Image.Image:
    """An L, RGB or CMYK image as sRGB. A profile that is damaged, or meant for another mode, is ignored."""
    transform = _transform(profile, image.mode) if isinstance(profile, bytes) else None
    if transform is not None:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    return None if mode == "RGB" and _changes_nothing(transform) else transform


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    """Profiles of sRGB go by many names, and "linear sRGB" is not one of them: so try it on some colours."""
    levels = np.arange(0, 256, 17, dtype=np.uint8)
    colours = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    converted = np.asarray(transform.apply(Image.fromarray(colours)), dtype=int)
    return bool(np.abs(converted - colours).max() <= 1)

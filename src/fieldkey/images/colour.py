"""Converting a photo's colours to sRGB."""

import functools
import io

import numpy as np
from PIL import Image, ImageCms

from fieldkey.arrays import Array

_PQ, _HLG = 16, 18  # transfer characteristics, as ITU-T H.273 numbers them and the colour primaries below
_TO_SRGB_PRIMARIES = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],  # BT.2020
    12: [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]],  # Display P3
}
_WHITE_NITS = 203  # white paper in an HDR photo, by ITU-R BT.2408
_KNEE = 0.8  # light above this share of white is compressed, so that highlights keep their hue
_ROWS_AT_A_TIME = 256


def to_srgb(image: Image.Image, profile: object, nclx: dict[str, int] | None = None) -> Image.Image:
    """Convert an L, RGB or CMYK image to sRGB, by its ICC `profile` or, if that says HDR, by HEIF's `nclx` codes.

    A profile that is damaged, or meant for another mode, is ignored.
    """
    if nclx and nclx["transfer_characteristics"] in (_PQ, _HLG):
        pixels = np.array(image.convert("RGB"))
        for top in range(0, len(pixels), _ROWS_AT_A_TIME):
            rows = pixels[top : top + _ROWS_AT_A_TIME]
            rows[:] = _tone_map(rows, nclx["transfer_characteristics"], nclx["color_primaries"])
        return Image.fromarray(pixels)
    transform = _transform(profile, image.mode) if isinstance(profile, bytes) else None
    if transform is not None:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


def _tone_map(pixels: Array, transfer: int, primaries: int) -> Array:
    """Turn HDR pixels into sRGB levels, through the light that ITU-R BT.2100 says they stand for."""
    signal = np.linspace(0, 1, 256, dtype=np.float32)
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        nits = (10_000 * ((power - 0.8359375).clip(0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.15930176))[pixels]
    else:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.559911) / 0.178833) + 0.284669) / 12)[pixels]
        nits = 1000 * scene * (scene @ np.array([[0.2627], [0.6780], [0.0593]], np.float32)) ** 0.2
    light = (nits @ np.array(_TO_SRGB_PRIMARIES.get(primaries, np.eye(3)), np.float32).T / _WHITE_NITS).clip(0)
    peak = light.max(axis=-1, keepdims=True).clip(_KNEE)
    light *= (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    return np.rint(255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055))


@functools.lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    return None if mode == "RGB" and _changes_nothing(transform) else transform


def _changes_nothing(transform: ImageCms.ImageCmsTransform) -> bool:
    """Tell by trying some colours whether a profile is sRGB, since its name does not tell."""
    levels = np.arange(0, 256, 17, dtype=np.uint8)
    colours = np.stack(np.meshgrid(levels, levels, levels), axis=-1).reshape(1, -1, 3)
    converted = np.asarray(transform.apply(Image.fromarray(colours)), dtype=int)
    return bool(np.abs(converted - colours).max() <= 1)

"""The leaf study's features (Al-bayati and Üstündağ): stretch the contrast, find the diseased region, describe it.

The paper's text has lost its equations, so this is our reading. Departures: descriptors lie on a grid, since
a small lesion may hold no keypoint; and colour histograms join them, since they are blind to colour.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.cluster.vq import vq
from skimage.color import rgb2lab

from fieldkey.arrays import Bools, Floats, Pixels, unit_rows

Descriptor = Literal["sift", "surf"]
WIDTH = 128  # of SIFT; SURF's 64 values are padded
SHARE_COLUMN = WIDTH - 1

_PERCENTILES = (1, 99)
_LEAF_YELLOWNESS = 6  # b*: green, yellow and brown lie above; grey, black and white do not
_SMALLEST_LEAF = 0.03  # of the photo
_CLUSTERS, _ROUNDS = 4, 6
_GREEN_HUE = 103  # degrees in a*b*; yellow and brown lie below
_SMALLEST_LESION = 0.02  # of the leaf
_LIGHTNESS_EDGES, _CHROMA_EDGES = (35, 62), (16, 34)
_HUE_EDGES = (60, 85, 103, 116, 128, 145)
_CELLS = (3, 7)  # pixels a side, for SIFT's 4 × 4 cells: a fine and a coarse scale
_GRID = 5
_POINTS_A_SCALE = 100


@dataclass(frozen=True)
class Segmented:
    """`region` is the diseased part or, on a healthy leaf, all of it. `share` is the diseased part of the leaf."""

    pixels: Pixels
    lab: Floats
    leaf: Bools
    region: Bools
    share: float


def stretch(pixels: Pixels) -> Pixels:
    """All channels alike, so that hues stay."""
    low, high = np.percentile(pixels[::2, ::2], _PERCENTILES)
    table = np.clip((np.arange(256) - low) * 255 / max(high - low, 1), 0, 255)
    return table.astype(np.uint8)[pixels]


def segment(image: Image.Image, size: int) -> Segmented:
    pixels = stretch(np.asarray(image.resize((size, size), Image.Resampling.BICUBIC)))
    lab = rgb2lab(pixels.astype(np.float32) / 255)
    leaf = _leaf(lab)
    diseased = np.zeros_like(leaf)
    diseased[leaf] = _off_green(lab[leaf] * np.array([0.3, 1, 1], np.float32))  # shade must not part a leaf
    diseased &= ndimage.binary_erosion(leaf, iterations=2, border_value=1)  # its edge is mixed with the ground
    share = float(diseased.sum() / leaf.sum())
    return Segmented(pixels, lab, leaf, diseased if share >= _SMALLEST_LESION else leaf, share)


def _leaf(lab: Floats) -> Bools:
    coloured = (lab[..., 2] > _LEAF_YELLOWNESS) | (lab[..., 1] < -_LEAF_YELLOWNESS)
    parts, _ = ndimage.label(ndimage.binary_opening(coloured, iterations=2, border_value=1))
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    if sizes.max() < _SMALLEST_LEAF * parts.size:
        return np.ones_like(coloured)
    return ndimage.binary_fill_holes(parts == sizes.argmax())


def _hue(lab: Floats) -> Floats:
    return np.degrees(np.arctan2(lab[..., 2], lab[..., 1])) % 360


def _off_green(colours: Floats) -> Bools:
    """k-means from centres spread along green to red, so that it repeats."""
    sample = colours[:: len(colours) // 2000 + 1]
    centres = sample[np.argsort(sample[:, 1])[np.linspace(0.1 * len(sample), len(sample) - 1, _CLUSTERS).astype(int)]]
    for _ in range(_ROUNDS):
        nearest = vq(sample, centres)[0]
        centres = np.stack([sample[nearest == cluster].mean(axis=0) for cluster in np.unique(nearest)])
    hues = _hue(centres)
    return ((hues < _GREEN_HUE) | (hues > 270))[vq(colours, centres)[0]]


def extract(image: Image.Image, size: int, descriptor: Descriptor) -> Floats:
    """The first row holds the colours of the leaf and the region, and the diseased share. The rest are descriptors."""
    found = segment(image, size)
    near = ndimage.binary_dilation(found.region, iterations=_GRID)[_GRID // 2 :: _GRID, _GRID // 2 :: _GRID]
    points = np.argwhere(near if near.any() else ~near) * _GRID + _GRID // 2
    points = points[np.unique(np.linspace(0, len(points) - 1, _POINTS_A_SCALE).astype(int))]
    descriptors = (_sift if descriptor == "sift" else _surf)(found.lab[..., 0], points)
    rows = np.zeros((1 + len(descriptors), WIDTH), np.float16)
    colours = np.r_[_colours(found.lab[found.leaf]), _colours(found.lab[found.region])]
    rows[0, : len(colours)], rows[0, SHARE_COLUMN] = colours, found.share
    rows[1:, : descriptors.shape[1]] = descriptors
    return rows


def _colours(lab: Floats) -> Floats:
    places = (
        np.digitize(lab[:, 0], _LIGHTNESS_EDGES),
        np.digitize(np.hypot(lab[:, 1], lab[:, 2]), _CHROMA_EDGES),
        np.digitize((_hue(lab) + 90) % 360 - 90, _HUE_EDGES),  # purple goes with red
    )
    shape = tuple(len(edges) + 1 for edges in (_LIGHTNESS_EDGES, _CHROMA_EDGES, _HUE_EDGES))
    return np.sqrt(np.bincount(np.ravel_multi_index(places, shape), minlength=np.prod(shape)) / len(lab))


def _sift(grey: Floats, points: Floats) -> Floats:
    """Dense SIFT (Lowe 2004): eight gradient directions in each of 4 × 4 cells, as square roots (RootSIFT)."""
    down, across = np.gradient(grey)
    direction = np.arctan2(down, across) * np.float32(4 / np.pi)
    away = np.abs((direction - np.arange(8, dtype=np.float32)[:, None, None] + 4) % 8 - 4)
    planes = np.maximum(1 - away, 0) * np.hypot(down, across)
    descriptors = []
    for cell in _CELLS:
        pooled = ndimage.uniform_filter(planes, (0, cell + 1, cell + 1))
        offsets = np.round((np.arange(4) - 1.5) * cell).astype(int)
        rows, columns = (np.clip(axis[:, None] + offsets, 0, len(grey) - 1) for axis in points.T)
        cells = pooled[:, rows[:, :, None], columns[:, None, :]].transpose(1, 2, 3, 0).reshape(len(points), -1)
        descriptors.append(unit_rows(np.sqrt(np.maximum(cells, 0) + 1e-3)))
    return np.concatenate(descriptors)


def _surf(grey: Floats, points: Floats) -> Floats:
    from mahotas.features import surf

    scales, margin = (1.2, 2.4), 48  # it drops points whose window leaves the picture
    padded = np.pad(grey, margin, "reflect").astype(np.float64)
    wanted = np.array([[y + margin, x + margin, scale, 1, 1] for scale in scales for y, x in points], np.float64)
    return np.nan_to_num(surf.descriptors(padded, wanted, descriptor_only=True))

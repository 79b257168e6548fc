"""The leaf study's features (Al-bayati and Üstündağ): stretch the contrast, find the diseased region, describe it.

The paper's text has lost its equations, so this is our reading. Departures: descriptors lie on a grid, since a
small lesion may hold no keypoint; half of them lie anywhere on the leaf; and colour and colour texture join them,
since they see only grey.
"""

from dataclasses import dataclass
from itertools import cycle, pairwise
from typing import Literal

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.cluster.vq import vq
from skimage.color import rgb2lab

from fieldkey.arrays import Bools, Floats, Ints, Pixels, unit_rows

Descriptor = Literal["sift", "surf"]
# A photo becomes rows of WIDTH values. The first rows describe all of it, and each of the others one point.
GREY, COLOUR = slice(0, 128), slice(128, 146)  # of a point: SIFT, or SURF's 64 values; and colour texture
WIDTH, WHOLE_ROWS = COLOUR.stop, 2
_POINTS = 100  # in the region, and as many on the leaf
REGION_POINTS, ALL_POINTS = (slice(WHOLE_ROWS, WHOLE_ROWS + count) for count in (_POINTS, 2 * _POINTS))

_PERCENTILES = (1, 99)
_LEAF_TINT = 7  # in a* and b*
_LEAST_GROUND = 0.4  # of the photo's edge; with less, what is not green there is taken for lesions
_SMALLEST_LEAF = 0.03  # of the photo
_CLUSTERS, _ROUNDS = 4, 6
_GREEN_HUE = 103  # degrees in a*b*; yellow and brown lie below
_SMALLEST_LESION = 0.02  # of the leaf
_LIGHTNESS_EDGES, _CHROMA_EDGES = (35, 62), (16, 34)
_HUE_EDGES = (60, 85, 103, 116, 128, 145)
_CELLS = (3, 7)  # pixels a side, for SIFT's 4 × 4 cells; points take turns at the two scales
_SURF_SCALES = (1.2, 2.4)
_GRID = 4
_BLURS = ((1, 7), (2.5, 11), (6, 19))  # each with the window in which the detail that it removes is measured


@dataclass(frozen=True)
class Segmented:
    """Holds a leaf's diseased `region` (all of a healthy leaf), and the `share` of the leaf that is diseased."""

    pixels: Pixels
    lab: Floats
    leaf: Bools
    region: Bools
    share: float


def stretch(pixels: Pixels) -> Pixels:
    """Stretch the contrast of all channels alike, so that hues stay."""
    low, high = np.percentile(pixels[::2, ::2], _PERCENTILES)
    table = np.clip((np.arange(256) - low) * 255 / max(high - low, 1), 0, 255)
    return table.astype(np.uint8)[pixels]


def segment(image: Image.Image, size: int) -> Segmented:
    """Find the leaf in a photo, and its diseased part."""
    pixels = stretch(np.asarray(image.resize((size, size), Image.Resampling.BICUBIC)))
    lab = rgb2lab(pixels.astype(np.float32) / 255)
    leaf = _leaf(lab)
    diseased = np.zeros_like(leaf)
    diseased[leaf] = _off_green(lab[leaf] * np.array([0.3, 1, 1], np.float32))  # shade must not part a leaf
    diseased &= ndimage.binary_erosion(leaf, iterations=2, border_value=1)  # its edge is mixed with the ground
    share = float(diseased.sum() / leaf.sum())
    return Segmented(pixels, lab, leaf, diseased if share >= _SMALLEST_LESION else leaf, share)


def _leaf(lab: Floats) -> Bools:
    """The largest part that is greener or yellower than the ground, with its holes filled."""
    edge = np.concatenate([lab[0], lab[-1], lab[:, 0], lab[:, -1]])[:, 1:]
    bare = edge[edge[:, 0] > -_LEAF_TINT]
    ground = np.median(bare, axis=0) if len(bare) >= _LEAST_GROUND * len(edge) else np.zeros(2)
    coloured = (lab[..., 1] < -_LEAF_TINT) | (lab[..., 2] > max(ground[1], 0) + _LEAF_TINT)
    solid = ndimage.binary_erosion(ndimage.median_filter(coloured, 3), iterations=2, border_value=1)
    parts, _ = ndimage.label(ndimage.binary_dilation(solid, iterations=2))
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
    """Compute the study's descriptors of a photo's leaf."""
    found = segment(image, size)
    points = np.r_[_points_in(ndimage.binary_dilation(found.region, iterations=2)), _points_in(found.leaf)]
    grey = (_sift if descriptor == "sift" else _surf)(found.lab[..., 0], points)
    texture = _colour_texture(found.lab, points)
    spreads = np.quantile(texture.reshape(2, _POINTS, -1), [0.1, 0.5, 0.9], axis=1).ravel()
    whole = np.r_[found.share, _colours(found.lab[found.leaf]), _colours(found.lab[found.region]), spreads]
    rows = np.zeros((WHOLE_ROWS + len(points), WIDTH), np.float16)
    rows.flat[: len(whole)] = whole
    rows[WHOLE_ROWS:, : grey.shape[1]], rows[WHOLE_ROWS:, COLOUR] = grey, texture
    return rows


def _points_in(part: Bools) -> Ints:
    on_grid = part[_GRID // 2 :: _GRID, _GRID // 2 :: _GRID]
    points = np.argwhere(on_grid if on_grid.any() else ~on_grid) * _GRID + _GRID // 2
    return points[np.linspace(0, len(points) - 1, _POINTS).astype(int)]


def _colour_texture(lab: Floats, points: Ints) -> Floats:
    """Each channel's value, how it stands out from its surroundings, and its roughness at three scales."""
    sharp = lab.transpose(2, 0, 1)
    blurred = [ndimage.gaussian_filter(sharp, (0, blur, blur), truncate=2.5) for blur, _ in _BLURS]
    details = [finer - coarser for finer, coarser in pairwise([sharp, *blurred])]
    energies = [ndimage.uniform_filter(d**2, (0, w, w)) for d, (_, w) in zip(details, _BLURS, strict=True)]

    def sampled(*planes: Floats) -> Floats:
        return np.concatenate([each[:, points[:, 0], points[:, 1]] for each in planes]).T

    roughness = np.log(np.sqrt(np.maximum(sampled(*energies), 0)) + 0.3)
    # Scaled to vary about as much as the histograms do.
    return np.c_[sampled(blurred[0]) / 200, sampled(*details[1:]) / 20, roughness / 8]


def _colours(lab: Floats) -> Floats:
    places = (
        np.digitize(lab[:, 0], _LIGHTNESS_EDGES),
        np.digitize(np.hypot(lab[:, 1], lab[:, 2]), _CHROMA_EDGES),
        np.digitize((_hue(lab) + 90) % 360 - 90, _HUE_EDGES),  # purple goes with red
    )
    shape = tuple(len(edges) + 1 for edges in (_LIGHTNESS_EDGES, _CHROMA_EDGES, _HUE_EDGES))
    return np.sqrt(np.bincount(np.ravel_multi_index(places, shape), minlength=np.prod(shape)) / len(lab))


def _sift(grey: Floats, points: Ints) -> Floats:
    """Dense SIFT (Lowe 2004): eight gradient directions in each of 4 × 4 cells, as square roots (RootSIFT)."""
    down, across = np.gradient(grey)
    direction = np.arctan2(down, across) * np.float32(4 / np.pi)
    away = np.abs((direction - np.arange(8, dtype=np.float32)[:, None, None] + 4) % 8 - 4)
    planes = np.maximum(1 - away, 0) * np.hypot(down, across)
    descriptors = []
    for cell, own in zip(_CELLS, (points[::2], points[1::2]), strict=True):
        pooled = ndimage.uniform_filter(planes, (0, cell + 1, cell + 1))
        offsets = np.round((np.arange(4) - 1.5) * cell).astype(int)
        rows, columns = (np.clip(axis[:, None] + offsets, 0, len(grey) - 1) for axis in own.T)
        cells = pooled[:, rows[:, :, None], columns[:, None, :]].transpose(1, 2, 3, 0).reshape(len(own), -1)
        descriptors.append(unit_rows(np.sqrt(np.maximum(cells, 0) + 1e-3)))
    return np.stack(descriptors, axis=1).reshape(len(points), -1)


def _surf(grey: Floats, points: Ints) -> Floats:
    from mahotas.features import surf

    margin = 48  # it drops points whose window leaves the picture
    padded = np.pad(grey, margin, "reflect").astype(np.float64)
    wanted = np.array(
        [[y + margin, x + margin, scale, 1, 1] for scale, (y, x) in zip(cycle(_SURF_SCALES), points)], np.float64
    )
    return np.nan_to_num(surf.descriptors(padded, wanted, descriptor_only=True))

"""Whether two aligned thumbnails show one picture, or only things that look alike."""

import math

import numpy as np

from fieldkey.arrays import Floats, Pixels
from fieldkey.photos.alignment import Overlay
from fieldkey.photos.resampling import sampler, smoother

_CROP_SHARES = (0.85, 0.5)  # of the smaller and the larger photo, along each side
_WHOLE_SHARES = (0.98, 0.98)
_FINE_BLUR = 0.6
_BROAD_BLUR = 1.0
_PATCH_BLUR = 2.5
_PATCH_STRIDE = 3
_NOISE = 8.0  # the energy of detail that compression may add or remove
_LEAST_DETAILED_PATCHES = 8
_MAX_MEAN_MISMATCH = 0.048  # two grains of rice come as close as 0.06
_MAX_BUSY_MISMATCH = 0.1  # detail all over a picture does not agree by chance
_BUSY = 0.8
_MAX_PATCH_MISMATCH = 0.3  # one small animal before a fixed camera makes another picture
_MAX_TINT_CHANGE = 0.12
_DARK = 60  # the hue of darker cells is mostly noise
_TONE_WIDTH = 5
_SILHOUETTE_SHARE = 0.6


def same_picture(overlay: Overlay) -> bool:
    """One is a crop of the other, and they agree in colour and in the fine detail of every part."""
    ours, theirs = overlay.frames()
    window = overlay.window()
    if window is None or not ours.shares(theirs, *_CROP_SHARES):
        return False
    # Any disc is a crop of any other, so a bare outline must also lie at the same place.
    if not ours.shares(theirs, *_WHOLE_SHARES) and _is_silhouette(overlay.fine.grey):
        return False
    detail, mismatch = _compare_detail(overlay.read_coarse(window, _FINE_BLUR), overlay.read_fine(window, _FINE_BLUR))
    allowed = _MAX_BUSY_MISMATCH if detail.mean() > _BUSY else _MAX_MEAN_MISMATCH
    return bool(
        detail.sum() >= _LEAST_DETAILED_PATCHES
        and mismatch.sum() <= allowed * detail.sum()
        and mismatch.max() <= _MAX_PATCH_MISMATCH
        and _tint_change(overlay, window) <= _MAX_TINT_CHANGE
    )


def _compare_detail(ours: Floats, theirs: Floats) -> tuple[Floats, Floats]:
    """For each patch, from 0 to about 1: how much detail it has, and how much of that differs.

    Each patch is measured against its own contrast, so a shared outline cannot outvote faint markings.
    """
    height, width = ours.shape
    both = np.array([ours, theirs])
    ours, theirs = (both - smoother(height, _BROAD_BLUR) @ both @ smoother(width, _BROAD_BLUR).T)[:, 1:-1, 1:-1]
    down, across = (smoother(length, _PATCH_BLUR)[1::_PATCH_STRIDE] for length in ours.shape)
    our_energy, their_energy, shared = down @ np.array([ours * ours, theirs * theirs, ours * theirs]) @ across.T
    gain = math.sqrt((their_energy.sum() + _NOISE) / (our_energy.sum() + _NOISE))
    energy = our_energy * gain + their_energy / gain
    return energy / (energy + _NOISE), (energy - 2 * shared) / (energy + _NOISE)


def _tint_change(overlay: Overlay, window: tuple[slice, slice]) -> float:
    """The largest change in a channel's share of the light, over a few places in the window."""
    places = [np.linspace(axis[0], axis[-1], 5)[1:-1] for axis in overlay.positions(window)]
    moved = [at * zoom + shift for at, zoom, shift in zip(places, *overlay.placement, strict=True)]
    shares = []
    for thumbnail, at in ((overlay.coarse, places), (overlay.fine, moved)):
        cells = len(thumbnail.tints)
        down, across = (
            sampler(np.clip(at[axis] / thumbnail.grey.shape[axis], -0.5, 0.5) * cells, cells, 0.6) for axis in (0, 1)
        )
        colours = down @ thumbnail.tints.transpose(2, 0, 1) @ across.T + _DARK / 3
        shares.append(colours / colours.sum(axis=0))
    return float(np.abs(shares[0] - shares[1]).max())


def _is_silhouette(grey: Pixels) -> bool:
    """Whether most of what is not the commonest tone is one other tone."""
    counts = np.bincount(grey.ravel(), minlength=256)
    tone = np.ones(_TONE_WIDTH, int)
    commonest = int(np.convolve(counts, tone, "same").argmax())
    counts[max(commonest - _TONE_WIDTH, 0) : commonest + _TONE_WIDTH + 1] = 0
    return bool(np.convolve(counts, tone).max() > _SILHOUETTE_SHARE * counts.sum())

"""Laying one thumbnail exactly on another, from a rough guess (Lucas and Kanade 1981)."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fieldkey.arrays import Floats
from fieldkey.photos.placement import Frame, Placement
from fieldkey.photos.resampling import TURNS, centres, sampler, smoother, turned
from fieldkey.photos.thumbnails import Thumbnail

_OWN_BLUR = 0.4  # that of a thumbnail's pixels
_MARGIN = 1.0
_LEAST_SIDE = 12
_LEAST_GAIN = 0.25
_MAX_STRETCH = 0.25  # in one step
_SETTLED = 0.15  # a step of this many samples is the last


class _Stage(NamedTuple):
    blur: float
    stride: int
    least_matches: tuple[float, ...]  # before each step; most wrong guesses fall at the first


_STAGES = (_Stage(1.8, 2, (0.45, 0.7, 0.85, 0.92)), _Stage(0.8, 1, (0.85, 0.9)))


@dataclass(frozen=True)
class Overlay:
    """Two thumbnails the same way up, and how the one with coarser pixels lies on the other."""

    coarse: Thumbnail
    fine: Thumbnail
    placement: Placement

    def frames(self) -> tuple[Frame, Frame]:
        """Both photos' outlines, in the coordinates of `coarse`."""
        theirs = Frame(self.fine.frame_centre, self.fine.frame_shape).placed(self.placement.inverse())
        return Frame(self.coarse.frame_centre, self.coarse.frame_shape), theirs

    def window(self, stride: int = 1) -> tuple[slice, slice] | None:
        """The pixels of `coarse` that the other photo shows too, if there are enough."""
        spans = []
        centre, shape = self.frames()[1]
        for length, middle, extent in zip(self.coarse.grey.shape, centre.tolist(), shape.tolist(), strict=True):
            low = math.ceil(max((length - 1 - extent) / 2 + middle, -0.5) + _MARGIN)
            high = math.floor(min((length - 1 + extent) / 2 + middle, length - 0.5) - _MARGIN)
            if high - low < _LEAST_SIDE:
                return None
            spans.append(slice(low, high + 1, stride))
        return spans[0], spans[1]

    def positions(self, window: tuple[slice, slice]) -> tuple[Floats, Floats]:
        height, width = self.coarse.grey.shape
        return centres(height)[window[0]], centres(width)[window[1]]

    def read_coarse(self, window: tuple[slice, slice], blur: float) -> Floats:
        height, width = self.coarse.grey.shape
        return smoother(height, blur)[window[0]] @ self.coarse.grey @ smoother(width, blur)[window[1]].T

    def read_fine(self, window: tuple[slice, slice], blur: float) -> Floats:
        """At the pixels of `coarse`, and just as blurred. Beyond the thumbnail, its plain edge goes on."""
        samplers = []
        zooms, shifts = self.placement.zoom.tolist(), self.placement.shift.tolist()
        for at, length, zoom, shift in zip(self.positions(window), self.fine.grey.shape, zooms, shifts, strict=True):
            variance = max(zoom**2 * (blur**2 + _OWN_BLUR**2) - _OWN_BLUR**2, _OWN_BLUR**2)
            inside = np.minimum(np.maximum(at * zoom + shift, -length / 2), length / 2)
            samplers.append(sampler(inside, length, math.sqrt(variance)))
        return samplers[0] @ self.fine.grey @ samplers[1].T


def align(first: Thumbnail, second: Thumbnail, turn: int, guess: Placement) -> Overlay | None:
    """The best overlay near the guess, or None as soon as the two are plainly different."""
    matrix = TURNS[turn].astype(np.float32)
    second = Thumbnail(
        turned(second.grey, turn).copy(),
        turned(second.tints, turn),
        second.frame_centre @ matrix,
        np.abs(second.frame_shape @ matrix),
    )
    overlay = Overlay(first, second, guess) if guess.zoom.prod() >= 1 else Overlay(second, first, guess.inverse())
    for stage in _STAGES:
        refined = _refine(overlay, stage)
        if refined is None:
            return None
        overlay = refined
    return overlay


def _refine(overlay: Overlay, stage: _Stage) -> Overlay | None:
    window = overlay.window(stage.stride)
    if window is None:
        return None
    ours = overlay.read_coarse(window, stage.blur)
    our_slopes = _slopes(ours)
    solver = None
    for least_match in stage.least_matches:
        theirs = overlay.read_fine(window, stage.blur)
        if _cosine(our_slopes.ravel(), _slopes(theirs).ravel()) < least_match:
            return None
        if solver is None:
            solver = _solver(ours, our_slopes / stage.stride, *overlay.positions(window))
        fit = solver @ theirs[1:-1, 1:-1].ravel()
        gain = fit[4]
        if gain < _LEAST_GAIN or np.abs(fit[2:4]).max() > _MAX_STRETCH * gain:
            return None
        move, stretch = fit[:2] / gain, fit[2:4] / gain
        zoom, shift = overlay.placement
        overlay = replace(overlay, placement=Placement(zoom * (1 - stretch), shift - zoom * move))
        if (np.abs(move) + np.abs(stretch) * overlay.coarse.grey.shape / 2).max() < _SETTLED * stage.stride:
            break
    return overlay


def _slopes(image: Floats) -> Floats:
    return np.array([image[2:, 1:-1] - image[:-2, 1:-1], image[1:-1, 2:] - image[1:-1, :-2]]) / 2


def _cosine(ours: Floats, theirs: Floats) -> float:
    return float(ours @ theirs) / (math.sqrt(float(ours @ ours) * float(theirs @ theirs)) or 1)


def _solver(image: Floats, slopes: Floats, rows: Floats, columns: Floats) -> Floats:
    """Least squares that explain another image as this one moved (2), stretched (2) and brightened (1)."""
    down, across = slopes
    basis = np.array([down, across, down * rows[1:-1, None], across * columns[1:-1], image[1:-1, 1:-1]])
    basis = basis.reshape(len(basis), -1)
    basis -= basis.mean(axis=1, keepdims=True)
    return np.linalg.inv(basis @ basis.T + np.eye(len(basis))).astype(np.float32) @ basis

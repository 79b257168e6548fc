"""Blurring, resampling and turning small grey images. One matrix product does each axis."""

from functools import lru_cache

import numpy as np

from fieldkey.arrays import Array, Floats

# The eight ways to turn and mirror, acting on (row, column) measured from the centre.
TURNS = np.array(
    [
        [[0, down], [across, 0]] if swap else [[down, 0], [0, across]]
        for swap in (False, True)
        for down in (1, -1)
        for across in (1, -1)
    ]
)
_LEAST_EXPONENT = -20  # smaller weights would make denormal numbers, which are slow


def turned(image: Array, turn: int) -> Array:
    """The image whose pixel at `point` is the original's at `TURNS[turn] @ point`."""
    flipped = image[:: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    return flipped.swapaxes(0, 1) if turn & 4 else flipped


@lru_cache(maxsize=256)
def centres(length: int) -> Floats:
    """The pixels' positions along an axis, measured from its middle."""
    return np.arange(length, dtype=np.float32) - (length - 1) / 2


def sampler(positions: Floats, length: int, blur: float) -> Floats:
    """A matrix that reads an axis at `positions`, under a Gaussian of `blur` pixels."""
    weights = positions.astype(np.float32)[:, None] - centres(length)
    weights *= weights
    weights *= np.float32(-0.5 / blur**2)
    np.exp(np.maximum(weights, _LEAST_EXPONENT, out=weights), out=weights)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


@lru_cache(maxsize=512)
def smoother(length: int, blur: float) -> Floats:
    """A matrix that blurs an axis."""
    return sampler(centres(length), length, blur)

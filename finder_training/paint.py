"""Random colours, textures and ways of laying paint. Pictures are float32 RGB from 0 to 1."""

import colorsys
import math

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[np.float32]
Random = np.random.Generator
SIDE = 256
Y, X = np.mgrid[:SIDE, :SIDE].astype(np.float32)


def spread(rng: Random, low: float, high: float) -> float:
    """Pick a number evenly on a logarithmic scale."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def colour(rng: Random, earthy: float = 0.4, grey: float = 0.35) -> Picture:
    """Pick a colour, with the given chances of a brown or yellow and of a grey."""
    kind = rng.random()
    hue = rng.normal(0.09, 0.05) % 1 if kind < earthy else rng.random()
    saturation = rng.uniform(0, 0.15) if kind > 1 - grey else rng.uniform(0.1, 0.9)
    value = (rng.uniform(0.04, 0.25), rng.uniform(0.2, 0.8), rng.uniform(0.2, 0.8), rng.uniform(0.75, 1))
    return np.array(colorsys.hsv_to_rgb(hue, saturation, value[rng.integers(4)]), np.float32)


def noise(rng: Random, grain: float, shape: tuple[int, ...] = (SIDE, SIDE), stretch: float = 1) -> Picture:
    """Make smooth noise whose features are `grain` pixels high, and `stretch` times as wide."""
    coarse = rng.standard_normal((int(shape[0] / grain) + 2, int(shape[1] / grain / stretch) + 2), np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def blur(picture: Picture, sigma: float) -> Picture:
    """Blur with a Gaussian."""
    return cv2.GaussianBlur(picture, (0, 0), sigma)


def coat(picture: Picture, paint: Picture, cover: Picture) -> None:
    """Lay paint over a picture, in place, as thickly as `cover` says."""
    picture += cover[..., None] * (paint - picture)


def axes(rng: Random) -> tuple[Picture, Picture]:
    """Give each pixel's coordinates from a random point, on axes that are upright or turned at random."""
    turn = rng.uniform(0, 2 * math.pi) if rng.random() < 0.6 else rng.integers(4) * math.pi / 2
    x, y = X - rng.uniform(0, SIDE), Y - rng.uniform(0, SIDE)
    return x * math.cos(turn) + y * math.sin(turn), y * math.cos(turn) - x * math.sin(turn)


def outline_cover(points: NDArray[np.float64], shape: tuple[int, int]) -> Picture:
    """Fill a polygon of x and y, and give the share of each pixel that it covers."""
    fine = np.zeros((shape[0] * 4, shape[1] * 4), np.uint8)
    cv2.fillPoly(fine, [np.round((points * 4 + 1.5) * 16).astype(np.int32)], 255, shift=4)
    return cv2.resize(fine, shape[::-1], interpolation=cv2.INTER_AREA).astype(np.float32) / 255

"""Made-up species of seeds, and coins."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from finder_training.paint import Picture, Random, blur, coat, colour, noise, outline_cover, spread

_ANGLES = np.linspace(0, 2 * math.pi, 72, endpoint=False)
_CHANCES = {"groove": 0.22, "hilum": 0.25, "stripes": 0.13, "mottles": 0.2, "tip": 0.15, "rim": 0.12, "wing": 0.07}
_CHANCES |= {"hairs": 0.06, "beak": 0.12, "wrinkles": 0.25, "broken": 0.35, "flat": 0.2, "clear": 0.12}


@dataclass(frozen=True)
class Sprite:
    """Hold one seed, unlit and lying along x. `depth` runs from 0 at its edge to 1 at its heart."""

    colours: Picture
    cover: Picture
    opacity: Picture
    depth: Picture
    normals: Picture
    size: float  # the root of its area


class Species:
    """Choose a shape, colours and markings at random, and draw seeds that share them."""

    def __init__(self, rng: Random, size: float, ground: Picture, coin: bool = False) -> None:
        self.size, self.coin = size, coin
        self.has = {name for name, chance in _CHANCES.items() if rng.random() < chance and not coin}
        self.colour = colour(rng, 0.6, 0.25)
        if rng.random() < 0.15:  # hard to see
            self.colour = (ground * spread(rng, 0.5, 1.8) + rng.normal(0, 0.04, 3)).clip(0.02, 1).astype(np.float32)
        while np.abs(np.log((self.colour + 0.08) / (ground + 0.08))).max() < 0.2:
            self.colour = colour(rng)
        self.mark = (colour(rng, 0.6), self.colour * 0.4, self.colour * 0.65, ground)[rng.integers(4)]
        kinds = (rng.uniform(1, 1.25), rng.uniform(1.2, 2), rng.uniform(1.8, 4.5), spread(rng, 4, 18))
        self.elongation = min(kinds[rng.choice(4, p=(0.25, 0.42, 0.29, 0.04))], max(1.5, (size / 3) ** 2))
        if "wing" in self.has:
            self.elongation = rng.uniform(2, 3.6)
        self.taper = rng.uniform(0, 0.45) * (rng.random() < 0.45)
        self.bend = rng.uniform(0, 0.6) * (rng.random() < 0.3)
        self.point = spread(rng, 0.4, 1.7) if rng.random() < 0.6 else 1
        self.lobes, self.lobing = rng.integers(3, 7), rng.uniform(0, 0.65) * (rng.random() < 0.15)
        self.neck = rng.uniform(0, 0.6)
        self.rough = spread(rng, 0.004, 0.045)
        self.variety, self.texture = spread(rng, 0.02, 0.25), spread(rng, 0.005, 0.15)
        self.gloss = rng.uniform(0.1, 0.9) * (rng.random() < 0.45) * ("flat" not in self.has)
        self.shine, self.relief = spread(rng, 8, 120), rng.uniform(0.2, 1) * ("flat" not in self.has)
        self.edge = rng.uniform(-0.1, 0.45) * ("flat" not in self.has)
        if coin:
            self.mark = self.colour * spread(rng, 0.45, 1.4) * rng.uniform(0.85, 1.15, 3).astype(np.float32)
            self.elongation, self.taper, self.bend, self.point, self.lobing, self.rough = 1, 0, 0, 1, 0, 0

    def draw(self, rng: Random) -> Sprite:
        """Draw one seed, a little larger than it will be laid."""
        size = max(self.size * 1.4, 7) if self.size < 40 else self.size
        stretch = math.sqrt(max(1, self.elongation * (1 if self.coin else rng.uniform(0.85, 1.15))))
        long, wide = size * stretch / 1.77, size / stretch / 1.77
        points = self._outline(rng) * (long, wide)
        points -= (points.max(axis=0) + points.min(axis=0)) / 2
        width, height = (2 * (points.max(axis=0) + 2 + 0.4 * size * ("hairs" in self.has))).astype(int) + 1
        cover = outline_cover(points + np.array([width - 1, height - 1]) / 2, (height, width))
        depth = blur(cv2.distanceTransform((cover > 0.4).astype(np.uint8), cv2.DIST_L2, 5), max(0.6, wide / 6))
        depth /= depth.max() + 1e-6
        v, u = np.mgrid[:height, :width].astype(np.float32)
        u, v = (u - (width - 1) / 2) / long, (v - (height - 1) / 2) / wide
        colours = self._colours(rng, u, v, depth, size)
        relief = wide * np.sqrt(1.02 - (1 - depth) ** 2) * (0.1 if self.coin else 1)
        if "wrinkles" in self.has or self.coin:
            relief += size * rng.uniform(0.005, 0.04) * noise(rng, max(1.5, size / rng.uniform(4, 12)), u.shape)
        normals = np.dstack([*(-slope for slope in np.gradient(relief)[::-1]), np.ones_like(u)])
        normals /= np.linalg.norm(normals, axis=2, keepdims=True)
        opacity = cover * (rng.uniform(0.6, 0.9) if "clear" in self.has else 1)
        if "hairs" in self.has:
            hairs = np.zeros(cover.shape, np.uint8)
            middle = np.array([width - 1, height - 1]) / 2
            for root in points[rng.integers(len(points), size=rng.integers(1, 30))]:
                ends = [(middle + root * reach).astype(int).tolist() for reach in (0.9, rng.uniform(1.2, 1.6))]
                cv2.line(hairs, *ends, int(rng.uniform(80, 220)), 1, cv2.LINE_AA)
            opacity = np.maximum(opacity, hairs.astype(np.float32) / 255)
        return Sprite(colours, cover, opacity, depth, normals, size)

    def _outline(self, rng: Random) -> np.ndarray:
        u, sine = np.cos(_ANGLES), np.sin(_ANGLES)
        v = np.sign(sine) * np.abs(sine) ** self.point * (1 + self.taper * u) + self.bend * rng.uniform(0.4, 1) * u**2
        radius = 1 + self.lobing / self.lobes * np.cos(self.lobes * _ANGLES + rng.uniform(0, 6))
        for wave in range(2, 8):
            radius += self.rough * rng.normal() * 2 / wave * np.cos(wave * _ANGLES + rng.uniform(0, 6))
        if "beak" in self.has:
            radius += rng.uniform(0.1, 0.3) * np.exp(-(((_ANGLES - math.pi) / 0.2) ** 2))
        u, v = u * radius, v * radius
        if "wing" in self.has:  # at times on a neck
            v *= 1 - self.neck * np.exp(-(((u + 0.3) / 0.14) ** 2))
        if "broken" in self.has and self.elongation > 1.7 and rng.random() < 0.5:
            tilts = rng.normal(0, 0.35, (2, 1)) * v / self.elongation
            u = u.clip(rng.choice([-2, -2, -0.7]) + tilts[0], rng.uniform(-0.25, 0.6) + tilts[1])
        return np.c_[u, v]

    def _colours(self, rng: Random, u: Picture, v: Picture, depth: Picture, size: float) -> Picture:
        grain = noise(rng, max(1, size / 14), u.shape) + noise(rng, size / 3, u.shape)
        colours = (np.exp(self.texture * grain) * (1 - self.edge * (1 - depth) ** 2))[..., None] * self.colour
        marks = []
        if "groove" in self.has and rng.random() < 0.7:
            marks.append(np.abs(v - rng.normal(0, 0.12) - 0.08 * np.sin(4 * u)) < rng.uniform(0.05, 0.15))
        if "hilum" in self.has and rng.random() < 0.7:
            across = (v - rng.uniform(-0.9, 0.9)) / rng.uniform(0.12, 0.35)
            marks.append(np.hypot((u - rng.normal(0, 0.2)) / rng.uniform(0.15, 0.4), across) < 1)
        if "stripes" in self.has:
            marks.append(np.sin(v * rng.uniform(6, 14) / np.sqrt(1.3 - np.minimum(u**2, 1)) + rng.uniform(0, 6)) > 0.45)
        if "mottles" in self.has:
            marks.append(noise(rng, max(1, size / rng.uniform(4, 14)), u.shape, 1.5) > rng.uniform(0.3, 1.3))
        if "tip" in self.has:
            marks.append(u < rng.uniform(-0.8, -0.4))
        if self.coin:
            marks.append(np.sin(np.hypot(u, v) * rng.uniform(3, 16) + rng.uniform(0, 6)) > rng.uniform(0, 1.3))
            marks.append((noise(rng, max(1, size / rng.uniform(5, 16)), u.shape) > 0.6) & (depth > rng.uniform(0, 0.6)))
        for mark in marks:
            coat(colours, self.mark, blur(mark.astype(np.float32), max(0.5, size / 50)) * rng.uniform(0.4, 1))
        if "rim" in self.has:
            coat(colours, self.colour * (0.5 if self.lobes % 2 else 1.5), ((0.35 - depth) * 8).clip(0, 0.8))
        if "wing" in self.has:
            coat(
                colours,
                self.colour * 0.7 + (0.42, 0.37, 0.28),
                ((np.hypot((u + 0.7) / 0.42, v / (0.8 + self.neck)) - 1) * 8).clip(0, 1),
            )
        return colours.astype(np.float32)

"""Drawn trays of seeds whose places and sizes are known, for tests and the benchmark."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from fieldkey.arrays import Bools, Floats

Colour = tuple[int, int, int]


@dataclass(frozen=True)
class SeedSpecies:
    """How a species' seeds look. `size` is their length against the tray's usual one."""

    colour: Colour
    elongation: float
    size: float = 1.0
    groove: bool = False
    wing: bool = False
    hairs: bool = False


SEED_SPECIES = {
    "bean": SeedSpecies((170, 60, 45), 1.7),
    "coffee": SeedSpecies((88, 62, 38), 1.3, 0.85, groove=True),
    "rice": SeedSpecies((205, 165, 80), 3.6),
    "pea": SeedSpecies((90, 150, 60), 1.12, 0.6),
    "winged": SeedSpecies((95, 60, 35), 2.4, 1.3, wing=True),
    "hairy": SeedSpecies((110, 85, 50), 1.6, 0.8, hairs=True),
}

_FINENESS = 3  # shapes are drawn this many times too large, for smooth edges
_HAIR = 0.25  # of the seed's length
_WING_COLOUR = (200, 170, 115)
_PLACING_TRIES = 2000


@dataclass(frozen=True)
class DrawnSeed:
    """In pixels. The length and width include a wing, but not hairs."""

    x: float
    y: float
    length: float
    width: float
    species: str


@dataclass(frozen=True)
class DrawnTray:
    image: Image.Image
    seeds: tuple[DrawnSeed, ...]
    disc_diameter: float | None


def draw_tray(
    count: int,
    *,
    seed: int,
    species: str | Sequence[str] = "bean",
    background: Colour = (225, 225, 220),
    touching: float = 0.0,
    size: tuple[int, int] = (1600, 1200),
    length: float | None = None,
    uneven_light: float = 0.2,
    shadows: bool = True,
    disc_diameter: float | None = None,
    ruler: bool = False,
    tray_edge: bool = False,
    dust: int = 0,
) -> DrawnTray:
    """Draw `count` seeds of the `SEED_SPECIES` named, in turn.

    `touching` is the share of seeds laid against another, and `uneven_light` the share of the light that the darkest
    corner loses. `length` is the usual seed's in pixels; by default it leaves the tray uncrowded.
    """
    rng = np.random.default_rng(seed)
    names = [species] if isinstance(species, str) else list(species)
    usual = length or min(0.07 * min(size), 0.5 * math.sqrt(size[0] * size[1] / max(count, 1)))
    tray = _Canvas(size, background, shadows)
    if tray_edge:
        tray.add_edge()
    if ruler:
        tray.add_ruler()
    if disc_diameter:
        tray.lay(_disc(disc_diameter), rng)
    seeds: list[DrawnSeed] = []
    for index in range(count):
        name = names[index % len(names)]
        kind = SEED_SPECIES[name]
        long = usual * kind.size * rng.uniform(0.88, 1.12)
        wide = long / kind.elongation * rng.uniform(0.95, 1.05)
        x, y = tray.lay(_seed(kind, long, wide, rng), rng, seeds if rng.random() < touching else ())
        seeds.append(DrawnSeed(x, y, long, wide, name))
    for row, column in rng.integers(0, size[::-1], (dust, 2)):
        tray.pixels[row : row + rng.integers(1, 4), column : column + rng.integers(1, 4)] = 120
    return DrawnTray(tray.photograph(uneven_light, rng), tuple(seeds), disc_diameter)


@dataclass(frozen=True)
class _Sprite:
    colour: Floats
    opacity: Floats


def _grid(reach: float) -> tuple[Floats, Floats]:
    side = 2 * math.ceil(reach + 4)
    steps = (np.arange(side * _FINENESS) + 0.5) / _FINENESS - side / 2
    return steps[None, :], steps[:, None]


def _sprite(colour: Floats, shape: Bools) -> _Sprite:
    side = len(shape) // _FINENESS
    blocks = (side, _FINENESS, side, _FINENESS)
    return _Sprite(colour.reshape(*blocks, 3).mean(axis=(1, 3)), shape.reshape(blocks).mean(axis=(1, 3)))


def _disc(diameter: float) -> _Sprite:
    radius = np.hypot(*_grid(diameter / 2)) / (diameter / 2)
    return _sprite((1 + 0.06 * np.cos(14 * radius))[..., None] * (150, 135, 95), radius <= 1)


def _seed(kind: SeedSpecies, length: float, width: float, rng: np.random.Generator) -> _Sprite:
    x, y = _grid(length * (0.5 + _HAIR * kind.hairs))
    angle = rng.uniform(0, 2 * math.pi)
    along = (x * math.cos(angle) + y * math.sin(angle)) / (length / 2)
    across = (y * math.cos(angle) - x * math.sin(angle)) / (width / 2)
    radius = np.hypot(along, across)
    shape = radius <= 1
    colour = (1.05 - 0.2 * np.minimum(radius, 1) ** 2)[..., None] * kind.colour * rng.uniform(0.92, 1.08)
    if kind.groove:
        colour[np.abs(across - 0.08 * np.sin(4 * along)) < 0.09] *= 0.45
    if kind.wing:
        wing = np.hypot((along + 0.55) / 0.45, across / 0.7) > 1
        colour[wing] = (1 + 0.04 * np.sin(25 * across[wing]))[:, None] * _WING_COLOUR
    if kind.hairs:
        for direction in rng.uniform(0, 2 * math.pi, 24):
            outward = x * math.cos(direction) + y * math.sin(direction)
            aside = y * math.cos(direction) - x * math.sin(direction)
            shape |= (np.abs(aside) < 0.5) & (outward > 0) & (radius < 1 + 2 * _HAIR)
    return _sprite(colour, shape)


class _Canvas:
    """A tray being filled. Nothing is laid over anything else."""

    def __init__(self, size: tuple[int, int], background: Colour, shadows: bool) -> None:
        self.pixels = np.full((size[1], size[0], 3), background, np.float32)
        self.taken = np.zeros(size[::-1], bool)
        self.shadows = shadows

    def add_edge(self) -> None:
        rim = round(0.03 * min(self.taken.shape))
        for inset, colour in ((2 * rim, (70, 72, 78)), (rim, (150, 115, 80))):
            outside = np.ones_like(self.taken)
            outside[inset:-inset, inset:-inset] = False
            self.pixels[outside] = colour
            self.taken |= outside

    def add_ruler(self) -> None:
        height, width = self.taken.shape
        long, wide = round(0.6 * width), round(0.07 * height)
        ruler = Image.new("RGB", (long, wide), (235, 205, 90))
        pen = ImageDraw.Draw(ruler)
        for mark, x in enumerate(np.linspace(0.02 * long, 0.98 * long, 101)):
            pen.line([(x, 0), (x, wide * (0.2 if mark % 5 else 0.4))], fill="black", width=2)
            if mark % 10 == 0:
                pen.text((x, 0.65 * wide), str(mark // 10), fill="black", anchor="mm", font_size=0.3 * wide)
        box = np.s_[round(0.83 * height) :, round(0.2 * width) :]
        self.pixels[box][:wide, :long] = np.asarray(ruler)
        self.taken[box][:wide, :long] = True

    def lay(self, sprite: _Sprite, rng: np.random.Generator, against: Sequence[DrawnSeed] = ()) -> tuple[float, float]:
        """Lay a sprite clear of everything, or touching one of the seeds given; return where its centre is."""
        side = len(sprite.opacity)
        body = sprite.opacity > 0.5
        with_room = ndimage.binary_dilation(body, iterations=4)
        for _ in range(_PLACING_TRIES):
            if against:
                corner = self._slide_out(body, against[int(rng.integers(len(against)))], rng.uniform(0, 2 * math.pi))
            else:
                top, left = (int(rng.integers(max(1, extent - side))) for extent in self.taken.shape)
                corner = (top, left) if self._is_free(with_room, top, left) else None
            if corner is not None:
                self._paint(sprite, np.s_[corner[0] : corner[0] + side, corner[1] : corner[1] + side])
                return corner[1] + side / 2, corner[0] + side / 2
        raise ValueError("The seeds do not fit on the tray. Ask for fewer or shorter seeds, or a larger size.")

    def _slide_out(self, body: Bools, neighbour: DrawnSeed, direction: float) -> tuple[int, int] | None:
        for distance in range(math.ceil((neighbour.length + len(body)) / 2)):
            top = round(neighbour.y + distance * math.sin(direction) - len(body) / 2)
            left = round(neighbour.x + distance * math.cos(direction) - len(body) / 2)
            if self._is_free(body, top, left):
                return top, left
        return None

    def _is_free(self, shape: Bools, top: int, left: int) -> bool:
        under = self.taken[top : top + len(shape), left : left + len(shape)]
        return min(top, left) >= 0 and under.shape == shape.shape and not (under & shape).any()

    def _paint(self, sprite: _Sprite, box: tuple[slice, slice]) -> None:
        if self.shadows:
            shadow = ndimage.gaussian_filter(ndimage.shift(sprite.opacity, (3, 2), order=0), 1.5)
            self.pixels[box] *= (1 - 0.3 * shadow * ~self.taken[box])[..., None]
        self.pixels[box] += sprite.opacity[..., None] * (sprite.colour - self.pixels[box])
        self.taken[box] |= sprite.opacity > 0.5

    def photograph(self, uneven_light: float, rng: np.random.Generator) -> Image.Image:
        height, width = self.taken.shape
        lamp_x, lamp_y = rng.uniform(0.2, 0.8, 2)
        away = (np.linspace(0, 1, width) - lamp_x) ** 2 + (np.linspace(0, 1, height)[:, None] - lamp_y) ** 2
        self.pixels *= (1 - uneven_light * away / away.max())[..., None]
        self.pixels += 2 * rng.standard_normal(self.pixels.shape, dtype=np.float32)
        return Image.fromarray(self.pixels.clip(0, 255).round().astype(np.uint8))

"""Drawings of invented plants, so that the demo and the tests need no real photos."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from fieldkey.arrays import Floats
from fieldkey.errors import FieldkeyError

Colour = tuple[int, int, int]

_OVERSAMPLING = 2  # Pillow draws without smoothing, so draw large and shrink
_GROUNDS = ((205, 190, 160), (225, 222, 212), (170, 172, 178), (190, 165, 135), (185, 200, 212))
_HAZARD_ADVICE = "Do not eat. Wash your hands after touching it."


@dataclass(frozen=True)
class Leaf:
    """Describes how a species' leaf looks. Lengths are fractions of the blade's length."""

    colour: Colour
    vein_colour: Colour
    half_width: float
    widest_at: float
    vein_pairs: int
    teeth: int = 0
    lobes: int = 0
    spot_colour: Colour | None = None


@dataclass(frozen=True)
class Species:
    """Describes an invented plant."""

    label: str
    common_name: str
    genus: str
    family: str
    hazard: str
    leaf: Leaf


# Exemplum has broad leaves, Fictum narrow ones and Simulacrum lobed ones.
SPECIES = (
    Species(
        "Exemplum ovatum", "Smooth sampleleaf", "Exemplum", "Exemplaceae", "",
        Leaf((72, 140, 62), (175, 210, 135), 0.32, 0.4, 5),
    ),
    Species(
        "Exemplum serratum", "Toothed sampleleaf", "Exemplum", "Exemplaceae", "",
        Leaf((52, 118, 66), (24, 66, 38), 0.30, 0.4, 9, teeth=13),
    ),
    Species(
        "Fictum angustum", "Plain fibwort", "Fictum", "Exemplaceae", "",
        Leaf((128, 158, 58), (215, 225, 150), 0.12, 0.45, 7),
    ),
    Species(
        "Fictum maculatum", "Spotted fibwort", "Fictum", "Exemplaceae", "poisonous",
        Leaf((116, 152, 66), (200, 215, 145), 0.14, 0.45, 7, spot_colour=(88, 34, 66)),
    ),
    Species(
        "Simulacrum lobatum", "Green mock-oak", "Simulacrum", "Simulacraceae", "",
        Leaf((88, 124, 48), (190, 200, 120), 0.33, 0.6, 4, lobes=4),
    ),
    Species(
        "Simulacrum rubrum", "Red mock-oak", "Simulacrum", "Simulacraceae", "poisonous",
        Leaf((160, 66, 44), (235, 175, 110), 0.31, 0.55, 6, lobes=6),
    ),
)  # fmt: skip


def draw_specimen(label: str, seed: int, size: tuple[int, int] = (256, 256)) -> Image.Image:
    """Draw one leaf of a species, lying on the ground. Each seed gives another individual."""
    return _draw_specimen(_species(label), _random(label, seed), size)


def draw_other_subject(seed: int, size: tuple[int, int] = (256, 256)) -> Image.Image:
    """Draw something that is nothing like a leaf: a street, a grid, a page of writing or a chart."""
    random = _random("other subject", seed)
    image = Image.new("RGB", size, _any_colour(random, 170, 256))
    subjects = (_draw_street, _draw_grid, _draw_writing, _draw_chart)
    subjects[seed % len(subjects)](ImageDraw.Draw(image), random, *size)
    return image


def draw_collection(folder: Path, per_class: int, *, seed: int = 0, labels: Sequence[str] | None = None) -> None:
    """Write `folder/LABEL/NNN.jpg`. Collections with different seeds share no drawing."""
    for species in _chosen(labels):
        (folder / species.label).mkdir(parents=True, exist_ok=True)
        for number in range(1, per_class + 1):
            image = _draw_specimen(species, _random(species.label, seed, number), (256, 256))
            image.save(folder / species.label / f"{number:03}.jpg", quality=90)


def write_classes_table(path: Path, labels: Sequence[str] | None = None) -> None:
    """Write the table of names, taxonomy and hazards that `train --classes` reads."""
    rows = [
        (each.label, each.common_name, each.genus, each.family, each.hazard, each.hazard and _HAZARD_ADVICE)
        for each in _chosen(labels)
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("label", "common_name", "genus", "family", "hazard", "advice"), *rows])


def _species(label: str) -> Species:
    by_label = {species.label: species for species in SPECIES}
    if label not in by_label:
        raise FieldkeyError(f"There is no drawing of '{label}'. Choose from: {', '.join(by_label)}.")
    return by_label[label]


def _chosen(labels: Sequence[str] | None) -> Sequence[Species]:
    return SPECIES if labels is None else [_species(label) for label in labels]


def _random(*identity: str | int) -> np.random.Generator:
    return np.random.default_rng(list(repr([str(part) for part in identity]).encode()))


def _any_colour(random: np.random.Generator, low: int = 0, high: int = 256) -> tuple[int, ...]:
    return tuple(random.integers(low, high, 3).tolist())


def _tinted(colour: Colour, tint: Floats | float) -> tuple[int, ...]:
    return tuple(np.clip(np.multiply(colour, tint), 0, 255).astype(int).tolist())


def _draw_specimen(species: Species, random: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    ground = _draw_ground(random, size)
    layer = Image.new("RGBa", (size[0] * _OVERSAMPLING, size[1] * _OVERSAMPLING))
    _draw_leaf(layer, species.leaf, random)
    leaf = layer.reduce(_OVERSAMPLING).convert("RGBA")
    ground.paste(leaf, mask=leaf)
    grain = random.integers(-5, 6, (size[1], size[0], 1), dtype=np.int16)
    return Image.fromarray((np.asarray(ground) + grain).clip(0, 255).astype(np.uint8))


def _draw_ground(random: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    """Draw blotchy ground strewn with grit."""
    colour = _GROUNDS[random.integers(len(_GROUNDS))]
    cells = int(random.integers(4, 10))
    blotches = np.multiply(colour, random.normal(1, 0.08, (cells, cells, 1))) + random.normal(0, 5, 3)
    ground = Image.fromarray(blotches.clip(0, 255).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(ground)
    for x, y, radius, shade in random.random((random.integers(20, 70), 4)):
        centre = (x * size[0], y * size[1])
        pen.circle(centre, min(size) * (0.003 + 0.012 * radius**3), _tinted(colour, 0.7 + 0.5 * shade))
    return ground


def _draw_leaf(layer: Image.Image, leaf: Leaf, random: np.random.Generator) -> None:
    """Draw a leaf from points `along` the midrib, from 0 at the base to 1 at the tip, and `across` it."""
    length = min(layer.size) * random.uniform(0.6, 0.8)
    place = _placement(random, layer.size, length)
    tint = random.uniform(0.85, 1.15) * random.uniform(0.94, 1.06, 3)
    vein_colour = _tinted(leaf.vein_colour, tint)
    line = max(1, round(length / 130))
    along = np.linspace(0, 1, 240)
    margin = _margin(leaf, along, random)
    sweep = 0.25 / leaf.lobes if leaf.lobes else 0.13  # a vein stays inside its lobe
    pen = ImageDraw.Draw(layer)

    for side, light in ((1, 1.0), (-1, random.uniform(0.84, 0.96))):
        edge = place(along, side * margin)
        pen.polygon(edge + place(along[::-8], np.zeros(30)), _tinted(leaf.colour, tint * light))
        pen.line(edge, _tinted(leaf.colour, tint * 0.6), line)
        for tip in (np.arange(leaf.vein_pairs) + 0.5) / leaf.vein_pairs:
            reach = np.linspace(0, 1, 6)
            across = side * 0.88 * np.interp(tip, along, margin) * reach
            pen.line(place(tip - min(sweep, 0.7 * tip) * (1 - reach**1.5), across), vein_colour, line)
    stalk, midrib = np.linspace(-0.13, 0.02, 4), np.linspace(0, 0.96, 20)
    pen.line(place(stalk, np.zeros(4)), _tinted(leaf.colour, tint * 0.6), 3 * line)
    pen.line(place(midrib, np.zeros(20)), vein_colour, 2 * line)
    if leaf.spot_colour:
        spots = np.linspace(0.12, 0.85, random.integers(11, 18))
        across = np.interp(spots, along, margin) * random.uniform(-0.7, 0.7, len(spots))
        for centre in place(spots, across):
            pen.circle(centre, length * random.uniform(0.014, 0.028), _tinted(leaf.spot_colour, tint))


def _margin(leaf: Leaf, along: Floats, random: np.random.Generator) -> Floats:
    """Give the distance from the midrib to the edge."""
    skew = np.log(0.5) / np.log(leaf.widest_at + random.uniform(-0.04, 0.04))
    margin = leaf.half_width * random.uniform(0.88, 1.12) * np.abs(np.sin(np.pi * along**skew)) ** 0.9
    if leaf.lobes:
        margin *= 0.35 + 0.75 * np.abs(np.sin(np.pi * leaf.lobes * along)) ** 1.2
    if leaf.teeth:
        margin *= 0.86 + 0.24 * (along * (leaf.teeth + random.integers(-1, 3)) % 1)
    return margin


def _placement(
    random: np.random.Generator, size: tuple[int, int], length: float
) -> Callable[[Floats, Floats], list[tuple[float, float]]]:
    """Make a map from a leaf's own coordinates to pixels, which bends, turns and moves it."""
    bend = random.uniform(-0.35, 0.35)
    turn = np.exp(2j * np.pi * random.random())
    x, y = np.divide(size, 2) + random.uniform(-0.3, 0.3, 2) * np.subtract(size, length)

    def place(along: Floats, across: Floats) -> list[tuple[float, float]]:
        offset = along - 0.44
        points = (offset + 1j * (across + bend * offset**2)) * turn * length
        return list(zip((x + points.real).tolist(), (y + points.imag).tolist(), strict=True))

    return place


def _draw_street(pen: ImageDraw.ImageDraw, random: np.random.Generator, width: int, height: int) -> None:
    road, houses = height * random.uniform(0.7, 0.9), int(random.integers(2, 5))
    pen.rectangle((0, road, width, height), _any_colour(random, 70, 100))
    plot = width / houses
    for left in np.arange(houses) * plot:
        eaves = road - height * random.uniform(0.25, 0.5)
        pen.rectangle((left + 0.06 * plot, eaves, left + 0.94 * plot, road), _any_colour(random), "black")
        roof = [(left, eaves), (left + plot / 2, eaves - 0.15 * height), (left + plot, eaves)]
        pen.polygon(roof, _any_colour(random, 20, 120))
        for x in (left + 0.2 * plot, left + 0.6 * plot):
            for y in np.arange(eaves + 0.03 * height, road - 0.09 * height, 0.12 * height):
                pen.rectangle((x, y, x + 0.2 * plot, y + 0.07 * height), "white", "black")


def _draw_grid(pen: ImageDraw.ImageDraw, random: np.random.Generator, width: int, height: int) -> None:
    step = max(width, height) / random.integers(4, 13)
    colours = [_any_colour(random) for _ in range(3)]
    for x in np.arange(0, width, step):
        for y in np.arange(0, height, step):
            pen.rectangle((x, y, x + step, y + step), colours[random.integers(len(colours))], "black")


def _draw_writing(pen: ImageDraw.ImageDraw, random: np.random.Generator, width: int, height: int) -> None:
    ink, step = _any_colour(random, 0, 90), max(width, height) / random.integers(10, 18)
    for y in np.arange(step, height - step, 1.3 * step):
        for x in np.arange(step, width * random.uniform(0.6, 0.92), 0.7 * step):
            if random.random() < 0.85:
                strokes = (x, y) + random.integers(0, 3, (5, 2)) * (0.22 * step, 0.35 * step)
                pen.line(strokes.ravel().tolist(), ink, max(1, round(step / 10)))


def _draw_chart(pen: ImageDraw.ImageDraw, random: np.random.Generator, width: int, height: int) -> None:
    for y in np.linspace(0.1, 0.9, 6) * height:
        pen.line((0.06 * width, y, 0.94 * width, y), "grey")
    edges = np.linspace(0.1, 0.92, random.integers(5, 11)) * width
    for left in edges[:-1]:
        top, right = height * random.uniform(0.1, 0.8), left + 0.75 * (edges[1] - edges[0])
        pen.rectangle((left, top, right, 0.9 * height), _any_colour(random), "black")

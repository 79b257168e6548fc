"""Real seeds, cut from photos of trays, pasted on generated soil and rock, and on photos of bark."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from fieldkey.counting.cutouts import Cutout, cut_out
from fieldkey.counting.finding import find_objects
from fieldkey.counting.measures import measure
from fieldkey.counting.scale import find_disc
from fieldkey.images.decode import decode

SIZE = (1200, 900)
_LENGTHS = (45, 85)  # px, of a composite's usual seed


def seeds_of(tray: Path) -> list[Cutout]:
    image = decode(tray).image
    pixels = np.asarray(image)
    blobs = find_objects(pixels).blobs
    if disc := find_disc(blobs, pixels):
        blobs = [blob for blob in blobs if blob is not disc.blob]
    return [cut_out(blob, measure(blob, pixels).length, image) for blob in blobs]


def soil(random: np.random.Generator) -> Image.Image:
    """Brown crumbs, with grit and pebbles up to a seed's size."""
    ground = _texture(np.array([105, 78, 55]) * random.uniform(0.7, 1.4), 0.13, random)
    for radius in np.r_[random.uniform(2, 8, 700), random.uniform(10, 30, 25)]:
        angles = np.linspace(0, 2 * np.pi, 9, endpoint=False) + random.uniform(0, 0.6, 9)
        size = int(2 * radius + 4)
        corners = size / 2 + radius * random.uniform(0.65, 1, 9) * np.array([np.cos(angles), np.sin(angles)])
        pebble = _texture(np.array([130, 118, 104]) * random.uniform(0.45, 1.35), 0.07, random, (size, size))
        shape = Image.new("L", pebble.size)
        ImageDraw.Draw(shape).polygon(corners.T.ravel().tolist(), 255)
        pebble.putalpha(shape.filter(ImageFilter.GaussianBlur(0.7)))
        _lay(ground, pebble, *random.uniform(0, SIZE))
    return ground


def rock(random: np.random.Generator) -> Image.Image:
    """Mottled grey, with cracks."""
    ground = _texture(np.array([140, 138, 132]) * random.uniform(0.7, 1.2), 0.15, random)
    for _ in range(12):
        path = random.uniform(0, SIZE) + np.cumsum(random.normal(random.normal(0, 12, 2), 10, (30, 2)), axis=0)
        ImageDraw.Draw(ground).line(path.ravel().tolist(), (45, 42, 40), int(random.integers(1, 5)))
    return ground


def terrazzo(random: np.random.Generator) -> Image.Image:
    """A polished floor: rounded chips of a few colours, close together in cement."""
    ground = _texture(np.array([165, 160, 150]) * random.uniform(0.6, 1.2), 0.02, random)
    colours, usual = random.uniform(30, 240, (3, 1)) * random.uniform(0.85, 1.05, (3, 3)), random.uniform(3, 8)
    pen = ImageDraw.Draw(ground)
    for radius in usual * random.lognormal(0, 0.35, int(random.uniform(0.03, 0.12) * np.prod(SIZE) / usual**2)):
        angles = np.linspace(0, 2 * np.pi, 8, endpoint=False) + random.uniform(0, 0.6, 8)
        corners = random.uniform(0, SIZE) + (radius * random.uniform(0.7, 1, 8) * [np.cos(angles), np.sin(angles)]).T
        colour = colours[random.integers(3)] * random.uniform(0.9, 1.1)
        pen.polygon(corners.ravel().tolist(), tuple(colour.clip(0, 255).astype(int)))
    return ground.filter(ImageFilter.GaussianBlur(0.8))


def plate(ground: Image.Image, seeds: Sequence[tuple[str, Cutout]], count: int, random: np.random.Generator) -> None:
    """Lay a plate of seeds on a ground, sometimes on a mat or a stool that hides part of the ground."""
    radius, middle = random.uniform(0.22, 0.36) * SIZE[1], np.array(SIZE) * random.uniform(0.44, 0.56, 2)
    under = (radius * random.uniform(1, 1.5), random.uniform(40, 200, 3))
    for reach, colour in (under, (radius, np.full(3, random.uniform(195, 235)))):
        disc = _texture(colour, 0.006, random, (side := int(2 * reach), side))
        shape = Image.new("L", disc.size)
        ImageDraw.Draw(shape).ellipse((0, 0, side - 1, side - 1), 255)
        disc.putalpha(shape)
        _lay(ground, disc, *middle)
    length, places = min(random.uniform(16, 34), 1.1 * radius / np.sqrt(count)), np.empty((0, 2))
    while len(places) < count:
        place = random.uniform(-radius, radius, 2)
        if np.hypot(*place) < 0.85 * radius and (np.hypot(*(places - place).T) > 0.95 * length).all():
            cutout = seeds[random.integers(len(seeds))][1]
            seed = cutout.scaled(length * random.uniform(0.9, 1.1) / cutout.length)
            _lay(ground, seed.rotate(random.uniform(0, 360), Image.Resampling.BICUBIC, expand=True), *(middle + place))
            places = np.vstack([places, place])


def bark(photo: Path) -> Image.Image:
    return ImageOps.fit(decode(photo).image, SIZE, Image.Resampling.BICUBIC)


def sow(
    ground: Image.Image, seeds: Sequence[tuple[str, Cutout]], count: int, random: np.random.Generator
) -> list[tuple[str, float, float, float]]:
    """Lay seeds apart from one another. Returns each one's label, x, y and length."""
    usual, sown = random.uniform(*_LENGTHS), []
    while len(sown) < count:
        x, y = random.uniform(usual, np.array(SIZE) - usual)
        if all(np.hypot(x - other[1], y - other[2]) > 1.2 * usual for other in sown):
            label, cutout = seeds[random.integers(len(seeds))]
            length = usual * random.uniform(0.85, 1.15)
            seed = cutout.scaled(length / cutout.length)
            _lay(ground, seed.rotate(random.uniform(0, 360), Image.Resampling.BICUBIC, expand=True), x, y)
            sown.append((label, x, y, length))
    return sown


def _lay(ground: Image.Image, thing: Image.Image, x: float, y: float) -> None:
    left, top, reach = round(x - thing.width / 2), round(y - thing.height / 2), max(1, thing.width // 16)
    shadow = ImageOps.expand(thing.getchannel("A"), 2 * reach).filter(ImageFilter.GaussianBlur(reach))
    ground.paste("black", (left - reach, top - reach), shadow.point(lambda value: value // 2))
    ground.paste(thing, (left, top), thing)


def _texture(
    colour: np.ndarray, depth: float, random: np.random.Generator, size: tuple[int, int] = SIZE
) -> Image.Image:
    def noise(grain: int) -> np.ndarray:
        coarse = random.normal(size=(size[1] // grain + 2, size[0] // grain + 2)).astype(np.float32)
        return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC))

    light = np.exp(depth * sum(noise(grain) for grain in (2, 4, 9, 20, 60)))
    tint = 1 + 0.03 * noise(30)[..., None] * np.array([1, 0, -1])
    return Image.fromarray(np.clip(colour * light[..., None] * tint, 0, 255).astype(np.uint8))

"""Whole drawn scenes, with the maps that the network should give for them."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from finder_training import grounds
from finder_training.paint import SIDE, Picture, Random, blur, spread
from finder_training.seeds import Species, Sprite

# Sizes are roots of areas, in pixels. Between too small and clear, and clear and too large, any answer will do.
_TOO_SMALL, _CLEAR, _TOO_LARGE = 4.5, (6.5, 44), 60
_MARGIN = 128  # seeds may lie across the picture's edge
_INNER = np.s_[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]


class _Layer:
    """Collect seeds on a clear sheet, to be laid on the ground with their shadows."""

    def __init__(self, rng: Random, floor: NDArray[np.bool_]) -> None:
        side = SIDE + 2 * _MARGIN
        self.rng, self.floor = rng, floor
        self.paint = np.zeros((side, side, 4), np.float32)  # premultiplied
        self.cover, self.depth = np.zeros((2, side, side), np.float32)
        self.labels = np.zeros((side, side), np.int32)
        self.areas, self.places = [1], []
        self.lamp, self.slant = rng.uniform(0, 2 * math.pi), rng.uniform(0, 1.1)
        self.memory = rng.choice([6, 20, 1000])  # how far back a neighbour is chosen: chains, or tight packs
        self.contact = rng.uniform(0, 0.5) * (rng.random() < 0.6)

    def lay(
        self, species: Species, sprite: Sprite, size: float, touching: bool, overlap: float, at: np.ndarray
    ) -> None:
        """Lay a seed at a place, or slide it out from an earlier one until it overlaps no more than allowed."""
        rng = self.rng
        turn, zoom = rng.uniform(0, 2 * math.pi), size / sprite.size
        neighbour = (
            self.places[-rng.integers(1, min(len(self.places), self.memory) + 1)] if touching and self.places else None
        )
        if neighbour is not None and rng.random() < 0.55:  # long seeds tend to lie side by side
            turn = neighbour[1] + rng.normal(0, 0.15)
        height, width = sprite.cover.shape
        cos, sin = zoom * math.cos(turn), zoom * math.sin(turn)
        across, down = int(abs(cos) * width + abs(sin) * height) + 3, int(abs(sin) * width + abs(cos) * height) + 3
        warp = np.array([[cos, -sin, 0], [sin, cos, 0]])
        warp[:, 2] = np.array([across, down]) / 2 - warp[:, :2] @ (width / 2, height / 2) + rng.uniform(-0.5, 0.5, 2)
        cover = cv2.warpAffine(sprite.cover, warp, (across, down))
        body = cover > 0.5
        area, way = np.count_nonzero(body), rng.uniform(0, 2 * math.pi)
        x, y = at if neighbour is None else neighbour[0]
        stride = max(0.7, size / 16)
        for step in range(1) if neighbour is None else range(4, 50):
            place = x + step * stride * math.cos(way), y + step * stride * math.sin(way)
            left, top = int(place[0] + _MARGIN - across / 2), int(place[1] + _MARGIN - down / 2)
            box = np.s_[top : top + down, left : left + across]
            if min(top, left) < 0 or self.labels[box].shape != body.shape:
                return
            if np.count_nonzero(self.labels[box][body]) <= overlap * area:
                break
        else:
            return
        if not area or not self.floor[min(max(int(place[1]), 0), SIDE - 1), min(max(int(place[0]), 0), SIDE - 1)]:
            return
        paint = cv2.warpAffine(self._lit(species, sprite, turn), warp, (across, down))
        if self.contact:
            self.paint[box][..., :3] *= 1 - self.contact * blur(cover, max(0.6, size / 18))[..., None]
        self.paint[box] = paint + self.paint[box] * (1 - paint[..., 3:])
        self.cover[box] = np.minimum(1, self.cover[box] + cover)
        self.depth[box][body] = cv2.warpAffine(sprite.depth, warp, (across, down))[body]
        self.labels[box][body] = len(self.areas)
        self.areas.append(area)
        self.places.append((place, turn))

    def _lit(self, species: Species, sprite: Sprite, turn: float) -> Picture:
        lean = math.sin(self.slant)
        lamp = np.array([lean * math.cos(self.lamp - turn), lean * math.sin(self.lamp - turn), math.cos(self.slant)])
        halfway = (lamp + np.array([0, 0, 1])) / (2 * math.cos(self.slant / 2))
        shade = 1 + species.relief * 0.7 * ((sprite.normals @ lamp.astype(np.float32)).clip(0) - 0.8)
        tint = np.exp(species.variety * (self.rng.normal() + 0.35 * self.rng.normal(size=3))).astype(np.float32)
        colours = sprite.colours * tint * shade[..., None]
        if species.gloss:
            glint = (sprite.normals @ halfway.astype(np.float32)).clip(0.5) ** species.shine
            colours += (species.gloss * glint)[..., None]
        return np.dstack([colours * sprite.opacity[..., None], sprite.opacity])

    def put_on(self, ground: Picture, size: float) -> None:
        """Cast the seeds' shadows on the ground, and lay them on it."""
        rng = self.rng
        for way in (self.lamp, rng.uniform(0, 6))[: rng.choice(3, p=(0.2, 0.6, 0.2))]:
            reach = size * rng.uniform(0, 0.45) * (0.3 + self.slant)
            shift = np.array([[1, 0, -reach * math.cos(way) - _MARGIN], [0, 1, -reach * math.sin(way) - _MARGIN]])
            shadow = blur(cv2.warpAffine(self.cover, shift, (SIDE, SIDE)), min(8, 0.4 + size * spread(rng, 0.005, 0.2)))
            ground *= 1 - rng.uniform(0.1, 0.7) * shadow[..., None]
        paint = self.paint[_INNER]
        ground[:] = paint[..., :3] + ground * (1 - paint[..., 3:])

    def targets(self) -> Picture:
        """Give the maps of seeds, cores, heaps and seeds too small to read; and then the weight of the first two."""
        areas = np.array(self.areas)
        sizes, seen = np.sqrt(areas), np.bincount(self.labels.ravel(), minlength=len(areas)) / areas
        labels, cover = self.labels[_INNER], self.cover[_INNER]
        is_seed = np.arange(len(areas)) > 0
        readable = is_seed & (sizes > _TOO_SMALL) & (sizes < _TOO_LARGE)
        either = readable & ((sizes < _CLEAR[0]) | (sizes > _CLEAR[1]) | (seen < 0.5))
        cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
        grown = cv2.dilate(labels.astype(np.float32), np.ones((3, 3))).astype(int)
        lowest = cv2.erode(np.where(labels, labels, 1e6).astype(np.float32), cross)
        apart = (cv2.dilate(labels.astype(np.float32), cross) == labels) & (lowest == labels)
        core = readable[labels] & (self.depth[_INNER] > 0.47) & apart
        contacts = cv2.dilate((~apart & (labels > 0)).astype(np.float32), np.ones((3, 3)))
        weight = ~either[grown] * np.where(
            contacts, 1, np.where(grown, (5 / sizes[grown].clip(1)).clip(0.2, 0.45), 0.2)
        )
        buried = blur((is_seed & (seen < 0.62))[labels].astype(np.float32), float(np.median(sizes).clip(2, 20)) * 0.6)
        small = (is_seed & (sizes < _CLEAR[0] + 1))[grown]
        return np.dstack([cover * readable[grown], core, (buried * 12).clip(0, 1) * cover, small, weight])


def _sow(rng: Random, layer: _Layer, species: Species, count: int, heap: bool = False) -> None:
    sprites = [species.draw(rng) for _ in range(min(count, 5))]
    touching = rng.choice([0, rng.uniform(0, 0.6), rng.uniform(0.6, 1)], p=(0.2, 0.45, 0.35))
    overlap, variety = rng.choice([0.01, 0.04, 0.1, 0.22], p=(0.35, 0.35, 0.2, 0.1)), spread(rng, 0.03, 0.2)
    middle, reach = rng.uniform(40, SIDE - 40, 2), species.size * math.sqrt(count) * rng.uniform(0.1, 0.28)
    pitch = species.size * math.sqrt(species.elongation) * rng.uniform(1.3, 3) if rng.random() < 0.07 else 0
    for _ in range(count):
        size = species.size * math.exp(variety * rng.normal())
        at = rng.normal(middle, reach) if heap else rng.uniform(0, SIDE, 2)
        if pitch and not heap:
            at = np.round(at / pitch) * pitch
        against = not heap and not pitch and rng.random() < touching
        layer.lay(species, sprites[rng.integers(len(sprites))], size, against, 1 if heap else overlap, at)


def _photograph(rng: Random, picture: Picture, size: float) -> NDArray[np.uint8]:
    picture *= grounds.lighting(rng)[..., None]
    if rng.random() < 0.5:
        picture = blur(picture, rng.uniform(0.3, min(1.8, 0.4 + size / 14)))
    if rng.random() < 0.25:  # phones sharpen
        picture += rng.uniform(0.3, 1.2) * (picture - blur(picture, rng.uniform(0.8, 2)))
    picture += spread(rng, 0.001, 0.025) * rng.standard_normal((SIDE, SIDE, rng.choice([1, 3])), np.float32)
    pixels = (picture * 255 + 0.5).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.45:
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])[1], 1)
    return pixels


def draw_scene(seed: int, number: int) -> NDArray[np.uint8]:
    """Draw a scene as eight channels: red, green, blue, and the five of `_Layer.targets`."""
    rng = np.random.default_rng([seed, number])
    size = (spread(rng, 1.5, 7), spread(rng, 7, 42), spread(rng, 42, 130))[rng.choice(3, p=(0.12, 0.8, 0.08))]
    picture, floor = grounds.surface(rng), np.ones((SIDE, SIDE), bool)
    if rng.random() < 0.4:
        inside = grounds.dish(rng, picture, size)
        floor = inside if rng.random() < 0.8 and inside.any() else floor
    ground = np.median(picture[floor][::7], axis=0)
    for _ in range(rng.choice(5, p=(0.4, 0.18, 0.15, 0.12, 0.15))):
        floor &= ~grounds.printed_thing(rng, picture) | (rng.random() < 0.15)
    if rng.random() < 0.55:
        grounds.dirt(rng, picture, size)
    if rng.random() < 0.18:
        grounds.flecks(rng, picture)
    if rng.random() < 0.1:
        grounds.scribble(rng, picture)
    for _ in range(rng.choice(3, p=(0.65, 0.25, 0.1))):
        grounds.glare(rng, picture)
    layer = _Layer(rng, floor)
    if rng.random() < 0.15:
        _sow(rng, layer, Species(rng, spread(rng, 10, 70), ground, coin=True), 1)
    if rng.random() < 0.87:
        species, most = Species(rng, size, ground), min(330, 1.5 * (SIDE / size) ** 2)
        for _ in range(rng.choice(4, p=(0.86, 0.06, 0.04, 0.04))):
            _sow(rng, layer, species, int(spread(rng, 5, max(9, most / 3))), heap=True)
        _sow(rng, layer, species, int(spread(rng, 1, most) if rng.random() < 0.5 else rng.uniform(0.1, 1) * most) + 1)
        for _ in range(rng.choice(4, p=(0.7, 0.16, 0.08, 0.06))):
            other = Species(rng, min(100, max(2, size * spread(rng, 0.3, 2.2))), ground)
            _sow(rng, layer, other, int(spread(rng, 1, 20)))
    layer.put_on(picture, size)
    return np.dstack([_photograph(rng, picture, size), (layer.targets() * 255 + 0.5).astype(np.uint8)])

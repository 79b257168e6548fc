"""What seeds lie on and beside: papers, cloth, wood, floors, soil, dishes, print and dirt."""

import math
import string
from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from finder_training.paint import SIDE, Picture, Random, X, Y, axes, blur, coat, colour, noise, spread

_FOLDER = Path(matplotlib.get_data_path(), "fonts", "ttf")
_FONTS = sorted(
    font for name in ("DejaVu*[!y]", "STIXGeneral*", "cm[rst][s1t]*") for font in _FOLDER.glob(f"{name}.ttf")
)
_LETTERS = list(string.ascii_letters + string.digits * 3 + "OoO000      -.:,")


def surface(rng: Random, plain: float = 0.45) -> Picture:
    """Draw one material, from edge to edge."""
    base = colour(rng, 0.25, 0.5)
    light = spread(rng, 0.002, 0.04) * (noise(rng, spread(rng, 1, 4)) + noise(rng, spread(rng, 8, 80)))
    kind = "plain" if rng.random() < plain else rng.choice(["ruled", "cloth", "wood", "speckled", "rough", "patchy"])
    u, v = axes(rng)
    if kind == "cloth":
        pitch = spread(rng, 0.4, 2.5)
        weft, warp = np.sin(u * pitch + 0.5 * noise(rng, 12)), np.sin(v * pitch + 0.5 * noise(rng, 12))
        light += spread(rng, 0.03, 0.25) * ((weft * warp if rng.random() < 0.5 else weft + warp) + noise(rng, 1.5))
    elif kind == "wood":
        grain = noise(rng, spread(rng, 1, 5), stretch=20) + np.sin(
            Y / spread(rng, 1, 9) + 2 * noise(rng, 40, stretch=3)
        )
        light += spread(rng, 0.03, 0.2) * cv2.remap(grain, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    elif kind == "rough":
        light += sum(spread(rng, 0.03, 0.22) * noise(rng, grain * rng.uniform(1, 2)) for grain in (1, 2.5, 6, 14, 35))
    picture = np.exp(light)[..., None] * base
    if kind == "ruled":
        pitch, thick, ink = spread(rng, 3, 70), spread(rng, 0.4, 2), colour(rng)
        for along in (u, v)[: rng.integers(1, 3)]:
            coat(picture, ink, (thick - np.abs(along % pitch - pitch / 2)).clip(0, 1) * rng.uniform(0.15, 0.8))
    elif kind == "speckled":
        grain = spread(rng, 1, 8)
        for _ in range(rng.integers(1, 5)):
            chips = noise(rng, grain * rng.uniform(1, 1.6)) + 0.6 * noise(rng, max(1, grain / 2))
            ink = colour(rng) if rng.random() < 0.4 else (base * spread(rng, 0.25, 3)).clip(0, 1)
            coat(picture, ink, ((chips - rng.uniform(0.7, 2.4)) * 4).clip(0, 1) * rng.uniform(0.4, 1))
    elif kind == "patchy":
        for _ in range(rng.integers(1, 5)):
            patch = noise(rng, spread(rng, 30, 150)) + spread(rng, 0.01, 0.4) * noise(rng, spread(rng, 2, 15))
            coat(picture, colour(rng), ((patch - rng.uniform(0, 1)) * spread(rng, 1, 30)).clip(0, 1))
    if kind in ("rough", "speckled") and rng.random() < 0.6:
        _stones(rng, picture, base)
    return picture.astype(np.float32)


def _stones(rng: Random, picture: Picture, base: Picture) -> None:
    paint, cover = picture.copy(), np.zeros((SIDE, SIDE), np.uint8)
    largest, tint = spread(rng, 3, 24), (base + base.mean()) / 2
    for _ in range(int(spread(rng, 10, 500) * 6 / largest) + 3):
        corners = rng.integers(4, 10)
        turns = (np.arange(corners) + rng.uniform(0, 0.8, corners)) * 2 * math.pi / corners
        reach = largest * spread(rng, 0.15, 1) * rng.uniform(0.55, 1, (corners, 1))
        points = [(rng.uniform(0, SIDE, 2) + reach * np.c_[np.cos(turns), np.sin(turns)]).astype(np.int32)]
        cv2.fillPoly(paint, points, (tint * spread(rng, 0.4, 1.7) * rng.uniform(0.93, 1.07, 3)).tolist())
        cv2.fillPoly(cover, points, 1)
    soft = blur(cover.astype(np.float32), 0.6)
    picture *= 1 - rng.uniform(0, 0.6) * np.roll(blur(soft, 1.2), rng.integers(-2, 3, 2), (0, 1))[..., None]
    coat(picture, blur(paint, 0.6) * np.exp(0.08 * noise(rng, 2))[..., None], soft)


def dish(rng: Random, picture: Picture, size: float) -> np.ndarray:
    """Lay a dish, plate or sheet on the picture, and return where its floor is."""
    radius = max(spread(rng, 10, 500), size * rng.uniform(2, 5))
    u, v = axes(rng)
    u = u + rng.uniform(0, 1) * max(0, radius - 60)
    v = v * rng.uniform(1, 1.25)
    corner = radius * (1 if rng.random() < 0.65 else rng.uniform(0, 0.3))
    out = np.hypot((np.abs(u) - radius + corner).clip(0), (np.abs(v) - radius + corner).clip(0)) - corner - 0.5
    rim = radius * spread(rng, 0.02, 0.35)
    picture *= (
        1 - rng.uniform(0, 0.5) * np.roll((1 - out / (rim + 2)).clip(0, 1), rng.integers(-4, 5, 2), (0, 1))[..., None]
    )
    coat(picture, surface(rng, 0.85), (0.5 - out).clip(0, 1) * (1 if rng.random() < 0.7 else rng.uniform(0.1, 0.6)))
    for _ in range(rng.integers(0, 7)):
        band = (spread(rng, 0.5, rim / 2 + 1) - np.abs(out + rng.uniform(0, rim))).clip(0, 1)
        if rng.random() < 0.5:  # glints and patterns break a ring up
            band *= (noise(rng, spread(rng, 3, 60)) * 2 + rng.uniform(-2, 1)).clip(0, 1)
        coat(picture, colour(rng, 0.1, 0.75), band * rng.uniform(0.2, 1))
    return out < -rim * rng.uniform(0.3, 1)


@cache
def _font(index: int, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.truetype(_FONTS[index], size) if index < len(_FONTS) else ImageFont.load_default(size)


def _print(rng: Random, pen: ImageDraw.ImageDraw, width: int, height: int, ink: tuple[int, ...]) -> None:
    kind = rng.choice(
        ["text", "card", "ruler", "code", "bars", "logo", "bar"], p=(0.4, 0.14, 0.12, 0.08, 0.05, 0.15, 0.06)
    )
    pitch, top = int(spread(rng, 8, 90)), 4
    if kind in ("text", "logo"):
        top += (pitch + 10) * (kind != "text")
        for _ in range(rng.integers(1, 6)):
            size = int(spread(rng, 8, 130))
            font = _font(rng.integers(len(_FONTS) + 5), size)
            pen.text((6, top), "".join(rng.choice(_LETTERS, min(20, width * 2 // size + 1))), ink, font)
            top += int(size * 1.2)
    if kind == "card":
        gap, greys = max(1, int(pitch * rng.uniform(0, 0.3))), rng.random() < 0.2
        for x in range(gap, min(width - pitch, 9 * pitch), pitch + gap):
            for y in range(gap, min(height - pitch, 7 * pitch), pitch + gap):
                fill = (colour(rng, 0.1, 1 if greys else 0.25) * 255).astype(int)
                pen.rectangle((x, y, x + pitch, y + pitch), (*fill.tolist(), 255))
    elif kind == "ruler":
        step = int(spread(rng, 4, 40))
        for mark, x in enumerate(range(4, width, step)):
            pen.line((x, 0, x, pitch * (0.5 if mark % 5 else 1)), ink, max(1, step // 4))
            if mark % 10 == 0:
                pen.text((x, pitch), str(mark // 10), ink, _font(rng.integers(len(_FONTS) + 5), max(12, pitch)))
    elif kind == "code":
        cell = max(3, pitch // 3)
        squares = rng.random((20, 20)) < 0.5 if rng.random() < 0.7 else np.indices((rng.integers(1, 6), 12)).sum(0) % 2
        for y, x in np.argwhere(squares) * cell + cell:
            pen.rectangle((x, y, x + cell - 1, y + cell - 1), ink)
    elif kind == "bars":
        for x in np.cumsum(rng.integers(3, 14, 40)):
            pen.line((x, 6, x, height * 0.7), ink, int(rng.integers(1, 7)))
    elif kind == "bar":
        pen.rectangle((4, 4, 4 + pitch * rng.uniform(1, 6), 4 + pitch * rng.uniform(0.2, 1)), ink)
    elif kind == "logo":
        for x in range(6, width - pitch, int(pitch * rng.uniform(1.3, 4)))[:3]:
            shape, box = rng.integers(4), (x, 6, x + pitch, 6 + pitch * rng.uniform(0.7, 1))
            if shape == 0:
                pen.arc(box, 0, rng.uniform(250, 450), ink, max(1, pitch // 8))
            elif shape == 1:
                pen.regular_polygon((x + pitch / 2, 6 + pitch / 2, pitch / 2), int(rng.integers(3, 5)), 45, ink)
            else:
                for turn in range(0, 360, int(rng.integers(25, 130))):
                    pen.pieslice(box, turn, turn + rng.uniform(12, 70), ink)


def printed_thing(rng: Random, picture: Picture) -> np.ndarray:
    """Lay a tag, packet, ruler, colour card or bare writing on the picture, and return where it is."""
    width, height = int(spread(rng, 60, 600)), int(spread(rng, 40, 360))
    paper, ink = ((*(colour(rng, 0.1, 0.6) * 255).astype(int).tolist(), 255) for _ in range(2))
    sheet = Image.new("RGBA", (width, height), (*ink[:3], 0))
    pen, box = ImageDraw.Draw(sheet), (0, 0, width - 1, height - 1)
    fill, frame = paper if rng.random() < 0.55 else None, ink if rng.random() < 0.3 else None
    if fill or frame:
        pen.rounded_rectangle(box, int(rng.integers(0, 12)), fill, frame, int(rng.integers(1, 5)))
    _print(rng, pen, width, height, ink)
    shrink = 2 if rng.random() < 0.7 else int(rng.integers(3, 9))
    layer = np.asarray(sheet.reduce(shrink), np.float32) / 255
    u, v = axes(rng)
    layer = cv2.remap(layer, u + width / shrink / 2, v + height / shrink / 2, cv2.INTER_LINEAR)
    coat(picture, layer[..., :3] / (layer[..., 3:] + 1e-3).clip(0, 1), layer[..., 3])
    return cv2.dilate(layer[..., 3], np.ones((7, 7))) > 0.3


def dirt(rng: Random, picture: Picture, size: float) -> None:
    """Scatter dust, crumbs, fibres and scratches."""
    cover = np.zeros((2 * SIDE, 2 * SIDE), np.uint8)
    largest = min(spread(rng, 1, 6), max(1.2, size * 0.4))
    for x, y in rng.integers(0, 2 * SIDE, (int(spread(rng, 3, 900) / largest) + 1, 2)).tolist():
        cv2.circle(cover, (x, y), int(largest * spread(rng, 0.2, 1)), int(rng.uniform(60, 255)), -1)
    for _ in range(rng.integers(0, 12) * (rng.random() < 0.5)):
        middle, reach = rng.uniform(0, 2 * SIDE, 2), spread(rng, 2, 8)
        for point in rng.normal(middle, reach * 0.75, (rng.integers(3, 8), 2)).astype(int).tolist():
            cv2.circle(cover, point, int(reach * rng.uniform(0.3, 0.8)), int(rng.uniform(170, 255)), -1)
    for _ in range(int(spread(rng, 1, 30)) * (rng.random() < 0.5)):
        steps = rng.normal(rng.normal(0, 4, 2), spread(rng, 0.5, 6), (rng.integers(3, 30), 2))
        path = (rng.uniform(0, 2 * SIDE, 2) + np.cumsum(steps, axis=0)).astype(np.int32)
        cv2.polylines(cover, [path], False, int(rng.uniform(50, 255)), int(spread(rng, 1, 5)))
    coat(picture, colour(rng, 0.25, 0.7), cv2.resize(cover, (SIDE, SIDE)).astype(np.float32) / 255)


def flecks(rng: Random, picture: Picture) -> None:
    """Scatter soft flecks of every size and strength, as lint or sparkle looks from close by."""
    grain = spread(rng, 2, 9)
    field = noise(rng, grain, stretch=spread(rng, 1, 3)) + 0.5 * noise(rng, grain / 2) + 0.3 * noise(rng, 60)
    field = cv2.remap(field, *axes(rng), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    ink = np.full(3, rng.choice([0.05, 0.7, 0.95]), np.float32)
    coat(picture, ink, blur(((field - rng.uniform(1.3, 2.5)) * spread(rng, 0.6, 2)).clip(0, 1), rng.uniform(0.4, 1.2)))


def scribble(rng: Random, picture: Picture) -> None:
    """Write on the picture with a marker, in loops and strokes."""
    cover, height = np.zeros((SIDE, SIDE), np.uint8), spread(rng, 8, 70)
    for letter in range(rng.integers(2, 9)):
        knots = rng.uniform(0, height, (rng.integers(3, 7), 1, 2)) * (0.7, 1) + (letter * height * 0.8, 0)
        path = cv2.resize(knots, (1, 40), interpolation=cv2.INTER_CUBIC).astype(np.int32)
        cv2.polylines(cover, [path + 8], False, 255, max(1, int(height * 0.1)), cv2.LINE_AA)
    u, v = axes(rng)
    coat(picture, colour(rng), cv2.remap(cover, u + height, v + height, cv2.INTER_LINEAR).astype(np.float32) / 255)


def glare(rng: Random, picture: Picture) -> None:
    """Add a lamp's reflection: soft, sparkling or streaked."""
    u, v = axes(rng)
    reach = spread(rng, 5, 120)
    glow = np.exp(-((u / reach) ** 2) - (v / reach / spread(rng, 0.4, 4)) ** 2)
    sparkle = noise(rng, spread(rng, 1, 4), stretch=spread(rng, 1, 12) if rng.random() < 0.4 else 1)
    sparkle = cv2.remap(sparkle, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    coat(
        picture, np.ones(3, np.float32), (glow * rng.uniform(0.2, 1) * np.exp(rng.uniform(0, 0.8) * sparkle)).clip(0, 1)
    )


def lighting(rng: Random) -> Picture:
    """Make uneven light, at times with the shadow of a hand or a phone."""
    light = np.exp(spread(rng, 0.01, 0.3) * noise(rng, 200))
    if rng.random() < 0.2:
        light *= 1 - rng.uniform(0.2, 0.7) * ((noise(rng, spread(rng, 40, 200)) - 0.5) * spread(rng, 1, 15)).clip(0, 1)
    if rng.random() < 0.2:
        light *= 1 - rng.uniform(0.2, 0.6) * (np.hypot(X - SIDE / 2, Y - SIDE / 2) / SIDE * 1.4) ** 2
    return light

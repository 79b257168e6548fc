"""The crops that `count` saves: how much of the tray each spans, and how they are brought to one scale."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image, ImageChops
from pydantic import PositiveFloat

from fieldkey.images.decode import Photo

Unit = Literal["mm", "px"]

CROP_SIZE = 224
GREY = (128, 128, 128)  # one ground for all, so that a key cannot learn the tray's colour

_CROP_NAME = re.compile(r"-[0-9a-f]{4}_\d+_(\d+(?:\.\d+)?)(mm|px)(?:-\d+)?\.png$")


@dataclass(frozen=True)
class Frame:
    """Tells how much of the tray a crop's side spans. `px` are those of the full photo."""

    side: PositiveFloat
    unit: Unit

    def __str__(self) -> str:
        return f"{self.side:g} {self.unit}"

    @property
    def suffix(self) -> str:
        """Return how a crop's name ends."""
        return f"_{self.side:g}{self.unit}"

    @classmethod
    def in_name(cls, name: str) -> "Frame | None":
        """Read the frame from a crop's name."""
        match = _CROP_NAME.search(name)
        if match is None or not float(match[1]):
            return None
        return cls(float(match[1]), "mm" if match[2] == "mm" else "px")

    def in_pixels(self, pixels_a_millimetre: float | None) -> float | None:
        """Return the side in pixels, or None where that takes a scale which the photo lacks."""
        if self.unit == "px":
            return self.side
        return self.side * pixels_a_millimetre if pixels_a_millimetre else None


def frames_of(files: Iterable[Path]) -> dict[Frame, Path]:
    """Return the frames of those files that are crops, narrowest first, with one file for each."""
    found = {frame: file for file in files if (frame := Frame.in_name(file.name))}
    return dict(sorted(found.items(), key=lambda pair: pair[0].side))


def widening(source: str | Path | bytes, frame: Frame | None) -> float | None:
    """Return how many times wider `frame` is than a crop's own, or None for a file that is no crop in that unit."""
    own = None if frame is None or isinstance(source, bytes) else Frame.in_name(Path(source).name)
    return frame.side / own.side if frame and own and own.unit == frame.unit else None


def widened(photo: Photo, times: float | None) -> Photo:
    """Show a crop in a frame `times` as wide, as a key sees it. An object too large for that frame just fills it."""
    image = photo.image
    if times is None or (times == 1 and image.size == (CROP_SIZE, CROP_SIZE)):
        return photo
    left, top, right, bottom = ImageChops.difference(image, Image.new("RGB", image.size, GREY)).getbbox() or (0,) * 4
    zoom = CROP_SIZE / max(image.width * times, right - left, bottom - top)
    small = image.resize([max(1, round(side * zoom)) for side in image.size], Image.Resampling.BICUBIC)
    square = Image.new("RGB", (CROP_SIZE, CROP_SIZE), GREY)
    square.paste(small, ((CROP_SIZE - small.width) // 2, (CROP_SIZE - small.height) // 2))
    return Photo.of(square)

"""From a decoded photo to a graph's input. Training and identifying share it."""

from typing import Annotated, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from fieldkey.arrays import Array, Pixels
from fieldkey.photos.decode import Photo

LARGEST_SIZE = 2048
MOST_MASKED = 0.05  # of a crop

_CROP_SHARE = 0.5  # of the photo's width
_MOST_CROPS = 12
_LONGEST_PHOTO = 6  # times its shorter side
_BLACK = 2  # JPEG does not keep black quite pure


class Whole(BaseModel, frozen=True):
    """The whole photo, squeezed into a square, so that a subject at its edge is kept."""

    kind: Literal["whole"] = "whole"
    size: int = Field(gt=0, le=LARGEST_SIZE)

    @property
    def decode_size(self) -> int:
        return self.size

    def prepare(self, photo: Photo) -> Array:
        return np.asarray(photo.image.resize((self.size, self.size), Image.Resampling.BICUBIC))[None]


class Crops(BaseModel, frozen=True):
    """Squares of half the photo's width, side by side (Kim, Hong and Ryu 2022). Black or see-through is masked."""

    kind: Literal["crops"] = "crops"
    size: int = Field(gt=0, le=LARGEST_SIZE)

    @property
    def decode_size(self) -> int:
        return round(self.size / _CROP_SHARE)

    def prepare(self, photo: Photo) -> Array:
        return self.cut(self.reduce(photo))

    def reduce(self, photo: Photo) -> Pixels:
        """The photo at no more detail than its crops need, and black where it is see-through."""
        image = photo.image
        if photo.opacity:
            image = Image.composite(image, Image.new("RGB", image.size), photo.opacity)
        factor = min(1, self.decode_size / min(image.size), self.decode_size * _LONGEST_PHOTO / max(image.size))
        width, height = (max(1, round(side * factor)) for side in image.size)
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))

    def cut(self, pixels: Pixels) -> Array:
        """The crops that are not masked; or else the least masked one."""
        height, width = pixels.shape[:2]
        side = max(1, min(int(width * _CROP_SHARE), height))

        def starts(length: int, most: int) -> list[int]:
            count = min(round(length / side), most)
            return np.linspace(0, length - side, count).astype(int).tolist() if count > 1 else [(length - side) // 2]

        columns = starts(width, _MOST_CROPS)
        rows = starts(height, _MOST_CROPS // len(columns))
        squares = [pixels[top : top + side, left : left + side] for top in rows for left in columns]
        masked = [masked_share(square) for square in squares]
        limit = max(MOST_MASKED, min(masked))
        return np.stack([self.resize(square) for square, share in zip(squares, masked, strict=True) if share <= limit])

    def resize(self, square: Pixels) -> Pixels:
        return np.asarray(Image.fromarray(square).resize((self.size, self.size), Image.Resampling.BICUBIC))


def masked_share(pixels: Pixels) -> float:
    return float((pixels[::2, ::2].max(axis=2) <= _BLACK).mean())


Preprocessing = Annotated[Whole | Crops, Field(discriminator="kind")]

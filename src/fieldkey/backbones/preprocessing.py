"""From a decoded photo to a graph's input. Training and identifying share it."""

from typing import Annotated, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from fieldkey.arrays import Array, Pixels
from fieldkey.extras import require_extra
from fieldkey.images.decode import Photo

LARGEST_SIZE = 2048
MOST_MASKED = 0.05  # of a crop
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)

_CROP_SHARE = 0.5  # of the photo's width
_MOST_CROPS = 12
_LONGEST_PHOTO = 6  # times its shorter side
_BLACK = 2  # JPEG does not keep black quite pure


class _Steps(BaseModel, frozen=True):
    @property
    def libraries(self) -> tuple[str, ...]:
        """Name the libraries, beyond Pillow, that these steps need. A graph with any cannot run without fieldkey."""
        return ()

    def require_libraries(self) -> None:
        """Refuse to go on if one of `libraries` comes from an extra that is not installed."""
        if "mahotas" in self.libraries:
            require_extra("surf", "SURF")


class Whole(_Steps, frozen=True):
    """Squeezes the whole photo into a square, so that a subject at its edge is kept."""

    kind: Literal["whole"] = "whole"
    size: int = Field(gt=0, le=LARGEST_SIZE)

    @property
    def decode_size(self) -> int:
        """Return the shorter side, in pixels, that a photo must keep when it is decoded."""
        return self.size

    def prepare(self, photo: Photo) -> Array:
        """Turn a decoded photo into the graph's input."""
        return np.asarray(photo.image.resize((self.size, self.size), Image.Resampling.BICUBIC))[None]


class View(BaseModel, frozen=True):
    """Describes the central `share` of each side, squeezed into a square."""

    size: int = Field(gt=0, le=LARGEST_SIZE)
    share: float = Field(default=1, gt=0, le=1)
    mirrored: bool = False


class Views(_Steps, frozen=True):
    """Puts each view in the top left corner of a square as large as the largest. Keys of format 1 have these."""

    kind: Literal["views"] = "views"
    views: tuple[View, ...] = Field(min_length=1, max_length=_MOST_CROPS)

    @property
    def decode_size(self) -> int:
        """Return the shorter side, in pixels, that a photo must keep when it is decoded."""
        return max(round(view.size / view.share) for view in self.views)

    def prepare(self, photo: Photo) -> Array:
        """Turn a decoded photo into the graph's input."""
        side, (width, height) = max(view.size for view in self.views), photo.image.size
        pixels = np.zeros((len(self.views), side, side, 3), np.uint8)
        for square, view in zip(pixels, self.views, strict=True):
            left, top = width * (1 - view.share) / 2, height * (1 - view.share) / 2
            box = (left, top, width - left, height - top)
            resized = np.asarray(photo.image.resize((view.size, view.size), Image.Resampling.BICUBIC, box))
            square[: view.size, : view.size] = resized[:, ::-1] if view.mirrored else resized
        return pixels


class Leaf(_Steps, frozen=True):
    """Computes the leaf study's descriptors, which ONNX cannot, with `fieldkey.backbones.leaf`."""

    kind: Literal["leaf"] = "leaf"
    size: int = Field(ge=32, le=LARGEST_SIZE)
    extractor: Literal["sift", "surf"]

    @property
    def decode_size(self) -> int:
        """Return the shorter side, in pixels, that a photo must keep when it is decoded."""
        return self.size

    @property
    def libraries(self) -> tuple[str, ...]:
        """Name the libraries that compute the descriptors."""
        return ("scikit-image", "mahotas") if self.extractor == "surf" else ("scikit-image",)

    def prepare(self, photo: Photo) -> Array:
        """Turn a decoded photo into the graph's input."""
        from fieldkey.backbones.leaf import extract

        return extract(photo.image, self.size, self.extractor)


class Crops(_Steps, frozen=True):
    """Cuts squares of half the photo's width (Kim, Hong and Ryu 2022). Black or see-through is masked."""

    kind: Literal["crops"] = "crops"
    size: int = Field(gt=0, le=LARGEST_SIZE)

    @property
    def decode_size(self) -> int:
        """Return the shorter side, in pixels, that a photo must keep when it is decoded."""
        return round(self.size / _CROP_SHARE)

    def prepare(self, photo: Photo) -> Array:
        """Turn a decoded photo into the graph's input."""
        return self.cut(self.reduce(photo))

    def reduce(self, photo: Photo) -> Pixels:
        """Return the photo at no more detail than its crops need, and black where it is see-through."""
        image = photo.image
        if photo.opacity:
            image = Image.composite(image, Image.new("RGB", image.size), photo.opacity)
        factor = min(1, self.decode_size / min(image.size), self.decode_size * _LONGEST_PHOTO / max(image.size))
        width, height = (max(1, round(side * factor)) for side in image.size)
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))

    def cut(self, pixels: Pixels) -> Array:
        """Return the crops that are not masked, or else the least masked one."""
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
        """Scale a crop to the size that the graph reads."""
        return np.asarray(Image.fromarray(square).resize((self.size, self.size), Image.Resampling.BICUBIC))


def masked_share(pixels: Pixels) -> float:
    """Return the share of the pixels that are black."""
    return float((pixels[::2, ::2].max(axis=2) <= _BLACK).mean())


Preprocessing = Annotated[Whole | Views | Leaf | Crops, Field(discriminator="kind")]

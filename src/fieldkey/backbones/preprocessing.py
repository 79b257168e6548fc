"""From a decoded photo to a graph's input. Training and identifying share it."""

from functools import cache
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from fieldkey.arrays import Array, Bools, Pixels
from fieldkey.backbones.steps import LARGEST_SIZE, Steps, Whole
from fieldkey.images.decode import Photo
from fieldkey.progress import QUIET

if TYPE_CHECKING:
    from fieldkey.backbones.trunk import TrunkFinder

MOST_MASKED = 0.05  # of a crop

_CROP_SHARE = 0.5  # of the trunk's width
_TRUNKS_A_PHOTO = 3  # a trunk of a third of the photo's width still has all the detail that its crops need
_MOST_CROPS = 12
_LONGEST_PHOTO = 6  # times its shorter side
_BLACK = 2  # JPEG does not keep black quite pure


class View(BaseModel, frozen=True):
    """Describes the central `share` of each side, squeezed into a square."""

    size: int = Field(gt=0, le=LARGEST_SIZE)
    share: float = Field(default=1, gt=0, le=1)
    mirrored: bool = False


class Views(Steps, frozen=True):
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


class Leaf(Steps, frozen=True):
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


class Crops(Steps, frozen=True):
    """Cuts squares of half the trunk's width (Kim, Hong and Ryu 2022). Black or see-through is masked.

    Attributes:
        trimmed: Whether the masked margins are cut off first. Keys of format 1 take the photo's width for the trunk's.
        masks: Whether the trunk is found, and all else masked, as `fieldkey mask` would do it.
    """

    computed: ClassVar[str] = "the trunk's outline (--mask)"

    kind: Literal["crops"] = "crops"
    size: int = Field(gt=0, le=LARGEST_SIZE)
    trimmed: bool = False
    masks: bool = False

    @property
    def decode_size(self) -> int:
        """Return the shorter side, in pixels, that a photo must keep when it is decoded."""
        return round(self.size / _CROP_SHARE) * (_TRUNKS_A_PHOTO if self.trimmed else 1)

    @property
    def libraries(self) -> tuple[str, ...]:
        """Name the library that outlines the trunk, if this does."""
        return ("scipy",) if self.masks else ()

    def require_libraries(self) -> None:
        """Refuse to go on if the trunk finder's weights are needed, and cannot be had."""
        if self.masks:
            _trunk_finder()

    def prepare(self, photo: Photo) -> Array:
        """Turn a decoded photo into the graph's input."""
        return self.cut(self.reduce(photo))

    def masked(self, photo: Photo) -> Image.Image:
        """Return the whole photo, black where it is see-through or where the trunk is found not to be."""
        image = on_black(photo.image, photo.opacity)
        if not self.masks:
            return image
        box, trunk = self.trunk_box(image), Image.new("1", image.size)  # a trunk masked already may be off centre
        trunk.paste(Image.fromarray(_trunk_finder().find(image.crop(box))), box)
        return on_black(image, trunk)

    def trunk_box(self, image: Image.Image) -> tuple[int, int, int, int]:
        """Return the left, top, right and bottom of what is not masked. Stray pixels do not count."""
        if not self.trimmed:
            return 0, 0, *image.size
        shown = _shown(np.asarray(image))
        left, right = _span(shown.mean(axis=0) > MOST_MASKED)
        top, bottom = _span(shown[:, left:right].mean(axis=1) > MOST_MASKED)
        return left, top, right, bottom

    def reduce(self, photo: Photo) -> Pixels:
        """Return the trunk, on black, at no more detail than its crops need."""
        image, detail = self.masked(photo), round(self.size / _CROP_SHARE)
        image = image.crop(self.trunk_box(image))
        factor = min(1, detail / min(image.size), detail * _LONGEST_PHOTO / max(image.size))
        width, height = (max(1, round(side * factor)) for side in image.size)
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))

    def cut(self, pixels: Pixels) -> Array:
        """Return the crops that are not masked, or else the least masked one."""
        height, width = pixels.shape[:2]
        side = max(1, min(int(width * _CROP_SHARE), height))

        def starts(length: int, most: int) -> list[int]:
            count = min(round(length / side), most)
            return np.linspace(0, length - side, count).astype(int).tolist() if count > 1 else [(length - side) // 2]

        def on_trunk(top: int, left: int) -> int:
            """Slide a crop inside the trunk's sides at its own height, as trunks lean and taper."""
            first, end = _span(_shown(pixels[top : top + side]).mean(axis=0) >= 1 - MOST_MASKED)
            inside = min(max(left, first), end - side) if end - first >= side else (first + end - side) // 2
            return min(max(inside, 0), width - side)

        columns = starts(width, _MOST_CROPS)
        rows = starts(height, _MOST_CROPS // len(columns))
        corners = [(top, on_trunk(top, left) if self.trimmed else left) for top in rows for left in columns]
        squares = [pixels[top : top + side, left : left + side] for top, left in corners]
        masked = [masked_share(square) for square in squares]
        limit = max(MOST_MASKED, min(masked))
        return np.stack([self.resize(square) for square, share in zip(squares, masked, strict=True) if share <= limit])

    def resize(self, square: Pixels) -> Pixels:
        """Scale a crop to the size that the graph reads."""
        return np.asarray(Image.fromarray(square).resize((self.size, self.size), Image.Resampling.BICUBIC))


def masked_share(pixels: Pixels) -> float:
    """Return the share of the pixels that are black."""
    return float((~_shown(pixels[::2, ::2])).mean())


def on_black(image: Image.Image, kept: Image.Image | None) -> Image.Image:
    """Return a picture that is black outside `kept`."""
    return Image.composite(image, Image.new("RGB", image.size), kept) if kept else image


def _shown(pixels: Pixels) -> Bools:
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2]) > _BLACK


def _span(marked: Bools) -> tuple[int, int]:
    """From the first that is marked to just past the last; or all, if none is."""
    return int(marked.argmax()), len(marked) - int(marked[::-1].argmax())


@cache
def _trunk_finder() -> "TrunkFinder":
    from fieldkey.backbones.trunk import TrunkFinder

    return TrunkFinder(None, QUIET)


Preprocessing = Annotated[Whole | Views | Leaf | Crops, Field(discriminator="kind")]

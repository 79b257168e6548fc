"""What all ways to prepare a photo share, and the plainest of them, which backbones use."""

from typing import ClassVar, Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from fieldkey.arrays import Array
from fieldkey.extras import require_extra
from fieldkey.images.decode import Photo

LARGEST_SIZE = 2048
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Steps(BaseModel, frozen=True):
    """Says what the steps from a photo to a graph's input need."""

    computed: ClassVar[str] = "descriptors"  # what `libraries` give

    @property
    def libraries(self) -> tuple[str, ...]:
        """Name the libraries, beyond Pillow, that these steps need. A graph with any cannot run without fieldkey."""
        return ()

    def require_libraries(self) -> None:
        """Refuse to go on if one of `libraries` comes from an extra that is not installed."""
        if "mahotas" in self.libraries:
            require_extra("surf", "SURF")


class Whole(Steps, frozen=True):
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

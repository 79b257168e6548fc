"""From a decoded photo to a graph's input. Training and identifying share it."""

from typing import Literal

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field

from fieldkey.arrays import Array
from fieldkey.photos.decode import Photo

LARGEST_SIZE = 2048


class Whole(BaseModel, frozen=True):
    """The whole photo, squeezed into a square, so that a subject at its edge is kept."""

    kind: Literal["whole"] = "whole"
    size: int = Field(gt=0, le=LARGEST_SIZE)

    @property
    def decode_size(self) -> int:
        return self.size

    def prepare(self, photo: Photo) -> Array:
        return np.asarray(photo.image.resize((self.size, self.size), Image.Resampling.BICUBIC))[None]


Preprocessing = Whole

"""One object in a photo."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from fieldkey.arrays import Bools, Ints


@dataclass(frozen=True)
class Blob:
    """Hold an object's pixels. The mask covers its bounding box, whose corner is at `top` and `left` in the photo."""

    top: int
    left: int
    mask: Bools

    @property
    def box(self) -> tuple[slice, slice]:
        """Give the rows and columns of the photo that the mask covers."""
        height, width = self.mask.shape
        return slice(self.top, self.top + height), slice(self.left, self.left + width)

    @property
    def middle(self) -> tuple[float, float]:
        """Give the row and column of the box's centre."""
        return self.top + len(self.mask) / 2, self.left + self.mask.shape[1] / 2

    @property
    def area(self) -> int:
        """Count the pixels."""
        return int(self.mask.sum())

    @property
    def points(self) -> Ints:
        """Give the row and column in the photo of each pixel."""
        return np.argwhere(self.mask) + np.array([self.top, self.left])

    def parts(self, labels: Ints) -> list["Blob"]:
        """Make a blob for each label of an array that has the mask's shape."""
        return [
            Blob(self.top + box[0].start, self.left + box[1].start, labels[box] == label)
            for label, box in enumerate(ndimage.find_objects(labels), 1)
            if box is not None
        ]

    def touches_border(self, photo_shape: tuple[int, ...]) -> bool:
        """Say whether the photo's edge cuts the object."""
        rows, columns = self.box
        return min(self.top, self.left) == 0 or rows.stop >= photo_shape[0] or columns.stop >= photo_shape[1]

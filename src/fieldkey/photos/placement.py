"""How one thumbnail would lie on another, if their photos were copies."""

from typing import NamedTuple

import numpy as np

from fieldkey.arrays import Bools, Floats


class Placement(NamedTuple):
    """`point` of the first lies at `zoom * point + shift` of the second. The last axis is (row, column)."""

    zoom: Floats
    shift: Floats

    def inverse(self) -> "Placement":
        return Placement(1 / self.zoom, -self.shift / self.zoom)


class Frame(NamedTuple):
    """A whole photo's outline, in the coordinates of a thumbnail."""

    centre: Floats
    shape: Floats

    def placed(self, placement: Placement) -> "Frame":
        return Frame(self.centre * placement.zoom + placement.shift, self.shape * placement.zoom)

    def shares(self, other: "Frame", of_smaller: float, of_larger: float) -> Bools:
        """Whether, along both axes, the two have those shares of their lengths in common."""
        smaller, larger = np.minimum(self.shape, other.shape), np.maximum(self.shape, other.shape)
        shared = np.minimum((smaller + larger) / 2 - np.abs(self.centre - other.centre), smaller)
        return np.all((shared >= of_smaller * smaller) & (shared >= of_larger * larger), axis=-1)

"""What the default method may read of a photo, at each effort."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from fieldkey.backbones.dinov2 import BASE, SMALL, Backbone, Tap
from fieldkey.backbones.preprocessing import View


class Look(NamedTuple):
    """One backbone's pass over one view of the photo."""

    backbone: Backbone
    view: View

    def __str__(self) -> str:
        part = "" if self.view.share == 1 else f", central {self.view.share:.0%}"
        return f"{self.backbone.weights.repository} at {self.view.size} px{part}{', mirrored' * self.view.mirrored}"


class Source(NamedTuple):
    """A vector that the head reads. Over several looks it is their mean, which under a linear head is a vote."""

    looks: tuple[Look, ...]
    tap: Tap


Option = tuple[Source, ...]


@dataclass(frozen=True)
class Effort:
    """
    Attributes:
        options: The first stands where photos are too few to choose.
        tolerance: The loss in Brier score that an option with fewer blocks may cost.
        sample: How many photos the choice is made on.
    """

    options: Sequence[Option]
    tolerance: float
    sample: int = 750


def _option(looks: Sequence[Look], patches: Sequence[int], classes: Sequence[int]) -> Option:
    """Early class tokens say little of the species, so early blocks give only their patches."""
    taps = [Tap(block, "patches") for block in patches] + [Tap(block, "class") for block in classes]
    return tuple(Source(tuple(looks), tap) for tap in taps)


def _one_look(size: int, *, last_patches: bool) -> list[Option]:
    """The last block's patches take a fourteenth of the time."""
    look, last = [Look(SMALL, View(size=size))], [12] if last_patches else []
    return [
        _option(look, [6, 9, 11, *last], [11, 12]),
        _option(look, [3, 6, 9, *(last or [11])], [9, 12]),
        _option(look, [11, *last], [11, 12]),
        _option(look, last, [12]),
        _option(look, [3, 5, 7, 8], [8]),
        _option(look, [3, 4, 5, 6], [6]),
    ]


def _thorough() -> list[Option]:
    small, crop = Look(SMALL, View(size=224)), Look(SMALL, View(size=224, share=0.7))
    base, fine = Look(BASE, View(size=224)), Look(BASE, View(size=280, mirrored=True))
    return [
        _option([base, fine], [12], [12]) + _option([small, crop], [3, 6, 9, 12], [9, 12]),
        _option([base, fine], [12], [12]) + _option([small, crop], [12], [12]),
        _option([base, fine], [12], [12]),
        _option([base, fine], [11, 12], [11, 12]),
        _option([base, fine], [6, 9, 12], [12]),
        _option([base], [12], [12]),
        _option([fine], [12], [12]),
        _option([small, crop], [3, 6, 9, 12], [9, 12]),
        _option([small, crop], [6, 9, 11, 12], [11, 12]),
        *_one_look(224, last_patches=True)[:2],
    ]


EFFORTS = {
    "fast": Effort(_one_look(154, last_patches=False), tolerance=0.03),
    "standard": Effort(_one_look(224, last_patches=True), tolerance=0.005),
    "thorough": Effort(_thorough(), tolerance=0, sample=1500),
}
# The standard effort, where a trial allows it.
EASY = replace(EFFORTS["standard"], options=_one_look(196, last_patches=False))

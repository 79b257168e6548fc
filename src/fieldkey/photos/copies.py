"""Which photos are copies of one another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fieldkey.arrays import Ints
from fieldkey.photos.groups import Groups
from fieldkey.photos.survey import Survey


@dataclass(frozen=True)
class Copy:
    """Two photos, by position, that show one picture. `exact` means the same decoded pixels."""

    first: int
    second: int
    exact: bool


def find_copies(surveys: Sequence[Survey]) -> list[Copy]:
    """Enough links to join every group of copies: n - 1 for a group of n, not every pair."""
    first_with: dict[bytes, int] = {}
    firsts = [first_with.setdefault(each.digest, index) for index, each in enumerate(surveys)]
    return [Copy(first, index, exact=True) for index, first in enumerate(firsts) if first != index]


def copy_groups(count: int, copies: Iterable[Copy]) -> Ints:
    """For each of `count` photos, the number of its group of copies, from 0."""
    return Groups(count, ((copy.first, copy.second) for copy in copies)).ids()

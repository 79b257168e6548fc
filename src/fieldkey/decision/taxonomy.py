"""A key's classes, with the genera, families and hazards that group them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldkey.arrays import Ints
from fieldkey.tables.classes import ClassInfo

RANKS = ("genus", "family")


@dataclass(frozen=True)
class Taxon:
    """A genus or family, with the indices of the key's classes in it."""

    name: str
    rank: str
    members: Ints


class Taxonomy:
    """Group a key's classes by genus, family and hazard.

    `taxa` lists those that narrow an answer: with several of the classes, but not all. Genera come first.
    """

    def __init__(self, classes: Sequence[ClassInfo]) -> None:
        self.classes = list(classes)
        self.labels = [info.label for info in classes]
        self.hazardous = np.array([bool(info.hazard) for info in classes])
        self.has_hazards = bool(self.hazardous.any())
        members = defaultdict(list)
        for rank in RANKS:
            for index, info in enumerate(classes):
                if name := getattr(info, rank):
                    members[name, rank].append(index)
        self.taxa = [
            Taxon(name, rank, np.array(indices))
            for (name, rank), indices in members.items()
            if 1 < len(indices) < len(classes)
        ]
        self.membership = np.zeros((len(classes), len(self.taxa)), np.float32)
        for column, taxon in enumerate(self.taxa):
            self.membership[taxon.members, column] = 1

"""What each method did in a comparison. It is stored as JSON, so that a run can resume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel

from fieldkey.arrays import Bools, Floats, Ints
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.sources.labelled import LabelledPhoto
from fieldkey.tables.classes import ClassInfo
from fieldkey.training import metrics
from fieldkey.training.method import Curve


class Fit(BaseModel):
    """One split. A predicted class that equals the number of classes is a label that the photos lack."""

    repeat: int
    group: str = ""
    rows: list[int]
    predicted: list[int]
    seconds: float = 0
    cut_short: bool = False
    crops_right: int = 0
    crops: int = 0
    figures: dict[str, float] = {}


class Result(BaseModel):
    """A row of the comparison. Its size, speed, notes, curves and extra scores are those of the first fit."""

    title: str
    scheme: str
    planned: int = 1
    fits: list[Fit] = []
    ended: bool = False
    failure: str = ""
    outside: bool = False
    budget_seconds: float | None = None
    reading_seconds: float = 0
    megabytes: float | None = None
    milliseconds: float | None = None
    notes: list[str] = []
    curves: list[Curve] = []
    changed_accuracy: dict[str, float] = {}
    untrained_matches: list[int] = []

    @property
    def name(self) -> str:
        return f"{self.title} ({self.scheme})"

    @property
    def shortfall(self) -> str:
        """How time cut the method short, if it did."""
        parts = [f"{len(self.fits)} of {self.planned} splits"] * (len(self.fits) < self.planned)
        parts += ["training ended by the clock"] * any(fit.cut_short for fit in self.fits)
        return ", ".join(parts)


class Grid(BaseModel):
    """The snake study's grid. `cells` holds reduction, components, classifier and setting."""

    scheme: str
    planned: int
    cells: list[tuple[str, int, str, str]] = []
    folds: list[list[tuple[float, float]]] = []  # training and test accuracy, for each cell
    seconds: float = 0
    ended: bool = False
    scatters: dict[str, tuple[list[tuple[float, float]], list[float]]] = {}  # places, and explained variance
    scatter_rows: list[int] = []
    scatter_fitted: int = 0  # how many of those rows come first and were fitted on

    def means(self) -> Floats:
        return np.mean(self.folds, axis=0)


@dataclass(frozen=True)
class Comparison:
    title: str
    citation: str
    paper: str
    command: str
    photos: Sequence[LabelledPhoto]
    classes: Ints
    specimens: Ints
    taxonomy: Taxonomy
    untrained: Sequence[tuple[LabelledPhoto, ClassInfo]]
    results: Sequence[Result]
    grid: Grid | None
    notes: Sequence[str]
    cautions: Sequence[str]
    segmentations: Sequence[tuple[str, str]]  # an image's address, and its caption
    unreadable: Mapping[str, str]

    @property
    def scored(self) -> list[Result]:
        return [result for result in self.results if result.fits]

    def pooled(self, fits: Sequence[Fit]) -> tuple[Ints, Bools]:
        """The row of every prediction, and whether it was right."""
        rows = np.concatenate([fit.rows for fit in fits])
        return rows, np.concatenate([fit.predicted for fit in fits]) == self.classes[rows]

    def accuracy(self, fits: Sequence[Fit]) -> metrics.Share:
        rows, right = self.pooled(fits)
        return metrics.share(right, self.specimens[rows])

    def confusion(self, fits: Sequence[Fit]) -> Ints:
        """With one more row and column than there are classes, for labels that the photos lack."""
        predicted = np.concatenate([fit.predicted for fit in fits])
        return metrics.confusion_matrix(self.classes[self.pooled(fits)[0]], predicted, len(self.taxonomy.labels) + 1)

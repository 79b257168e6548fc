"""What a key says of a photo, or of several photos of one specimen."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from fieldkey.display import Rows, Tabular

Status = Literal["identified", "higher_taxon", "unsure", "unknown", "unreadable"]
HazardLevel = Literal["", "caution", "danger"]
STATUSES: tuple[Status, ...] = ("identified", "higher_taxon", "unsure", "unknown", "unreadable")
FIELDS = (
    "file",
    "status",
    "answer",
    "best_match",
    "confidence",
    "candidates",
    "hazard",
    "reason",
    "reason_code",
    "rank",
    "hazard_level",
)


@dataclass(frozen=True)
class Candidate:
    """A label that a photo may show, with its calibrated probability."""

    label: str
    probability: float


@dataclass(frozen=True)
class Answer(Tabular):
    """What a key says of a photo or a specimen.

    Act on `answer`. `best_match` is only the likeliest label, and an empty `hazard` is no all-clear.

    Attributes:
        confidence: The calibrated probability of `best_match`; None when unreadable.
        rank: What `answer` names: `label`, `genus`, `family`, or nothing.
        hazard_labels: The classes behind `hazard`, gravest first. They may share its text and differ in their advice.
        columns: The other cells of the table row that named the photo.
        unreadable: For each file behind this answer that could not be read, the reason.
        files: Every file behind this answer, of which `file` is the first.
        seen_labels: Of several photos, the labels that any one of them could show.
        hazard_level: `danger` where a hazardous class is named or likely, and `caution` where one only cannot be
            ruled out. It is empty exactly when `hazard` is.
    """

    file: str
    status: Status
    answer: str
    best_match: str
    confidence: float | None
    candidates: tuple[Candidate, ...]
    hazard: str
    reason: str
    reason_code: str
    rank: str = ""
    hazard_labels: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    unreadable: Mapping[str, str] = field(default_factory=dict, hash=False)
    files: tuple[str, ...] = field(default=(), compare=False)
    seen_labels: tuple[str, ...] = field(default=(), compare=False)
    hazard_level: HazardLevel = ""

    def as_dict(self) -> dict[str, Any]:
        """Return the JSON form: the fields, and then any carried columns."""
        values = {name: getattr(self, name) for name in FIELDS}
        values["candidates"] = [asdict(candidate) for candidate in self.candidates]
        carried = {f"table_{name}" if name in values else name: cell for name, cell in self.columns.items()}
        return values | carried

    def _rows(self) -> Rows:
        candidates = "; ".join(f"{each.label} ({each.probability:.3f})" for each in self.candidates)
        return [self.as_dict() | {"candidates": candidates}]


class Answers(list[Answer], Tabular):
    """One answer for each photo or specimen."""

    def _rows(self) -> Rows:
        return (row for answer in self for row in answer._rows())

    def _caption(self) -> str:
        statuses = ", ".join(f"{count:,} {status}" for status, count in Counter(a.status for a in self).items())
        hazards = sum(bool(answer.hazard) for answer in self)  # their rows may be among those cut
        return f"Answers: {statuses or 'none'}." + f" With a hazard warning: {hazards:,}." * bool(hazards)

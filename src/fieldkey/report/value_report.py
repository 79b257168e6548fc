"""The report of a key that gives a number."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldkey.dataset.dataset import Dataset
from fieldkey.decision.rules import Quantity
from fieldkey.key.manifest import Manifest
from fieldkey.key.stored import METRICS
from fieldkey.spreadsheet import write_csv
from fieldkey.training.values import Estimates


@dataclass(frozen=True)
class ValueFindings:
    """Holds what a run found.

    Attributes:
        parts: The photos and their estimates, under `held_out` for training photos and `test` for separate ones.
        before: Where a key grew, the held-out values of heads that had only its photos.
    """

    name: str
    manifest: Manifest
    command: str
    parts: dict[str, tuple[Dataset, Estimates]]
    before: Any = None

    @property
    def quantity(self) -> Quantity:
        """Return what the key measures."""
        assert self.manifest.thresholds.quantity
        return self.manifest.thresholds.quantity

    def metrics(self) -> dict[str, Any]:
        """Return the content of `metrics.json`. Its headline is that of the test photos, if there are any."""
        parts = {name: estimates.metrics() for name, (_, estimates) in self.parts.items()}
        quote = "test" if "test" in parts else "held_out"
        return {"predicts": self.quantity.name, "unit": self.quantity.unit, "quote": quote, **parts[quote], **parts}


def verdict(findings: ValueFindings) -> list[str]:
    """Say in plain sentences how good the key is."""
    found = findings.metrics()
    return [f"The mean error is {found['mean_error']:.3g}, against {found['mean_error_of_median']:.3g} by guessing."]


def write_value_report(folder: Path, findings: ValueFindings) -> None:
    """Write the figures, and each photo's estimate."""
    (folder / METRICS).write_text(json.dumps(findings.metrics(), indent=1), encoding="utf-8")
    rows = (
        [photo.name, part, *map(float, numbers)]
        for part, (dataset, each) in findings.parts.items()
        for photo, *numbers in zip(dataset.photos, each.truth, each.value, each.low, each.high, strict=True)
    )
    write_csv(folder / "predictions.csv", ["file", "part", "true", "value", "value_low", "value_high"], rows)

"""A key's `folds.csv`: where each training photo was held out, and a fingerprint to know it by later."""

import csv
from pathlib import Path

from fieldkey.arrays import Array
from fieldkey.dataset.survey import Survey
from fieldkey.key.manifest import damaged
from fieldkey.spreadsheet import write_csv
from fieldkey.training.learning import Learnt
from fieldkey.training.reading import Sample

FOLDS_TABLE = "folds.csv"


def fingerprint(survey: Survey) -> str:
    return f"x{survey.digest[:8].hex()}"  # the letter keeps a spreadsheet from reading a number


def write_folds(folder: Path, sample: Sample[Array], learnt: Learnt) -> None:
    familiar, new = (dict(zip(t.rows, t.folds + 1, strict=True)) for t in (learnt.familiar, learnt.new))
    specimens = learnt.fitted.data.specimens
    rows = (
        [photo.name, photo.label, specimens[row] + 1, familiar.get(row), new.get(row), fingerprint(survey)]
        for row, (photo, survey) in enumerate(zip(sample.photos, sample.surveys, strict=True))
    )
    header = ["file", "label", "specimen", "fold", "new_conditions_fold", "fingerprint"]
    write_csv(folder / FOLDS_TABLE, header, rows)


def read_fingerprints(key: Path) -> dict[str, str]:
    """The names of a key's training photos, by fingerprint."""
    try:
        with (key / FOLDS_TABLE).open(encoding="utf-8-sig", newline="") as stream:
            return {row["fingerprint"]: row["file"] for row in csv.DictReader(stream)}
    except (OSError, ValueError, KeyError, csv.Error) as error:
        raise damaged(key, f"{FOLDS_TABLE}, which tells its training photos from others, cannot be read") from error

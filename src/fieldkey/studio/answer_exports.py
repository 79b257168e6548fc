"""Write a folder's answers as tables or sorted copies, with a person's names in the place of the key's."""

import os
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

import fieldkey
from fieldkey.errors import FieldkeyError
from fieldkey.files import portable
from fieldkey.progress import Progress
from fieldkey.records.reviewed import NAMED_BY_PERSON
from fieldkey.records.sensitive import DEFAULT_DEGREES
from fieldkey.studio.answers import Batch, by_subfolder, known_classes, reviewed
from fieldkey.studio.workspace import Workspace


class Export(BaseModel):
    """What to write. `into` is for sorted folders, and `is_rounded` for Darwin Core."""

    folder: str
    format: Literal["xlsx", "csv", "dwc", "sorted", "plots_xlsx", "plots_csv"]
    person: str = ""
    is_rounded: bool = True
    into: str = ""


def export_answers(workspace: Workspace, batch: Batch, asked: Export, progress: Progress) -> Path:
    """Write an export under a name that is not taken, and return it."""
    key, person = batch.key, " ".join(asked.person.split())
    classes, pairs = list(known_classes(workspace, key).values()), [each[1:] for each in reviewed(workspace, batch)]
    if not pairs:
        raise FieldkeyError("There are no answers to export yet. Identify the photos first.")
    stem = portable(f"{Path(batch.folder.path).name} {key.title}")
    if asked.format.startswith("plots_"):
        if waiting := len(batch.folder.photos) - len(pairs):
            raise FieldkeyError(f"The summary would lack photos that have no answer yet: {waiting:,}. Identify them.")
        target = _unused(workspace.exports_folder, f"{stem} by subfolder", f".{asked.format.removeprefix('plots_')}")
        by_subfolder(workspace, batch).write(target, progress=progress)
        return target
    if asked.format == "dwc":
        target = _unused(workspace.exports_folder, f"{stem} Darwin Core", ".csv")
        records = progress.track((record for _, record in pairs), "Writing", len(pairs))
        degrees = DEFAULT_DEGREES if asked.is_rounded else None
        fieldkey.write_darwin_core(
            records, key, target, round_place=degrees, classes=classes, person=person, progress=progress
        )
        return target
    by_key = f"the key {key.name} ({key.id})"
    rows = [
        replace(
            record,
            columns={
                "identified_by": (person or "a person") if record.reason_code == NAMED_BY_PERSON else by_key,
                "key_status": answer.status,
            }
            | (
                {"key_value": "" if answer.value is None else str(answer.value)}
                if answer.quantity
                else {"key_best_match": answer.best_match}
            ),
        )
        for answer, record in pairs
    ]
    if asked.format == "sorted":
        target = _unused(_apart_from_photos(workspace, asked.into), f"{stem} sorted")
        sorter = fieldkey.PhotoSorter(key, target, [info.label for info in classes])
        for row in progress.track(rows, "Copying", len(rows)):
            if not sorter.copy(row):
                progress.warn(f"{row.file} was not copied, since it cannot be read.")
        fieldkey.write_answers(rows, target / "answers.csv", progress=progress)
    else:
        target = _unused(workspace.exports_folder, stem, f".{asked.format}")
        fieldkey.write_answers(progress.track(rows, "Writing", len(rows)), target, progress=progress)
    return target


def _unused(folder: Path, stem: str, suffix: str = "") -> Path:
    """Find a free name. In an earlier sorted folder, a corrected photo would lie under both of its names."""
    names = (stem + f" ({number})" * (number > 1) + suffix for number in count(1))
    return next(folder / name for name in names if not os.path.lexists(folder / name))


def _apart_from_photos(workspace: Workspace, into: str) -> Path:
    if not into or not os.path.isdir(os.path.expanduser(into)):  # noqa: PTH111, PTH112 - Path's may raise
        raise FieldkeyError(f"There is no folder at {into!r}. Choose one for the copies.")
    place = Path(into).expanduser().resolve()
    for folder in workspace.library.folders():
        photos = Path(folder.path)
        drive = next((each for each in (photos, *photos.parents) if os.path.ismount(each)), photos)
        kept = drive if (drive / "DCIM").is_dir() else photos  # every camera's card has DCIM
        if kept.exists() and any(each.samefile(kept) for each in (place, *place.parents)):
            raise FieldkeyError(
                f"Nothing is written in {kept}, since it holds your original photos. Choose a folder outside it."
            )
    return place

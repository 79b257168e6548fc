"""Read the folder that `fetch` fills: label folders, with tables of their specimens, credits and taxonomy."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.sources.credits import license_of
from fieldkey.sources.fetched_names import fetch_id_in, label_mark
from fieldkey.sources.find import find_photos
from fieldkey.sources.label_folders import photo_in_folder
from fieldkey.sources.labelled import Collection, LabelledPhoto, settle_split
from fieldkey.sources.photo_tables import READ_COLUMNS, split_of
from fieldkey.sources.remote import RECORD
from fieldkey.tables.labels import label_key, normalise_label
from fieldkey.tables.own_tables import read_own_table
from fieldkey.tables.reading import Table, with_missing_emptied

PHOTOS, CLASSES = "photos.csv", "classes.csv"
FETCH_COLUMNS = ("source_label", "withdrawn_label", "fetch_id", "fetch_problem")


def is_fetched_folder(folder: Path) -> bool:
    """Say whether `fetch` filled this folder."""
    return (folder / RECORD).is_file()


def read_index(folder: Path) -> Table:
    """Read a fetched folder's table of photos."""
    index = read_own_table(folder / PHOTOS, ["file", "label", "fetch_id"])
    for cells in (row.cells for row in index.rows if "license" in row.cells):
        cells["license"] = license_of(cells.get("url", ""), cells["license"])  # the first release kept a wrong one
    return with_missing_emptied(index, (*READ_COLUMNS, *FETCH_COLUMNS))


class Labeller:
    """Gives a photo its row's label until someone moves it to another label's folder."""

    def __init__(self, index: Table) -> None:
        labels = {row.cells.get(column, "") for row in index.rows for column in ("label", "source_label")}
        self._by_name = {label_key(label): label for label in sorted(labels) if label}
        self._by_mark = {label_mark(label): label for label in self._by_name.values()}

    def label(self, top_folder: str, cells: Mapping[str, str] | None) -> str:
        """Return the label of a photo that lies in `top_folder` and has the row `cells`, if any."""
        top = label_key(top_folder)
        if cells and (not cells["label"] or top == label_key(cells["file"].partition("/")[0])):
            return normalise_label(cells["label"])
        return self._by_name.get(top) or self._by_mark.get(top_folder[-8:], normalise_label(top_folder))


def read_fetched_folder(folder: Path) -> Collection:
    """Read whatever photos are there, so that a stopped fetch can be trained on. Added photos count too."""
    if not (folder / PHOTOS).is_file():
        raise FieldkeyError(f"{folder} has lost its {PHOTOS}. Run the same fetch again, which keeps the photos.")
    index = read_index(folder)
    rows, labeller = {row.cells["fetch_id"]: row for row in index.rows if row.cells["fetch_id"]}, Labeller(index)
    parts: dict[str, list[LabelledPhoto]] = defaultdict(list)
    present, loose, unlabelled = set(), [], []
    warnings: list[str] = []
    for path in find_photos(folder, warnings):
        inside, row = path.parts[len(folder.parts) :], rows.get(fetch_id_in(path))
        present.add(fetch_id_in(path))
        if len(inside) == 1:
            loose.append(path.name)
        elif not (label := labeller.label(inside[0], row.cells if row else None)):
            unlabelled.append("/".join(inside))
        elif row:
            photo = photo_in_folder(folder, inside, label)
            parts[split_of(index, row)].append(
                replace(photo, specimen=row.cells.get("specimen", ""), columns=row.cells)
            )
        else:
            parts["train"].append(photo_in_folder(folder, inside, label))
    if not parts:
        raise FieldkeyError(f"{folder} holds no labelled photos yet. Run the same fetch again.")

    if absent := sum(bool(row.cells["label"]) and fetch_id not in present for fetch_id, row in rows.items()):
        warnings.append(f"{folder}: photos in {PHOTOS} that are not there: {absent:,}. Fetch again to get them.")
    if loose:
        warnings.append(f"{folder}: left out, since not inside a label's folder: {list_some(loose)}.")
    if unlabelled:
        warnings.append(f"{folder}: left out, since {PHOTOS} gives them no label: {list_some(unlabelled)}.")
    class_tables = [folder / CLASSES] if (folder / CLASSES).is_file() else []
    return replace(settle_split(folder, parts, warnings), class_tables=class_tables)


def read_fetched_specimens(folder: Path) -> tuple[Table, list[LabelledPhoto]]:
    """Return the index, and a photo for each of its rows whose file is there, wherever it was moved."""
    index = read_index(folder)
    labeller, names = Labeller(index), defaultdict(list)
    for path in find_photos(folder):
        name = path.relative_to(folder).as_posix()
        names[fetch_id_in(path) or name].append(name)  # a row that someone added has only its file
    photos = []
    for cells in (row.cells for row in index.rows):
        if found := names.get(cells["fetch_id"] or cells["file"]):
            name = cells["file"] if cells["file"] in found else found[0]
            label = labeller.label(name.partition("/")[0], cells) if "/" in name else cells["label"]
            columns = cells | {"label": label}
            photos.append(LabelledPhoto(folder / name, name, label, "", cells.get("specimen", ""), columns))
    if not photos:
        raise FieldkeyError(f"{folder} holds no photos yet. Run the same fetch again.")
    return index, photos

"""Labels from a table with one row a photo."""

import os
import posixpath
from collections import defaultdict
from pathlib import Path, PurePosixPath, PureWindowsPath

from fieldkey.errors import FieldkeyError
from fieldkey.photos.labelled import SPLIT_WORDS, Collection, LabelledPhoto, settle_split, with_unique_names
from fieldkey.photos.labels import normalise_label
from fieldkey.photos.listing import list_some
from fieldkey.photos.tables import Row, Table, read_table


def read_photo_table(path: Path) -> Collection:
    """Read a table with `file` and `label`, and perhaps `specimen` and `split`."""
    table = read_table(path, ["file", "label"])
    rows = [row for row in table.rows if row.cells["file"] and row.cells["label"]]
    if not rows:
        raise FieldkeyError(f"{path} has no row with both a file and a label. Add one row a photo.")
    parts = defaultdict(list)
    for row, photo in zip(rows, _photos(table, rows), strict=True):
        parts[_split_of(table, row)].append(photo)
    return settle_split(path, parts, _warnings(table, rows))


def read_specimen_table(path: str | Path) -> tuple[Table, list[LabelledPhoto]]:
    """Read a table of photos to identify: one photo for each row, in order. Only `file` is required."""
    table = read_table(Path(path), ["file"])
    if not table.rows:
        raise FieldkeyError(f"{path} has no rows below its header. Add one row a photo.")
    for row in table.rows:
        if not row.cells["file"]:
            raise FieldkeyError(f"{path}, line {row.line} has no file. Fill it in, or remove the row.")
    return table, with_unique_names(_photos(table, table.rows))


def _warnings(table: Table, kept: list[Row]) -> list[str]:
    warnings = []
    for column in ("file", "label"):
        if lines := [row.line for row in table.rows if not row.cells[column]]:
            warnings.append(f"{table.path}: rows without a {column} are left out: line {list_some(lines)}.")
    unsplit = [row.line for row in kept if not row.cells.get("split")]
    if 0 < len(unsplit) < len(kept):
        warnings.append(f"{table.path}: rows without a split are for training: line {list_some(unsplit)}.")
    for column in ("specimen", "split"):
        alike = [table.headings[name] for name in table.columns if column in name]
        if alike and column not in table.columns:
            warnings.append(f"{table.path}: {alike[0]!r} is not read as {column!r}. Rename it if it is that.")
    return warnings


def _split_of(table: Table, row: Row) -> str:
    word = row.cells.get("split") or "train"
    if word.lower() not in SPLIT_WORDS:
        raise FieldkeyError(
            f"{table.path}, line {row.line}: {word!r} is not a split. Use one of: {', '.join(SPLIT_WORDS)}."
        )
    return SPLIT_WORDS[word.lower()]


def _photos(table: Table, rows: list[Row]) -> list[LabelledPhoto]:
    folder = table.path.parent
    finder = _FileFinder()
    photos = []
    any_found = False
    for row in rows:
        _check_one_line(table, row)
        typed = row.cells["file"].replace("\\", "/")
        path = folder / typed
        found = finder.find(path)
        any_found = any_found or found is not None
        label = normalise_label(row.cells.get("label", ""))
        specimen = normalise_label(row.cells.get("specimen", ""))
        photos.append(LabelledPhoto(found or path, _name(folder, typed), label, "", specimen, row.cells))
    if not any_found:
        raise FieldkeyError(
            f"None of the files in {table.path} exists. Paths are relative to the table, so "
            f"{rows[0].cells['file']!r} on line {rows[0].line} means {photos[0].path.absolute()}. "
            "Move the table, or correct its paths."
        )
    return photos


def _check_one_line(table: Table, row: Row) -> None:
    """Two stray quotes are valid CSV: they make one cell of all the rows between them."""
    for column in ("file", "label", "specimen"):
        cell = row.cells.get(column, "")
        if "\n" in cell or "\0" in cell:
            raise FieldkeyError(
                f"{table.path}, line {row.line}: the {column} {cell[:80]!r} holds a line break or a control "
                "character. Remove it, or close the quote that the cell opens."
            )


def _name(folder: Path, typed: str) -> str:
    """A name that tells nothing of the folders above the table, since keys and reports are shared."""
    name = posixpath.normpath(typed)
    if name.startswith("/") or name[1:2] == ":":
        inside = Path(name).is_relative_to(folder.absolute())
        parts = Path(name).relative_to(folder.absolute()).parts if inside else _last_two_parts(name)
    elif name.startswith(".."):
        parts = tuple(part for part in PurePosixPath(name).parts if part != "..")
    else:
        parts = (name,)
    return normalise_label("/".join(parts)) or "unnamed"


def _last_two_parts(absolute: str) -> tuple[str, ...]:
    return PureWindowsPath(absolute).parts[1:][-2:]


class _FileFinder:
    """Finds a file as macOS would on any system: whatever its letter case and its accents' composition."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, path: Path) -> Path | None:
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return path
        folder = self.find(path.parent) if path.parent != path else None
        if folder is None:
            return None
        names = self._listing(folder).get(_folded(path.name), [])
        if len(names) > 1:
            names = [name for name in names if normalise_label(name) == normalise_label(path.name)]
        return folder / names[0] if len(names) == 1 else None

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            _, folders, files = next(os.walk(folder), ("", [], []))
            for name in folders + files:
                listing[_folded(name)].append(name)
        return self._listings[folder]


def _folded(name: str) -> str:
    return normalise_label(name).casefold().replace("\u00a0", " ")  # a table's cells hold plain spaces

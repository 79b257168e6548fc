"""Read a table that gives each photo a number, such as a leaf's diseased share or a palm's age."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.sources.find import natural_key
from fieldkey.sources.labelled import Collection, LabelledPhoto
from fieldkey.sources.photo_tables import READ_COLUMNS, read_photo_table
from fieldkey.tables.numbers import has_decimal_commas, read_number
from fieldkey.tables.reading import MISSING_WORDS, Row, Table, is_table, normalise_column, read_table

_MINUS = ("-", "−")
_LARGEST = 1e15  # a key computes in float32


def read_value_table(path: Path, column: str) -> tuple[Collection, str]:
    """Read the photos that have a number under `column`, which stands as the label of all. Return also their unit."""
    if not is_table(path) or path.is_dir():
        raise FieldkeyError(f"To learn {column!r}, give a table with the columns 'file' and {column!r}, not {path}.")
    table, name = read_table(path, ["file", column]), normalise_column(column)
    filled = [row for row in _filled(table, name) if row.cells["file"]]  # a row of totals has no file
    if not filled:
        raise FieldkeyError(f"{path} has no number under {column!r}. Give each photo one.")
    values = _values(replace(table, rows=filled), name)
    rows = [
        replace(row, cells=row.cells | {"label": column, "value": repr(value)})
        for row, value in zip(filled, values, strict=True)
    ]
    read = read_photo_table(replace(table, rows=rows))
    lines = {row.line for row in filled}
    empty = [row.line for row in table.rows if row.line not in lines and row.cells["file"]]
    left_out = [f"{path}: rows with no {column} are left out: line {list_some(empty)}."] * bool(empty)
    if nameless := [row.line for row in _filled(table, name) if row.line not in lines]:
        left_out.append(f"{path}: rows without a file are left out: line {list_some(nameless)}.")

    def valued(photos: list[LabelledPhoto]) -> list[LabelledPhoto]:
        first: dict[Path, LabelledPhoto] = {}
        for photo in (replace(photo, value=float(photo.columns["value"])) for photo in photos):
            if (other := first.setdefault(photo.path, photo).value) != photo.value:
                raise FieldkeyError(
                    f"{path} gives {photo.columns['file']!r} two numbers, {other:g} and {photo.value:g}. Keep one "
                    "row, with their mean if it was measured twice."
                )
        return sorted(first.values(), key=lambda photo: (natural_key(photo.name), photo.path))

    is_percent = "%" in table.headings[name] or any("%" in row.cells[name] for row in filled)
    return Collection(valued(read.train), valued(read.test), read.warnings + left_out), "%" * is_percent


def number_columns(path: Path) -> list[str]:
    """Name the columns of numbers in a table that has photos but no labels. Any other source has none."""
    found = []
    with suppress(FieldkeyError):
        table = read_table(path, ["file"])
        for name in table.columns if "label" not in table.columns else ():
            with suppress(FieldkeyError):
                if name not in READ_COLUMNS and _values(replace(table, rows=_filled(table, name)), name):
                    found.append(table.headings[name])
    return found


def _filled(table: Table, name: str) -> list[Row]:
    return [row for row in table.rows if row.cells[name] and row.cells[name] not in MISSING_WORDS]


def _values(table: Table, name: str) -> list[float]:
    typed = [row.cells[name].removeprefix("'") for row in table.rows]
    digits = [cell.removesuffix("%").removeprefix("%").strip() for cell in typed]
    sizes = [cell[1:] if cell.startswith(_MINUS) else cell for cell in digits]
    decimal_commas, values = has_decimal_commas(sizes), []
    for row, signed, size in zip(table.rows, digits, sizes, strict=True):
        try:
            if (number := read_number(size, decimal_commas)) > _LARGEST:
                raise ValueError("is too large. Use a larger unit")
        except ValueError as fault:
            said = str(fault).replace("unit, sign or spaces", "unit but %. Leave the cell empty if it is not known")
            raise FieldkeyError(
                f"{table.path}, line {row.line}: the {table.headings[name]} {row.cells[name][:80]!r} {said}."
            ) from None
        values.append(number if signed == size else -number)
    bare = [(row, value) for row, cell, value in zip(table.rows, typed, values, strict=True) if "%" not in cell]
    if len(bare) < len(values) and 0 < max((value for _, value in bare), default=0) < 1:
        row = next(row for row, value in bare if value)
        raise FieldkeyError(
            f"{table.path}, line {row.line}: the {table.headings[name]} {row.cells[name]!r} has no %, though other "
            "rows do, so it could be a share or a percentage. Write all rows in one way."
        )
    return values

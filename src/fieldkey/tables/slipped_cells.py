"""Refuse a classes table in which a hazard seems to be typed where it would not be read."""

from collections import defaultdict
from collections.abc import Container, Sequence

from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.tables.hazard_words import (
    is_bare_yes,
    is_uncertain,
    mentions_harm,
    read_hazard,
    read_sensitive,
    states_a_hazard,
)
from fieldkey.tables.labels import label_key, match_labels
from fieldkey.tables.reading import Row, Table

_EXCEL_BLOCK = 16  # Excel leaves out the last separators where that many lines in a block all end in empty cells
_NAMES = ("scientific_name", "common_name", "genus", "family", "kingdom")
_WORDS = (*_NAMES, "group", "advice", "notes", "column_")


def check_short_rows(table: Table) -> None:
    """Refuse a row that stops before `hazard` or `sensitive`, unless that is how the whole table says no."""
    shapes = defaultdict(set)
    for row in table.rows:
        shapes[(row.line - 1) // _EXCEL_BLOCK].add(row.absent)
    short = [row for row in table.rows if row.line <= _EXCEL_BLOCK or len(shapes[(row.line - 1) // _EXCEL_BLOCK]) > 1]
    for column, says_yes in (("hazard", read_hazard), ("sensitive", read_sensitive)):
        noes = [row.cells[column] for row in table.rows if column in row.cells and column not in row.absent]
        noes = [cell for cell in noes if not says_yes(cell)]
        suspects = table.rows if any(noes) else short if noes else []
        for row in (row for row in suspects if column in row.absent):
            last = [cell for cell in row.cells.values() if cell][-1]
            raise FieldkeyError(
                f"{table.path}, line {row.line}: the row of {row.cells['label']!r} ends at {last!r}, before the column "
                f"{table.headings[column]!r}, so a cell may be missing. Give the row a cell for every column, "
                f"with 'no' under {table.headings[column]!r} if that is meant."
            )


def check_harmless_rows(table: Table, labels: Sequence[str], harmless: Container[str]) -> list[str]:
    """Refuse a harmless class whose row states a hazard in another column, and warn of one that only hints at it."""
    matches = match_labels((row.cells["label"] for row in table.rows), labels)
    written = (row.cells.get("hazard", "") for row in table.rows)
    hazards = {label_key(cell) for cell in written if read_hazard(cell) == cell and not is_uncertain(cell)} - {""}
    hints = []
    for row in table.rows:
        if matches.get(row.cells["label"]) not in harmless:
            continue
        for column, cell in row.cells.items():
            if column == "label" or column.startswith("hazard") or not cell:
                continue
            if label_key(cell) in hazards or _is_stray(row, column):
                raise _slipped(table, row, column)
            if mentions_harm(cell) and not row.cells.get("hazard"):
                hints.append(f"{row.cells['label']!r} ({cell!r} on line {row.line})")
    if not hints:
        return []
    return [f"{table.path}: no hazard is given for {list_some(hints, str)}. Write one, or 'no', in a 'hazard' column."]


def _is_stray(row: Row, column: str) -> bool:
    cell = row.cells[column]
    if row.cells.get("hazard"):  # the author said no, unless a missing name moved another column's no here
        return column.startswith(_NAMES) and states_a_hazard(cell)
    # A group may be numbered or lettered, and a column that is not read may ask a question of its own.
    needs_words = column.startswith(_WORDS) and not (column == "group" and len(cell) == 1)
    has_slipped_yes = "hazard" in row.cells and needs_words and is_bare_yes(cell)
    return states_a_hazard(cell) or has_slipped_yes or ("hazard" in row.absent and mentions_harm(cell))


def _slipped(table: Table, row: Row, column: str) -> FieldkeyError:
    fix = "Add a 'hazard' column, with each class's hazard or 'no'."
    if "hazard" in table.columns:
        fix = "Move it to 'hazard', or write 'no' there if the class is harmless."
    if row.cells.get("hazard"):
        fix = f"Its 'hazard' says {row.cells['hazard']!r}, so correct one of the two cells."
    return FieldkeyError(
        f"{table.path}, line {row.line}: {row.cells[column]!r} under {table.headings[column] or column!r} seems to be "
        f"a hazard, but only 'hazard' is read, so {row.cells['label']!r} would be taken as harmless. {fix}"
    )

"""Refuse a classes table in which a hazard seems to be typed where it would not be read."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from itertools import pairwise

from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.tables.hazard_words import (
    ends_in_harm,
    is_bare_yes,
    is_uncertain,
    mentions_harm,
    opens_with_no,
    plays_down_harm,
    read_hazard,
    read_sensitive,
    states_a_hazard,
)
from fieldkey.tables.labels import label_key, match_labels
from fieldkey.tables.reading import Row, Table, with_missing_emptied

_EXCEL_BLOCK = 16  # Excel leaves out the last separators where that many lines in a block all end in empty cells
_NAMES = ("scientific_name", "common_name", "genus", "family", "kingdom")
_FREE_TEXT = ("advice", "notes", "column_")
_WORDS = (*_NAMES, "group", *_FREE_TEXT)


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
    habits = _Habits(table := with_missing_emptied(table, set(table.columns) - {"label", "hazard"}))
    hints = []
    for row in table.rows:
        says_no = bool(row.cells.get("hazard"))
        if matches.get(row.cells["label"]) not in harmless or (says_no and not row.absent):
            continue
        for column, cell in row.cells.items():
            if column == "regions" and not says_no and habits.is_hazard_for_a_place(cell):
                raise _slipped(table, row, column)
            if column in ("label", "regions", "months") or column.startswith("hazard") or not cell:
                continue
            if habits.reads_as_hazard(row, column) or (not says_no and habits.is_out_of_place(row, column)):
                raise _slipped(table, row, column)
            is_advice = column == "advice" and column in habits.beside and not opens_with_no(cell)
            if not says_no and (is_advice or mentions_harm(cell)):
                hints.append(f"{row.cells['label']!r} ({cell!r} on line {row.line})")
    if not hints:
        return []
    return [f"{table.path}: no hazard is given for {list_some(hints, str)}. Write one, or 'no', in a 'hazard' column."]


class _Habits:
    """Holds how a table's author fills it in, against which a slipped cell stands out."""

    def __init__(self, table: Table) -> None:
        written = [row for row in table.rows if row.cells.get("hazard")]
        cells = (row.cells["hazard"] for row in written)
        self._hazards = {label_key(cell) for cell in cells if read_hazard(cell) == cell and not is_uncertain(cell)}
        self._uses_hazard = bool(written)
        noes = [row for row in written if not read_hazard(row.cells["hazard"])]
        self._writes_no = bool(noes)
        self._filled_beside_no = {column for row in noes for column, cell in row.cells.items() if cell}
        self._advises_all = all(row.cells.get("advice") for row in table.rows)
        self._capitals = Counter(name for row in table.rows for name, cell in row.cells.items() if cell[:1].isupper())
        self._smalls = Counter(name for row in table.rows for name, cell in row.cells.items() if cell[:1].islower())
        self.beside = {name for pair in pairwise(table.columns) if "hazard" in pair for name in pair}

    def reads_as_hazard(self, row: Row, column: str) -> bool:
        """Tell from its words whether a cell of a harmless row is a hazard."""
        cell, is_name = row.cells[column], column.startswith(_NAMES)
        if label_key(cell) in self._hazards:
            return True
        if row.cells.get("hazard"):  # in a short row, a missing name may have moved another column's no here
            return is_name and states_a_hazard(cell)
        # A group may be numbered or lettered, and a column that is not read may ask a question of its own.
        needs_words = column.startswith(_WORDS) and not (column == "group" and len(cell) == 1)
        has_slipped_yes = "hazard" in row.cells and needs_words and is_bare_yes(cell)
        is_stated = states_a_hazard(cell) and (self._uses_hazard or not is_name or ends_in_harm(cell))
        return is_stated or has_slipped_yes or ("hazard" in row.absent and mentions_harm(cell))

    def is_hazard_for_a_place(self, cell: str) -> bool:
        """Tell a slipped hazard from a region, which may be called Poison Creek, or SI for Slovenia."""
        is_worded = (states_a_hazard(cell) and ends_in_harm(cell)) or is_bare_yes(cell)
        return len(cell) > 2 and (is_worded or label_key(cell) in self._hazards)

    def is_out_of_place(self, row: Row, column: str) -> bool:
        """Tell whether a cell beside an empty `hazard` breaks the table's habits, in whatever language it is."""
        cell = row.cells[column]
        if column not in self.beside or opens_with_no(cell):
            return False
        if column == "advice":  # it goes with a hazard, unless every class has some
            return self._writes_no or not self._advises_all or " " not in cell
        if column.startswith(_FREE_TEXT):
            return self._writes_no and column not in self._filled_beside_no and not plays_down_harm(cell)
        return "hazard" in row.absent and cell[0].islower() and self._capitals[column] >= self._smalls[column]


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

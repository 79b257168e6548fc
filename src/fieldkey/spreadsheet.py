"""Write tables in which no cell can run as a formula."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

_SIGN = r"[=+\-@＝＋－＠]"  # Excel in East Asia runs the wide forms too
_FORMULA = re.compile(rf"\s*{_SIGN}|[\t\r]")
# Where the list separator is a semicolon, Excel starts a new cell there, even between quotes.
# Only the quotes around a row's first cell hold.
_BREAK = r'[;\t\r\n](?:"|[^\S\t\r\n])*'
_FORMULA_AFTER_BREAK = re.compile(rf"{_BREAK}(?={_SIGN})")
_APOSTROPHE_AFTER_BREAK = re.compile(rf"({_BREAK})'(?='*{_SIGN})")
_ENDS_IN_BREAK = re.compile(r'[;\t\r\n]"*\Z')
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")


class PathCell(str):
    """Marks a path that starts no formula, to be written as it is in a workbook and as a CSV row's first cell."""


def as_text(cell: object) -> str:
    """Return a cell's text, behind an apostrophe where a spreadsheet would run it."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, float):
        return repr(round(float(cell), 6))
    text = _FORMULA_AFTER_BREAK.sub(r"\g<0>'", str(cell))
    return f"'{text}" if _starts_formula(text) else text


def as_path(path: str) -> PathCell:
    """Spell a path so that it is no formula, and still leads to the file."""
    return PathCell(f"./{path}" if _FORMULA.match(path) else path)


def escaped(text: str) -> str:
    """Double a text's own apostrophes where they could be guards, so that `unescaped` restores it after `as_text`."""
    text = _APOSTROPHE_AFTER_BREAK.sub(r"\1''", text)
    return f"'{text}" if _starts_formula(text.lstrip("'")) else text


def unescaped(cell: str) -> str:
    """Remove the apostrophes that kept a cell from running."""
    if "'" not in cell:
        return cell
    cell = _APOSTROPHE_AFTER_BREAK.sub(r"\1", cell)
    return cell.removeprefix("'") if _starts_formula(cell.lstrip("'")) else cell


def _starts_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NUMBER.fullmatch(text)


def write_rows(stream: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a header and its rows as CSV."""
    write_row(stream, header)
    for row in rows:
        write_row(stream, row)


def write_row(stream: TextIO, row: Iterable[object]) -> None:
    """Write one row as CSV, and flush it so that an interrupted run keeps it."""
    cells = list(row)
    texts = [_csv_cell(as_text(cell)) for cell in cells]
    if cells and isinstance(first := cells[0], PathCell) and re.search(_BREAK, first):
        texts[0] = _quoted(first)
    stream.write((",".join(texts) or '""') + "\n")
    stream.flush()


def _csv_cell(text: str) -> str:
    if not re.search(r'[,"\r\n]', text):
        return text
    # Straight after a break, the closing quote would open a cell, and turn the next row's quotes inside out.
    return _quoted(f"{text} " if _ENDS_IN_BREAK.search(text) else text)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a table of a result folder. Its byte-order mark makes Excel read the accents rightly."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as stream:
        write_rows(stream, header, rows)

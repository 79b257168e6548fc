"""CSV, TSV and Excel tables, as people save and type them."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fieldkey.errors import FieldkeyError
from fieldkey.photos.labels import label_key, nearest_spelling
from fieldkey.photos.listing import list_some
from fieldkey.photos.workbooks import read_sheets

MAX_BYTES = 200_000_000
MAX_LINES = 1_048_576  # a full Excel sheet
HEADER_WITHIN_LINES = 50

_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
_DELIMITERS = ",;\t|"
_INVISIBLE = "\ufeff\u200b\x1a\0"  # a joined file's BOM, a zero-width space, DOS's end of file, padding
_MAX_LINES_IN_HEADER = 10  # headings may be wrapped


@dataclass(frozen=True)
class Row:
    """`cells` holds trimmed text for every column, by normalised name. Lines count from 1."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    """`columns` holds normalised names, and `headings` maps each to the heading as typed."""

    path: Path
    columns: list[str]
    headings: dict[str, str]
    rows: list[Row]


def is_table(path: str | Path) -> bool:
    """Whether `path` is named like a table, and is not a folder."""
    return Path(path).suffix.lower() in _SUFFIXES and not Path(path).is_dir()


def normalise_column(heading: str) -> str:
    """`Common name`, `common-name` and R's `common.name` are all `common_name`."""
    return label_key(re.sub(r"[-.]", " ", _trim(heading))).replace(" ", "_")


def read_table(path: Path, required: Sequence[str]) -> Table:
    """Read the table whose header, found below any title, names every `required` column."""
    required = [normalise_column(name) for name in required]
    try:
        _check_file(path)
        if path.suffix.lower() == ".xlsx":
            return _read_workbook(path, required)
        return _read_text(path, required)
    except OSError as error:
        raise FieldkeyError(
            f"{path} cannot be read: {error.strerror}. Check the path, and that no other program locks it."
        ) from error


def _check_file(path: Path) -> None:
    size = path.stat().st_size
    if not is_table(path):
        raise FieldkeyError(f"{path} is not a table ({', '.join(_SUFFIXES)}). Save it as CSV UTF-8 or .xlsx.")
    if size > MAX_BYTES:
        raise FieldkeyError(
            f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. "
            "Remove the columns that are not needed, or split it."
        )


def _read_workbook(path: Path, required: Sequence[str]) -> Table:
    sheets = read_sheets(path)
    starts = {
        name: start
        for name, rows in sheets.items()
        if (start := _first_header(rows[:HEADER_WITHIN_LINES], required)) is not None
    }
    if not starts:
        raise _no_header(path, [r for rows in sheets.values() for r in rows[:HEADER_WITHIN_LINES]], required)
    if len(starts) > 1:
        raise FieldkeyError(
            f"{path} has a table on several sheets: {list_some(starts)}. Join them, or hide or delete all but one."
        )
    [(name, start)] = starts.items()
    return _build_table(path, enumerate(sheets[name][start:], start + 1))


def _read_text(path: Path, required: Sequence[str]) -> Table:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise FieldkeyError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    if text.count("\n") > MAX_LINES:
        raise FieldkeyError(f"{path} has more than the limit of {MAX_LINES:,} lines. Split it.")
    lines = io.StringIO(text).readlines()
    tops = {delimiter: _top_rows(lines, delimiter) for delimiter in _DELIMITERS}
    starts = {d: start for d, rows in tops.items() if (start := _first_header(rows, required)) is not None}
    if not starts:
        raise _no_header(path, [row for rows in tops.values() for row in rows], required)
    delimiter = min(starts, key=lambda d: (starts[d], -len(tops[d][starts[d]])))
    return _build_table(path, _split_lines(path, lines, starts[delimiter], delimiter))


def _top_rows(lines: list[str], delimiter: str) -> list[list[str]]:
    """Each line is split afresh, so that a stray quote in a title cannot swallow the header."""
    rows = []
    for start in range(min(len(lines), HEADER_WITHIN_LINES)):
        window = lines[start : start + _MAX_LINES_IN_HEADER]
        try:
            rows.append(next(csv.reader(window, delimiter=delimiter, skipinitialspace=True)))
        except csv.Error:
            rows.append([])
    return rows


def _split_lines(path: Path, lines: list[str], start: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    # Strict reading catches unclosed quotes, but would also object to padding after a closed one.
    padding = re.compile(rf'" +(?={re.escape(delimiter)}|$)')
    unpadded = (padding.sub('"', line) for line in lines[start:])
    reader = csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise FieldkeyError(
            f"{path}, line {line}: a quote is not closed at the end of its cell, or a cell is over "
            f"{csv.field_size_limit():,} characters, in {lines[line - 1].strip()[:80]!r}. "
            'Close the quote, and write a quote inside a quoted cell as "".'
        ) from error


def _first_header(rows: list[list[str]], required: Sequence[str]) -> int | None:
    for index, row in enumerate(rows):
        names = {normalise_column(cell) for cell in row} - {""}
        if names and names.issuperset(required):
            return index
    return None


def _no_header(path: Path, rows: list[list[str]], required: Sequence[str]) -> FieldkeyError:
    def missing(row: list[str]) -> list[str]:
        return [name for name in required if name not in map(normalise_column, row)]

    filled = [cells for row in rows if (cells := [_trim(cell)[:40] for cell in row if _trim(cell)])]
    if not filled:
        return FieldkeyError(f"{path} is empty. It needs a header with {list_some(required)}, then its rows.")
    likeliest = min(filled, key=lambda row: (len(missing(row)), -len(row)))
    name = missing(likeliest)[0]
    near = nearest_spelling(name, [cell for cell in likeliest if normalise_column(cell) not in required])
    fix = f"Rename {near!r} to {name!r}" if near else f"Add a header, or rename a column to {name!r}"
    return FieldkeyError(
        f"{path} has no {list_some(missing(likeliest))} column in its first {HEADER_WITHIN_LINES} lines. "
        f"The likeliest header has {list_some(likeliest)}. {fix}."
    )


def _build_table(path: Path, records: Iterable[tuple[int, list[str]]]) -> Table:
    trimmed = ((line, [_trim(cell) for cell in cells]) for line, cells in records)
    header_line, typed = next(trimmed)
    names = [normalise_column(heading) for heading in typed]
    while not names[-1]:
        names.pop()
    body = [(line, cells) for line, cells in trimmed if any(cells) and not _repeats_header(cells, names)]
    for line, cells in body:
        if extra := [cell for cell in cells[len(names) :] if cell]:
            raise FieldkeyError(
                f"{path}, line {line} has more cells than the header: {list_some(extra)} is left over. "
                "Put double quotes around a cell that holds the separator, or give the column a heading."
            )
        cells.extend([""] * (len(names) - len(cells)))

    positions: dict[str, int] = {}
    for index, name in enumerate(names):
        if name in positions:
            raise FieldkeyError(
                f"{path}, line {header_line}: {typed[positions[name]]!r} and {typed[index]!r} are the same "
                "column twice. Remove or rename one."
            )
        if name or any(cells[index] for _, cells in body):
            positions[name or f"column_{index + 1}"] = index
    rows = [Row(line, {name: cells[index] for name, index in positions.items()}) for line, cells in body]
    return Table(path, list(positions), {name: typed[index] for name, index in positions.items()}, rows)


def _repeats_header(cells: list[str], names: list[str]) -> bool:
    return len(cells) >= len(names) and all(
        normalise_column(cell) == name for cell, name in zip(cells, names, strict=False)
    )


def _trim(cell: str) -> str:
    return cell.replace("\u00a0", " ").strip().strip(_INVISIBLE).strip()

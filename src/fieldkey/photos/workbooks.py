"""The cells of an Excel workbook, as the text that a CSV file would hold."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fieldkey.errors import FieldkeyError

MAX_UNPACKED_BYTES = 200_000_000
MAX_CELLS = 6_000_000


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, from row 1, by the sheet's name."""
    return {sheet.title: list(_rows(path, sheet)) for sheet in _load(path).worksheets if sheet.sheet_state == "visible"}


def _load(path: Path) -> Any:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked <= MAX_UNPACKED_BYTES:
            with warnings.catch_warnings(action="ignore"):  # about styles and other parts that hold no cells
                # Not read_only: that mode hides merged cells, and a hazard may span several rows.
                return openpyxl.load_workbook(path, data_only=True, keep_links=False)
    except Exception as error:  # openpyxl has no one error for a damaged file
        raise FieldkeyError(
            f"{path} cannot be read as an Excel workbook ({error}). "
            "Save it again as .xlsx without a password, or as CSV UTF-8."
        ) from error
    raise FieldkeyError(
        f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV UTF-8."
    )


def _rows(path: Path, sheet: Any) -> Iterator[list[str]]:
    if sheet.max_row * sheet.max_column > MAX_CELLS:
        raise FieldkeyError(
            f"{path}: sheet {sheet.title!r} spans {sheet.dimensions}, more than the limit of "
            f"{MAX_CELLS:,} cells. Delete its unused rows and columns, or save it as CSV UTF-8."
        )
    merged_down = {
        (row, area.min_col): sheet.cell(area.min_row, area.min_col).value
        for area in sheet.merged_cells.ranges
        for row in range(area.min_row + 1, area.max_row + 1)
    }
    for row, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield [_as_text(merged_down.get((row, column), value)) for column, value in enumerate(values, 1)]


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value)

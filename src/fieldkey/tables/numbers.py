"""Read numbers as people type them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Iterable

_NUMBER = re.compile(r"\+?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def has_decimal_commas(cells: Iterable[str]) -> bool:
    """Say whether some of a table's numbers have a comma that can only be a decimal mark."""
    return any("," in cell and not _MAY_BE_THOUSANDS.fullmatch(cell) for cell in cells)


def read_number(typed: str, decimal_commas: bool) -> float:
    """Read a number of 0 or more, with either decimal mark. A ValueError ends a sentence that says what is wrong."""
    if _MAY_BE_THOUSANDS.fullmatch(typed) and ("," in typed) != decimal_commas:
        either = f"{typed.translate(str.maketrans('.,', ',.'))} or {re.sub('[.,]', '', typed)}"
        raise ValueError(f"can be read in two ways. Write {either}")
    if not _NUMBER.fullmatch(typed) or math.isinf(number := float(typed.replace(",", "."))):
        raise ValueError("is not a number such as 1200.5, with no unit, sign or spaces")
    return number

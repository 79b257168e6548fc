"""Answers as a table for people."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import TextIO

from rich import box
from rich.console import Console
from rich.control import Control
from rich.segment import ControlType
from rich.table import Table
from rich.text import Text

from fieldkey.cli.terminal import console_on, plain
from fieldkey.decision.answer import Answer
from fieldkey.decision.decide import NO_NOVELTY_NOTICE, NOT_EXPECTED, OWN_SPECIES_NOTICE

_COLOURS = {"identified": "green", "higher_taxon": "cyan", "unsure": "yellow", "unknown": "magenta"}
NOTICES = (NO_NOVELTY_NOTICE, OWN_SPECIES_NOTICE)
_CANDIDATES_SHOWN = 3
_ROWS_LAID_OUT = 30
_ERASE_PROGRESS_BAR = Control(ControlType.CARRIAGE_RETURN, (ControlType.ERASE_IN_LINE, 2))


def write_answers_table(answers: Iterable[Answer], stream: TextIO) -> None:
    """Write a few answers laid out together, or many as they come. Their notices stand once, below."""
    later = iter(answers)
    first = list(islice(later, _ROWS_LAID_OUT + 1))
    notices = [notice for notice in NOTICES if any(notice in answer.reason for answer in first)]
    with_hazards = OWN_SPECIES_NOTICE in notices
    headings = ["File", "Status", *["Hazard"] * with_hazards, "Answer"]
    rows = [_cells(answer, with_hazards) for answer in first]
    console = console_on(stream)
    if len(first) <= _ROWS_LAID_OUT:
        console.print(_table(headings, rows))
    else:
        _print_as_they_come(console, headings, rows, (_cells(answer, with_hazards) for answer in later))
    for notice in notices:
        console.print(plain(notice, "bold"))


def hazard_cell(answers: Sequence[Answer]) -> Text:
    """Sum up the answers' warnings: dangers first and loud, and then quietly what is only not ruled out."""

    def hazards(level: str) -> dict[str, None]:
        return dict.fromkeys(part for each in answers if each.hazard_level == level for part in each.hazard.split("; "))

    dangers, parts = hazards("danger"), []
    if dangers:
        parts.append(plain(f"DANGER: {'; '.join(dangers)}", "bold red"))
    if cautions := [hazard for hazard in hazards("caution") if hazard not in dangers]:
        parts.append(plain(f"not ruled out: {'; '.join(cautions)}"))
    return Text(". ").join(parts)


def _cells(answer: Answer, with_hazards: bool) -> list[Text]:
    specimen = next((cell for name, cell in answer.columns.items() if name.lower() == "specimen"), "")
    return [
        plain(f"{specimen}: {answer.file}" if specimen else answer.file),
        plain(answer.status, _COLOURS.get(answer.status, "red")),
        *[hazard_cell([answer])] * with_hazards,
        plain(_in_words(answer)),
    ]


def _table(headings: list[str], rows: list[list[Text]]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for heading in headings:
        least = 9 if heading == "Hazard" else None
        table.add_column(heading, overflow="fold", no_wrap=heading == "Status", min_width=least)
    for row in rows:
        table.add_row(*row)
    return table


def _print_as_they_come(
    console: Console, headings: list[str], first: list[list[Text]], later: Iterable[list[Text]]
) -> None:
    """One line an answer. A column widens when a cell needs it, so nothing is cut."""
    first = [[plain(heading, "bold") for heading in headings], *first]
    widths = [max(cell.cell_len for cell in column) for column in zip(*first, strict=True)]
    for row in chain(first, later):
        for column, cell in enumerate(row[:-1]):
            widths[column] = max(widths[column], cell.cell_len)
            cell.pad_right(widths[column] - cell.cell_len)
        with console:  # one write, so that the progress bar cannot come between
            if console.is_terminal:
                console.control(_ERASE_PROGRESS_BAR)
            console.print(Text("   ").join(row), soft_wrap=True)


def _in_words(answer: Answer) -> str:
    def chance(probability: float) -> str:
        return ">99%" if probability > 0.99 else f"{probability:.0%}"

    candidates = [f"{each.label} ({chance(each.probability)})" for each in answer.candidates]
    if len(candidates) > _CANDIDATES_SHOWN:
        candidates[_CANDIDATES_SHOWN:] = [f"{len(candidates) - _CANDIDATES_SHOWN} more"]
    reason = answer.reason
    for notice in NOTICES:
        reason = reason.replace(f" {notice}", "")
    by_list = "; decided by the local list" * (answer.reason_code == "decided_by_list")
    if unexpected := reason.partition(NOT_EXPECTED)[2]:
        by_list += f". {NOT_EXPECTED}{unexpected}"
    if answer.status == "identified":
        return candidates[0] + (f"; not ruled out: {', '.join(candidates[1:])}" if candidates[1:] else "") + by_list
    if answer.status == "higher_taxon":
        return f"{answer.answer} ({answer.rank}): {', '.join(candidates)}{by_list}"
    return f"{reason} Nearest: {', '.join(candidates)}" if answer.status == "unsure" else reason

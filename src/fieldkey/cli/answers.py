"""Answers as a table for people."""

from collections.abc import Iterable
from typing import TextIO

from rich import box
from rich.console import Console
from rich.table import Table

from fieldkey.cli.terminal import plain
from fieldkey.decision.answer import Answer
from fieldkey.decision.decide import NO_NOVELTY_NOTICE, OWN_SPECIES_NOTICE

_COLOURS = {"identified": "green", "higher_taxon": "cyan", "unsure": "yellow", "unknown": "magenta"}
_NOTICES = (NO_NOVELTY_NOTICE, OWN_SPECIES_NOTICE)
_CANDIDATES_SHOWN = 3
_WIDTH_IN_A_FILE = 400


def write_answers_table(answers: Iterable[Answer], stream: TextIO) -> None:
    """The notices that end every reason stand once, below the table."""
    rows = list(answers)
    with_hazards = any(OWN_SPECIES_NOTICE in answer.reason for answer in rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.add_column("File", overflow="fold")
    table.add_column("Status", no_wrap=True)
    if with_hazards:
        table.add_column("Hazard", overflow="fold", min_width=9)
    table.add_column("Answer", overflow="fold")
    for answer in rows:
        specimen = next((cell for name, cell in answer.columns.items() if name.lower() == "specimen"), "")
        table.add_row(
            plain(f"{specimen}: {answer.file}" if specimen else answer.file),
            plain(answer.status, _COLOURS.get(answer.status, "red")),
            *([plain(answer.hazard, "bold red")] if with_hazards else []),
            plain(_in_words(answer)),
        )
    console = Console(file=stream, highlight=False, width=None if stream.isatty() else _WIDTH_IN_A_FILE)
    console.print(table)
    for notice in _NOTICES:
        if any(notice in answer.reason for answer in rows):
            console.print(plain(notice, "bold"), new_line_start=False)


def _in_words(answer: Answer) -> str:
    def chance(probability: float) -> str:
        return ">99%" if probability > 0.99 else f"{probability:.0%}"

    candidates = [f"{each.label} ({chance(each.probability)})" for each in answer.candidates]
    if len(candidates) > _CANDIDATES_SHOWN:
        candidates[_CANDIDATES_SHOWN:] = [f"{len(candidates) - _CANDIDATES_SHOWN} more"]
    if answer.status == "identified":
        return candidates[0] + (f"; not ruled out: {', '.join(candidates[1:])}" if candidates[1:] else "")
    if answer.status == "higher_taxon":
        return f"{answer.answer} ({answer.rank}): {', '.join(candidates)}"
    reason = answer.reason
    for notice in _NOTICES:
        reason = reason.replace(f" {notice}", "")
    return f"{reason} Nearest: {', '.join(candidates)}" if answer.status == "unsure" else reason

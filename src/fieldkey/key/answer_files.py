"""Write answers as CSV or JSON, each as soon as it is ready."""

import json
from collections.abc import Iterable
from itertools import chain
from typing import TextIO

from fieldkey.decision.answer import FIELDS, Answer
from fieldkey.spreadsheet import as_path, write_rows


def as_row(answer: Answer) -> dict[str, object]:
    """The answer's fields as flat cells."""
    candidates = "; ".join(f"{c.label} ({c.probability:.4f})" for c in answer.candidates)
    return answer.as_dict() | {"file": as_path(answer.file), "candidates": candidates}


def write_answers_csv(answers: Iterable[Answer], stream: TextIO) -> None:
    rows = map(as_row, answers)
    first = next(rows, None)
    cells = (row.values() for row in chain([first] if first else [], rows))
    write_rows(stream, list(first or FIELDS), cells)


def write_answers_json(answers: Iterable[Answer], stream: TextIO) -> None:
    stream.write("[")
    for index, answer in enumerate(answers):
        stream.write(("," if index else "") + "\n" + json.dumps(answer.as_dict(), ensure_ascii=False))
        stream.flush()
    stream.write("\n]\n")

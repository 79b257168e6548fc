"""Answers in files and streams: workbooks, formulas, and runs that do not end."""

import csv
import io
import json
import random
import re
import subprocess
import sys
from dataclasses import replace

import openpyxl
import pytest
from support import FIELDKEY, OVATE, rows_of, save

from fieldkey import Answer, Candidate, FieldkeyError, write_answers
from fieldkey.cli.answers import write_answers_table
from fieldkey.decision.decide import OWN_SPECIES_NOTICE
from fieldkey.images.drawn_trays import draw_tray
from fieldkey.records import tables

ANSWER = Answer("a.jpg", "identified", "10", "10", 0.97, (Candidate("10", 0.97),), "", "Clear.", "clear_match", "label")


def test_a_workbook_holds_the_rows_of_the_csv(run, trained, key, drawn, tmp_path):
    process = run("identify", trained.path, drawn / "test" / OVATE, "-o", tmp_path / "out.xlsx")
    header, *rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert header[:5] == ("file", "status", "answer", "best_match", "confidence")
    assert [(row[0], row[4]) for row in rows] == [(a.file, a.confidence) for a in key.identify(drawn / "test" / OVATE)]
    assert (process.stdout, [path.name for path in tmp_path.iterdir()]) == ("", ["out.xlsx"])


def test_numbers_are_numbers_and_names_stay_text(tmp_path):
    cells = {"a": "-33.92", "b": "12", "c": "007", "d": "1.10", "e": "1" * 18, "f": "#N/A"}
    write_answers([replace(ANSWER, columns=cells)], tmp_path / "out.xlsx")
    _, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert [cell.value for cell in row[3:5]] == ["10", 0.97]
    assert [cell.value for cell in row[-6:]] == [-33.92, 12, "007", "1.10", "1" * 18, "#N/A"]
    assert row[-1].data_type == "s"


def test_a_full_sheet_goes_on_in_the_next(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "ROWS_A_SHEET", 2)
    write_answers([ANSWER] * 5, tmp_path / "out.xlsx")
    sheets = openpyxl.load_workbook(tmp_path / "out.xlsx").worksheets
    assert [(sheet["A1"].value, sheet.max_row) for sheet in sheets] == [("file", 3), ("file", 3), ("file", 2)]


def test_no_cell_runs_as_a_formula_or_breaks_the_file(tmp_path):
    rng = random.Random(0)
    pieces = [*"=+-@＝ \t\r\n;,\"'\0\x0b\x1b\uffff\udcff<&", "SUM(A1)", "_x003D_", "A1"]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 5))) + "x" for _ in range(500)] + ["=" * 40_000]
    answers = [replace(ANSWER, file=text, answer=text, columns={"=heading": text}) for text in texts]
    write_answers(answers, tmp_path / "out.csv")
    write_answers(answers, tmp_path / "out.xlsx")

    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert sheet.max_row == len(answers) + 1
    assert {cell.data_type for row in sheet.rows for cell in row} == {"s", "n"}
    found = [cell for row in sheet.values for cell in row if isinstance(cell, str)]
    assert max(map(len, found)) <= 32_767
    for separator in ",;":
        with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as stream:
            found += [cell for row in csv.reader(stream, delimiter=separator) for cell in row]
    assert not [cell for cell in found if re.match(r"\s*[=+\-@＝]", cell)]


@pytest.mark.parametrize("note", ["", "a,b;", 'a;"', "a\n"])
def test_a_path_with_a_sign_after_a_semicolon_stays_usable_and_runs_nothing(tmp_path, note):
    files = ["a;-b.jpg", 'a;"=b,c.jpg', "a;", "a\n=b.jpg"]
    answers = [replace(ANSWER, file=file, columns={"note": note}) for file in files]
    write_answers(answers, tmp_path / "out.csv")
    write_answers(answers, tmp_path / "out.xlsx")
    assert [row["file"] for row in rows_of(tmp_path / "out.csv")] == files
    assert [row[0] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.values][1:] == files
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as stream:
        assert not [cell for row in csv.reader(stream, delimiter=";") for cell in row if re.match(r'"?[=-]', cell)]


@pytest.mark.parametrize(("name", "form"), [("out.csv", "xlsx"), ("out.xlsx", "json"), ("out.csv", "yaml")])
def test_a_format_that_does_not_fit_is_refused(tmp_path, name, form):
    with pytest.raises(FieldkeyError, match=r"xlsx"):
        write_answers([ANSWER], tmp_path / name, form)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.xlsx"])
def test_an_interrupted_run_keeps_its_rows_and_the_older_file(tmp_path, name):
    target, partial = tmp_path / name, tmp_path / f"{name}.partial"
    write_answers([replace(ANSWER, file="older.jpg")], target)
    older = target.read_bytes()

    def interrupted():
        yield from [ANSWER] * 3
        assert partial.read_text().count("a.jpg") == 3
        with pytest.raises(FieldkeyError, match="Another run is writing"):
            write_answers([replace(ANSWER, file="b.jpg")], target)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_answers(interrupted(), target)
    rows = json.loads(partial.read_text()) if name == "out.json" else rows_of(partial)
    assert [row["file"] for row in rows] == ["a.jpg"] * 3
    assert target.read_bytes() == older

    write_answers([ANSWER], target)
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_bytes() != older


def test_a_long_table_is_shown_as_it_comes():
    shown = io.StringIO()

    def answers():
        for number in range(100):
            warning = {"hazard": "toxic", "hazard_level": "danger"} if number == 99 else {}
            yield replace(ANSWER, file=f"{number:03}.jpg", reason=OWN_SPECIES_NOTICE, **warning)
            assert number < 40 or f"{number:03}.jpg" in shown.getvalue()

    write_answers_table(answers(), shown)
    header, *lines, notice = shown.getvalue().splitlines()
    assert (len(lines), notice) == (100, OWN_SPECIES_NOTICE)
    assert {line.index("identified") for line in lines} == {header.index("Status")}
    assert lines[-1].index("DANGER: toxic") == header.index("Hazard")


@pytest.mark.parametrize("form", ["table", "json"])
def test_head_ends_a_long_run_quietly(trained, drawn, form):
    command = [*FIELDKEY, "identify", trained.path, *[drawn] * 50, "--format", form]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_records_and_sorting_import_no_heavy_library(trained, drawn, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "fieldkey", "identify", trained.path, drawn / "test" / OVATE]
    options = ["--format", "dwc", "--sort-into", tmp_path / "sorted", "-o", tmp_path / "out.csv"]
    log = subprocess.run([*command, *options], capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in log.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"scipy", "sklearn", "matplotlib", "torch", "jinja2", "openpyxl"}


def test_counts_go_to_a_workbook(run, tmp_path):
    save(draw_tray(5, seed=1, size=(640, 480), length=50).image, tmp_path / "tray.jpg")
    run("count", "tray.jpg", "-o", "seeds.xlsx", cwd=tmp_path)
    header, *rows = openpyxl.load_workbook(tmp_path / "seeds.xlsx").active.values
    assert [row[header.index("object")] for row in rows] == [1, 2, 3, 4, 5]
    assert all(40 < row[header.index("length_px")] < 70 for row in rows)

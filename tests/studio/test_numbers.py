"""A key that gives a number in the studio, and the summary by subfolder."""

import csv
import shutil
from pathlib import Path

from support import write_table


def test_a_number_is_shown_corrected_and_summed_up(studio, visit, value_key, tmp_path):
    card = tmp_path.resolve() / "card"
    (card / "north").mkdir(parents=True)
    shutil.copy(value_key.photos / "leaves" / "40.jpg", card / "north")
    home = studio.open(card, "identify")
    studio.post("train/open", path=str(value_key.path))
    assert not studio.project["classes"]
    studio.post("identify/run", path=str(card))
    assert studio.finished("identify")["state"] == "done"

    (answer,) = studio.get("identify/answers", folder=str(card))["answers"]
    assert studio.client.get(f"identify/maps/{answer['id']}").headers["content-type"] == "image/jpeg"

    page = visit("identify")
    page.get_by_text("with a 90% interval of").wait_for()
    field = page.get_by_label("Correct the number")
    for typed, shown in (("much", "is not a number"), ("12,5 %", "^Typed by you$")):
        field.fill(typed)
        field.press("Enter")
        page.locator(f"text=/{shown}/").first.wait_for()
    assert "12.5%" in (home / "values.csv").read_text()
    page.get_by_role("button", name="By subfolder").click()
    assert "12.5%" in page.get_by_role("row", name="north").inner_text()
    page.get_by_text("Export as CSV").click()
    with Path(studio.finished("export_answers")["result"]["path"]).open(encoding="utf-8-sig") as stream:
        assert [(row["plot"], row["mean"]) for row in csv.DictReader(stream)] == [("north", "12.5")]

    page.get_by_role("link", name="Share").click()
    page.get_by_text("gives severity").wait_for()
    page.get_by_role("link", name="Train").click()
    page.get_by_text("is the mean error in severity").wait_for()
    studio.post("count/naming", with_key=True)
    assert not studio.get("count/report")["with_key"]

    table = write_table(card / "ages.csv", [["file", "plot", "Age"], ["north/40.jpg", "A", "3"]])
    assert studio.get("train/columns", path=str(table)) == ["Age"]
    studio.post("train/number", path=str(table), column="Age")
    assert "10 photos at least" in studio.finished("train")["error"]
    page.get_by_text("Grow with my 1 number").wait_for()

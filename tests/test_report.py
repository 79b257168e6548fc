"""The report, as a browser shows it."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
from support import LABELS, OVATE, RED, rows_of

from fieldkey import train
from fieldkey.images.drawings import draw_collection
from fieldkey.training.assessment import standing_of
from fieldkey.training.metrics import share


@pytest.fixture(scope="module")
def show(browser):
    """Opens a page, checks that it is whole and asks for nothing else, and returns it."""

    def show(path):
        page, requests, problems = browser.new_page(offline=True), [], []
        page.on("request", lambda request: requests.append(request.url))
        for event in ("requestfailed", "pageerror", "console"):
            page.on(event, problems.append)
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert problems == []
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert widths
        assert all(widths)
        return page

    return show


def test_the_report_stands_alone_and_has_every_part(show, trained, tmp_path):
    shutil.copy(trained.path / "report.html", tmp_path)
    page = show(tmp_path / "report.html")
    text = page.inner_text("body")
    assert set(page.locator("h2").all_inner_texts()) >= {
        "Accuracy",
        "Hazards",
        "Each class",
        "What is taken for what",
        "The worst mistakes",
        "A map of the photos",
        "What to photograph next",
        "How to repeat this",
    }
    assert f"{trained.metrics['accuracy_test']:.1%}" in page.inner_text(".verdict p")
    assert page.inner_text("pre").startswith("fieldkey train train --test test --classes classes.csv")
    assert all(label in text for label in LABELS)
    assert "A hazardous species that the key never saw" in text
    assert "Others, with “danger”" in text
    assert "new conditions" not in text.lower()
    assert "safe" not in text.lower()


def test_four_photos_are_too_few_to_tell_and_nothing_is_promised(tmp_path):
    draw_collection(tmp_path / "photos", 2, labels=[OVATE, RED])
    outcome = train(tmp_path / "photos", tmp_path / "a.key", effort="fast")
    assert outcome.metrics["familiar"]["too_few_to_tell"]
    for text in (" ".join(outcome.summary), outcome.report.read_text(encoding="utf-8")):
        assert "too few to tell" in text
        assert not [words for words in (" expect ", "than chance", "then right", "will add little") if words in text]


def test_a_key_that_fails_on_the_test_photos_promises_nothing_from_its_own(tmp_path):
    draw_collection(tmp_path / "train", 8, labels=[OVATE, RED])
    draw_collection(tmp_path / "drawn", 6, seed=3, labels=[OVATE, RED])
    for label, wrong in ((OVATE, RED), (RED, OVATE)):
        shutil.copytree(tmp_path / "drawn" / label, tmp_path / "test" / wrong)
    outcome = train(tmp_path / "train", tmp_path / "a.key", test=tmp_path / "test", method="pca-logistic")
    assert not outcome.metrics["familiar"]["no_better_than_chance"]
    assert outcome.summary[0].startswith("Do not use this key on photos like the test photos")
    assert "expect" not in " ".join(outcome.summary)


@pytest.mark.parametrize("chance", [0.02, 0.25, 0.5, 0.9, 0.99])
def test_a_high_score_is_never_called_chance(chance):
    for photos in range(1, 60):
        for right in range(photos + 1):
            standing = standing_of(share(np.arange(photos) < right, np.arange(photos)), chance)
            assert standing != "chance" or right / photos <= (1 + chance) / 2
            assert standing != "above_chance" or right / photos > chance


def test_odd_labels_stay_text_in_the_page(show, messy, odd_labels):
    page = show(messy.path / "report.html")
    assert page.locator("script").count() == 0
    assert set(odd_labels) <= set(page.locator("td").all_inner_texts())
    assert "mistake.jpg" in page.locator(".photos").last.inner_text()
    assert "More specimens of the thin classes: single (1)" in page.inner_text("body")


@pytest.mark.parametrize("figure", ["confusion", "map"])
def test_odd_labels_stay_text_in_the_figures(messy, odd_labels, figure):
    root = ElementTree.parse(messy.path / "figures" / f"{figure}.svg").getroot()
    texts = [element.text for element in root.findall(".//{*}text")]
    assert all(any(text.split("  ")[0] == label for text in texts) for label in odd_labels)
    assert root.find(".//{*}script") is None


def test_no_cell_of_any_table_is_a_formula(messy):
    cells = {cell for path in messy.path.rglob("*.csv") for row in rows_of(path) for cell in [*row, *row.values()]}
    assert "'=SUM(1,2)" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]

"""`audit` finds planted faults, and none where there are none."""

import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps
from support import LOBED, OVATE, PLAIN, RED, SPOTTED, rows_of, save, snapshot

from fieldkey.auditing.shortcuts import shortcuts
from fieldkey.dataset.splits import assign_folds, splits_of
from fieldkey.dataset.survey import survey
from fieldkey.images.decode import decode
from fieldkey.images.drawings import draw_other_subject, draw_specimen
from fieldkey.sources.labelled import LabelledPhoto


@pytest.fixture(scope="module")
def findings(run, weights, tmp_path_factory):
    """For each kind, the set of file stems of each finding, with its detail."""
    folder = tmp_path_factory.mktemp("audit")
    train = folder / "photos" / "train"
    for number in range(14):
        for label in (OVATE, PLAIN, RED):
            save(draw_specimen(label, number), train / label / f"{label} {number}.jpg")
        save(
            ImageOps.expand(draw_specimen(LOBED, number), 24, "black").resize((256, 256)),
            train / LOBED / f"{number}.jpg",
        )
    for number in range(3):
        save(draw_specimen(SPOTTED, number), train / SPOTTED / f"thin {number}.jpg")
    save(ImageOps.mirror(draw_specimen(OVATE, 0)), train / OVATE / "mirrored.jpg")
    save(draw_specimen(OVATE, 1).resize((200, 200)), train / PLAIN / "relabelled.jpg")
    save(draw_specimen(RED, 50), train / OVATE / "misfiled.jpg")
    save(draw_specimen(RED, 51).filter(ImageFilter.GaussianBlur(4)), train / RED / "blurred.jpg")
    save(draw_other_subject(0), train / PLAIN / "street.jpg")
    save(Image.new("RGB", (256, 256), "grey"), train / PLAIN / "blank.jpg")
    save(draw_specimen(RED, 0), folder / "photos" / "test" / RED / "leaked.jpg", quality=60)
    shutil.copy(__file__, train / RED / "text.jpg")

    before = snapshot(folder / "photos")
    process = run("audit", "photos", cwd=folder, code=1)
    assert snapshot(folder / "photos") == before
    assert "Copies with different labels: 1" in process.stdout
    assert "data:image/jpeg" in (folder / "photos-audit" / "audit.html").read_text(encoding="utf-8")
    found = defaultdict(lambda: defaultdict(set))
    for row in rows_of(folder / "photos-audit" / "audit.csv"):
        assert (folder / row["file"]).is_file()
        found[row["kind"]][row["finding"], row["detail"]].add(Path(row["file"]).stem)
    return found


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("copy", {f"{OVATE} 0", "mirrored"}),
        ("copy_across_labels", {f"{OVATE} 1", "relabelled"}),
        ("leak", {f"{RED} 0", "leaked"}),
        ("blur", {"blurred"}),
        ("thin_class", {"thin 0"}),
        ("unreadable", {"text"}),
    ],
)
def test_exactly_the_planted_fault_is_found(findings, kind, expected):
    assert list(findings[kind].values()) == [expected]


def test_a_wrong_label_is_found(findings):
    assert {"misfiled"} <= set().union(*findings["wrong_label"].values()) <= {"misfiled", "relabelled"}


def test_photos_without_the_subject_are_outliers(findings):
    assert {"street", "blank"} <= set().union(*findings["outlier"].values()) <= {"street", "blank", "blurred"}


def test_a_black_background_is_a_shortcut(findings):
    assert f"Background alone (black) finds 100% of {LOBED}" in [detail for _, detail in findings["shortcut"]]


def test_clean_photos_give_no_findings_but_odd_ones_out(trained):
    assert {row["kind"] for row in rows_of(trained.path / "audit.csv")} <= {"outlier"}


def camera_shortcuts(drawn, counts, cameras):
    plain = survey(decode(drawn / "train" / RED / "001.jpg"))
    classes = np.repeat(np.arange(len(counts)), counts)
    photos = [LabelledPhoto(Path(f"{row}.jpg"), f"{row}.jpg", f"class {each}") for row, each in enumerate(classes)]
    surveys = [replace(plain, facts=replace(plain.facts, camera=cameras[each])) for each in classes]
    specimens = np.arange(len(classes))
    splits = splits_of(assign_folds(classes, specimens, 5, 0), classes, specimens)
    return [finding.detail for finding in shortcuts(photos, surveys, classes, specimens, splits)]


def test_a_shortcut_to_a_small_class_is_found_among_large_ones(drawn):
    assert "Camera alone (Nikon) finds 100% of class 2" in camera_shortcuts(
        drawn, [300, 300, 12], ["Canon", "Canon", "Nikon"]
    )


def test_a_class_that_is_merely_large_is_no_shortcut(drawn):
    assert camera_shortcuts(drawn, [500, 5], ["Canon", "Canon"]) == []

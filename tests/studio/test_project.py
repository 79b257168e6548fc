"""Projects, their folders of photos, and who may reach them."""

import json
import random
import shutil

import httpx
import pytest
from support import OVATE, RED, rows_of, save, snapshot

from fieldkey import FieldkeyError
from fieldkey.images.drawings import draw_specimen
from fieldkey.studio.library import photo_id
from fieldkey.studio.project import Project

ODD = ["Oak", "=SUM(1,2)", "<b>x</b>", 'a "b", c', "Érable; 楓", "'-1 x", "NA", "007"]


def contents(project):
    return {name: {key: row["label"] for key, row in project.rows(name).items()} for name in ("labels", "classes")}


@pytest.mark.parametrize("seed", range(3))
def test_any_run_of_changes_is_undone_and_redone_exactly_across_restarts(tmp_path, seed):
    chance, project = random.Random(seed), Project.create(tmp_path)
    states, at = [contents(project)], 0
    for _ in range(40):
        move = chance.choice(["change", "change", "undo", "redo", "reopen"])
        if move == "change":
            label = chance.choice(ODD)
            rows = {f"/card/{chance.randrange(6)}.jpg": chance.choice([None, {"label": label}]) for _ in range(3)}
            project.change("did.label", {"labels": rows, "classes": {label: {}}})
            if contents(project) != states[at]:
                states, at = [*states[: at + 1], contents(project)], at + 1
        elif move == "reopen":
            project = Project(tmp_path)
        else:
            getattr(project, move)()
            at = max(0, at - 1) if move == "undo" else min(len(states) - 1, at + 1)
        assert contents(project) == states[at]


def test_a_change_that_a_kill_cut_short_is_finished_on_opening(tmp_path):
    project = Project.create(tmp_path)
    project.change("did.label", {"labels": {"/a.jpg": {"label": "Oak"}}, "classes": {"Oak": {}}})
    project.path("classes").unlink()
    (step,) = project.own.glob("steps/*.done")
    step.rename(step.with_suffix(".doing"))
    assert contents(Project(tmp_path)) == {"labels": {"/a.jpg": "Oak"}, "classes": {"Oak": "Oak"}}


def test_a_table_that_was_edited_by_hand_keeps_its_rows_and_columns(tmp_path):
    project = Project.create(tmp_path)
    project.path("labels").write_text("File;Label;Plot\n/a.jpg;Oak;north\n")
    project.change("did.label", {"labels": {"/b.jpg": {"label": "Ash"}}})
    assert [(row["label"], row["plot"]) for row in rows_of(project.path("labels"))] == [("Oak", "north"), ("Ash", "")]


def test_a_newer_project_is_refused(tmp_path):
    (tmp_path / "fieldkey-project.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(FieldkeyError, match="newer fieldkey"):
        Project(tmp_path)


def test_only_the_studios_own_page_with_the_secret_gets_an_answer(studio, tiny):
    studio.open(tiny)
    url, token = f"{studio.serving.urls[0]}v1/photos/{studio.get('start/folders')[0]['first'][0]}", studio.serving.token
    with httpx.Client(trust_env=False) as client:
        assert client.get(url, params={"token": token}).headers["content-type"] == "image/jpeg"
        assert client.get(url).status_code == client.get(url, params={"token": token[:-1]}).status_code == 401
        assert client.post(f"{studio.serving.urls[0]}v1/undo", params={"token": token}).status_code == 401
        for headers in ({"Host": "example.org"}, {"Origin": "http://example.org"}, {"Sec-Fetch-Site": "same-site"}):
            assert client.get(url, params={"token": token}, headers=headers).status_code == 403


def test_no_photo_outside_the_opened_folders_is_served(studio, tmp_path):
    outside = save(draw_specimen(RED, 0), tmp_path / "private" / "a.jpg")
    save(draw_specimen(OVATE, 0), tmp_path / "card" / "b.jpg")
    (tmp_path / "card" / "link.jpg").symlink_to(outside)
    (tmp_path / "card" / "linked").symlink_to(outside.parent)
    (studio.open(tmp_path / "card") / "labels.csv").write_text(f"file,label\n{outside},Oak\n")
    (folder,) = studio.get("start/folders")
    assert (folder["photos"], "links to another folder" in folder["warnings"][0]) == (1, True)
    for path in (outside, tmp_path / "card" / "link.jpg", tmp_path / "card" / "linked" / "a.jpg"):
        studio.get(f"photos/{photo_id(str(path))}", 400)


def test_a_moved_card_is_found_again_with_its_labels_and_is_never_written_to(studio, tiny, tmp_path):
    card = shutil.copytree(tiny, tmp_path / "card")
    before, home = snapshot(card), studio.open(card, labelled=True)
    moved = card.rename(tmp_path / "elsewhere")
    assert (studio.project["missing"], studio.project["labelled"]) == ([str(card)], 10)
    save(draw_specimen(RED, 0), tmp_path / "other" / "a.jpg")
    assert "are not in" in studio.post("start/folders/move", 400, old=str(card), new=str(tmp_path / "other"))["detail"]
    studio.post("start/folders/move", old=str(card), new=str(moved))
    assert {row["file"] for row in rows_of(home / "labels.csv")} == {str(path) for path in moved.rglob("*.jpg")}
    assert (studio.project["missing"], snapshot(moved)) == ([], before)


def test_a_folder_reopens_its_project_which_a_second_studio_cannot_open(start_studio, tiny):
    first, second = start_studio(), start_studio()
    home, stale = first.open(tiny, labelled=True), first.project["id"]
    assert "Another studio" in second.post("start/open", 400, path=str(tiny))["detail"]
    first.post("start/close")
    assert (second.open(tiny), second.project["labelled"]) == (home, 10)
    assert second.client.post("undo", params={"project": stale}).status_code == 409
    assert [each["folder"] for each in first.get("start")] == [str(home)]

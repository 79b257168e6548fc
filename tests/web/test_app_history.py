"""The history, and what it exports."""

import csv
import io
import zipfile
from datetime import datetime

from history_steps import copy_entry, correct, exported_rows
from PIL import ExifTags, Image
from support import LOBED, OVATE, RED

from fieldkey.decision.answer import FIELDS
from fieldkey.images.drawings import draw_specimen
from fieldkey.sources.collection import read_collection
from fieldkey.sources.subfolders import specimen_folders
from fieldkey.spreadsheet import as_text


def unzipped_corrections(phone, count, folder):
    with zipfile.ZipFile(phone.download(f"Export corrections ({count})")) as archive:
        for name in archive.namelist():
            assert not name.startswith("/")
            assert "\\" not in name
            assert name[1] != ":"
            assert not {"", ".", ".."} & set(name.split("/"))
        archive.extractall(folder)
    return folder


def test_filters_counts_table_and_deleting_go_by_species_and_local_date(phone):
    phone.identify(OVATE, picker="#new-camera")
    times = ["2026-03-01T23:59:00+08:00", "2026-03-02T00:01:00+08:00", "2026-03-02T23:59:00+08:00"]
    copy_entry(phone, [{"time": datetime.fromisoformat(time).timestamp() * 1000} for time in times])
    phone.identify(RED)
    phone.go("history")
    for summary in ("Counts by species", "Filter"):
        phone.page.get_by_text(summary).click()
    assert [row.split("\t") for row in phone.texts(".counts tr")] == [["Smooth sampleleaf", "3"], ["Red mock-oak", "1"]]

    phone.page.get_by_label("Species", exact=True).select_option(label="Red mock-oak")
    (row,) = exported_rows(phone)
    assert set(row) >= set(FIELDS)
    assert (row["status"], row["answer"], row["hazard"], row["latitude"]) == ("identified", RED, "poisonous", "")
    assert row["hazard_level"] == "danger"

    phone.page.get_by_label("Species", exact=True).select_option(label="All")
    for name in ("From", "To"):
        phone.page.get_by_label(name, exact=True).fill("2026-03-02")
    assert phone.text(".total") == "Specimens: 2 of 4"
    assert [row["time"] for row in exported_rows(phone)] == [times[2], times[1]]

    phone.press("Delete them")
    phone.press("Cancel")
    assert phone.text(".total") == "Specimens: 2 of 4"
    phone.press("Delete them")
    phone.press("Delete")
    phone.page.get_by_text("Specimens: 2 of 2").wait_for()
    phone.page.locator(".entries a").first.click()
    assert "Poisonous" in phone.text(".hazard")
    phone.press("Delete")
    phone.press("Delete")
    phone.page.get_by_text("Specimens: 1 of 1").wait_for()


def test_a_long_history_comes_in_pages_and_warns_even_without_the_classes(phone):
    phone.identify(RED)
    copy_entry(phone, [{"photos": [], "thumbnail": None, "hazards": []}] * 52)
    assert {text.lower() for text in phone.texts(".entries .badge")} == {"poisonous"}
    assert len(phone.texts(".entries li")) == 50
    phone.press("Show more")
    assert len(phone.texts(".entries li")) == 52


def test_a_stored_answer_with_a_diseased_share_opens_without_it(phone):
    phone.identify(OVATE)
    phone.go("history")
    (before,) = exported_rows(phone)
    answer = phone.call("history/store.js", "async (store) => (await store.readEntries())[0].answer")
    copy_entry(phone, [{"answer": answer | {"diseased_share": "0.120"}}])
    assert list(exported_rows(phone)[0]) == list(before)
    phone.page.click(".entries a")
    assert OVATE in phone.text(".verdict")
    assert "12%" not in phone.text(".verdict")


def test_no_cell_runs_as_a_formula(phone):
    cells = ["=SUM(1,2)", " +x", "@a", "-2+3", "\tx", "-12.5", 'a "b", c', "Érable, 楓\nحية"]
    cells += ["a;=1+1", "＝1+1", 'a;"=1+1', "a;\t＠b"]
    text = phone.call("history/csv.js", "({csvFile}, cells) => csvFile([cells]).text()", [*cells, "a;"])
    assert list(csv.reader(io.StringIO(text, newline=""))) == [[*map(as_text, cells), "a; "]]


def test_the_place_is_kept_only_while_it_is_turned_on(phone):
    phone.context.grant_permissions(["geolocation"])
    phone.context.set_geolocation({"latitude": -14.5, "longitude": 121.25, "accuracy": 12})
    for turned_on in (False, True, False):
        phone.go("settings")
        phone.page.get_by_label("Record the place").set_checked(turned_on)
        phone.call("place.js", "({locate}) => locate()")  # an answer does not wait for the fix
        phone.identify(OVATE, picker="#new-camera")
    phone.go("history")
    places = [(row["latitude"], row["longitude"]) for row in exported_rows(phone)]
    assert places == [("", ""), ("-14.500000", "121.250000"), ("", "")]


def test_a_late_place_undoes_no_correction_and_no_deletion(phone):
    phone.page.evaluate("""() => {
      window.waiting = [];
      navigator.geolocation.getCurrentPosition = (found) => waiting.push(found);
    }""")
    phone.go("settings")
    phone.page.get_by_label("Record the place").check()
    for label in (RED, OVATE, LOBED):
        phone.identify(label, picker="#new-camera")
    phone.go("history")
    phone.page.locator(".entries a").last.click()
    phone.press("Delete")
    phone.press("Delete")
    phone.page.locator(".entries a").last.click()
    correct(phone, "Oak", "Use the new name")
    phone.page.evaluate("""() => {
      delete navigator.geolocation.getCurrentPosition;
      for (const found of waiting) found({coords: {latitude: 1, longitude: 2, accuracy: 3}});
    }""")
    phone.go("settings")
    phone.page.get_by_label("Record the place").uncheck()
    phone.go("history")
    rows = [(row["correction"], row["latitude"]) for row in exported_rows(phone)]
    assert rows == [("", "1.000000"), ("Oak", "1.000000")]


def test_a_correction_to_another_hazard_shows_one_warning(phone):
    phone.identify(RED)
    correct(phone, "spotted", "Spotted fibwort")
    assert phone.texts(".hazard-text") == ["Poisonous"]
    assert phone.texts(".hazard-lead") == ["Danger"]


def test_corrections_are_folders_that_train_reads(phone, tmp_path):
    tags, stream = Image.Exif(), io.BytesIO()
    tags[ExifTags.Base.Orientation] = 6
    tags[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSMapDatum: "secret-place"}
    draw_specimen(OVATE, 1, (300, 200)).save(stream, "JPEG", exif=tags)
    phone.identify(stream.getvalue())
    correct(phone, "green mock", "Green mock-oak")
    phone.identify(OVATE, picker="#add-gallery")
    phone.identify(RED)
    phone.identify(OVATE)
    phone.go("history")
    phone.page.locator(".entries a").first.click()
    correct(phone, "red mock-oak", "Red mock-oak")
    assert "Poisonous" in phone.text(".hazard")
    phone.press("Correct the answer")
    phone.page.get_by_label("Search, or type a new name").fill("../outside")
    assert "must be able to name a folder" in phone.text("dialog [role=alert]")
    phone.press("Cancel")
    correct(phone, " E\u0301rable, 楓 ", "Use the new name")
    phone.page.locator(".verdict h2", has_text="Érable").wait_for()
    phone.go("history")

    collection = read_collection([unzipped_corrections(phone, 2, tmp_path)])
    assert collection.warnings == []
    assert [photo.label for photo in collection.train] == ["Érable, 楓", LOBED, LOBED]
    alone, first, second = specimen_folders(collection.train)
    assert "" != alone != first == second != ""
    with Image.open(collection.train[1].path) as copy:
        assert (copy.size, dict(copy.getexif())) == ((200, 300), {})


def test_labels_that_cannot_name_a_folder_stay_inside_and_apart(phone, tmp_path):
    plain = ["train", "test", "a_b", "Naja sp."]
    labels = [*plain, "a/b", "a\\b", "..", "../../x", "/etc", "C:x", ".hidden", "__MACOSX", "楓" * 100]
    phone.identify(OVATE)
    copy_entry(phone, [{"correction": {"label": label}} for label in labels])
    folder = unzipped_corrections(phone, len(labels), tmp_path)
    from_folders = {photo.label for photo in read_collection([folder]).train}
    assert len(from_folders) == len(labels)
    assert from_folders >= set(plain)
    assert {photo.label for photo in read_collection([folder / "labels.csv"]).train} == set(labels)

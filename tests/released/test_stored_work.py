"""What people stored with the released fieldkey still opens whole.

These tests use only what users do: the commands, HTTP, the browser and the names in `fieldkey`. They share one file so
that one worker trains each key once.
"""

import csv
import io
import json
import re
import shutil
import subprocess
import zipfile
from contextlib import contextmanager

import httpx
import pytest
from support import FIELDKEY, environment, json_of, snapshot, write_table

import fieldkey

SMOOTH, RED = "Exemplum ovatum", "Simulacrum rubrum"
WITHDRAWN = "diseased_share"  # it was wrong, so what holds it must open but need not show it
DECIDED = ("file", "status", "answer", "best_match", "rank", "hazard", "reason_code")


def rows_in(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def assert_kept(then, now):
    """Every record is there, in its order, with all its fields. Today's may have more."""
    assert len(now) == len(then) > 0
    for old, new in zip(then, now, strict=True):
        names = old.keys() - {WITHDRAWN}
        assert {name: new[name] for name in names} == {name: old[name] for name in names}


def answers_by(run, key, photos):
    answers = json.loads(run("identify", key, photos, "--format", "json").stdout)
    return [
        {name: answer[name] for name in DECIDED}
        | {"confidence": answer["confidence"]}
        | {candidate["label"]: candidate["probability"] for candidate in answer["candidates"]}
        for answer in answers
    ]


@pytest.mark.parametrize("method", ["default", "pca-svm", "leaf-plain"])
def test_a_key_keeps_its_id_and_its_answers(released, released_key, run, method):
    key, photos = released_key(method), released.folder / "new"
    files = snapshot(key)
    then, now = answers_by(released.run, key, photos), answers_by(run, key, photos)
    assert len(then) == 13
    assert now == [pytest.approx(answer, abs=1e-3) for answer in then]

    its_id = released.python("-c", f"import fieldkey; print(fieldkey.Key.load({key.name!r}).id)").stdout.strip()
    assert fieldkey.Key.load(key).id == its_id
    assert snapshot(key) == files


def test_a_key_is_explained_and_knows_its_training_photos(released, released_key, tmp_path):
    key = released_key("default")
    photos = shutil.copytree(released.folder / "new", tmp_path / "photos", ignore=shutil.ignore_patterns("street.jpg"))
    shutil.copy(released.folder / "photos" / RED / "001.jpg", photos / RED / "seen.jpg")
    fieldkey.evaluate(key, photos, tmp_path / "scored", robustness=False)
    assert json_of(tmp_path / "scored" / "metrics.json")["test"]["photos"] == 12

    fieldkey.explain(key, photos / RED / "001.jpg", tmp_path / "why")
    assert [row["best_match"] for row in rows_in((tmp_path / "why" / "answers.csv").read_bytes())] == [RED]


@contextmanager
def serving(key, data, variables):
    """A client of the server, which is then killed, as by a power cut."""
    command = [*FIELDKEY, "serve", key, "--port", "0", "--data", data]
    variables = environment(variables | {"FIELDKEY_TOKEN": None})
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=variables) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield client
        finally:
            server.kill()


def test_the_servers_history_keeps_every_entry_with_its_device(released, released_key, tmp_path):
    key = released_key("leaf-plain")
    first, second = ({"X-Device-Key": letter * 16} for letter in "ab")
    red, smooth = (("é.jpg", (released.folder / "new" / label / "001.jpg").read_bytes()) for label in (RED, SMOOTH))

    def send(client, device, *photos, **fields):
        files = [("images", photo) for photo in photos]
        return client.post("v1/identify", headers=device, files=files, data=fields).raise_for_status().json()

    def history(client, device, **filters):
        return client.get("v1/history", headers=device, params=filters).raise_for_status().json()["entries"]

    def stored(client):
        entries = [history(client, first), history(client, second), history(client, first, label=RED)]
        return [*entries, [client.get("v1/stats").json()]]

    with serving(key, tmp_path, released.variables) as client:
        old = send(client, first, red, ("notes.jpg", b"words"), specimen="tree-1", latitude=-14.5, longitude=121.25)
        send(client, first, smooth)
        send(client, second, red, smooth)
        send(client, {}, smooth)
        then = stored(client)
    assert [len(each) for each in then] == [2, 1, 1, 1]
    assert WITHDRAWN in then[0][0]

    with serving(key, tmp_path, {}) as client:
        for before, after in zip(then, stored(client), strict=True):
            assert_kept(before, after)
        new = send(client, first, smooth, specimen="tree-1")
        assert new["key"] == old["key"]
        assert [entry["id"] for entry in history(client, first)] == [new["id"], then[0][0]["id"]]


# A served leaf key left this in an entry.
ADD_DISEASED_SHARE = """async () => {
  const store = await import(new URL("app/history/store.js", location));
  await (await import(new URL("app/specimen.js", location))).allSaved();
  const [{id}] = await store.readEntries();
  await store.updateEntry(id, (entry) => ({...entry, answer: {...entry.answer, diseased_share: "0.120"}}));
}"""


class App:
    """The released app or today's, in one browser's storage."""

    def __init__(self, page):
        self.page = page

    def go(self, screen):
        before = self.page.wait_for_selector("h1")
        if self.page.evaluate("location.hash") != screen:
            self.page.evaluate("(screen) => { location.hash = screen; }", screen)
            before.wait_for_element_state("hidden")

    def press(self, name):
        self.page.get_by_role("button", name=name).last.click()

    def download(self, button):
        self.go("#/history")
        with self.page.expect_download() as started:
            self.press(button)
        return started.value.path().read_bytes()

    def identify(self, *photos):
        self.go("#/identify")
        self.page.set_input_files("#new-gallery", photos)
        self.page.wait_for_selector(".verdict")

    def correct(self, typed, choice):
        self.press("Correct the answer")
        self.page.get_by_label("Search, or type a new name").fill(typed)
        self.page.get_by_role("dialog").get_by_role("button", name=choice).click()
        self.page.wait_for_selector(".correction")

    def open_key(self, path):
        self.go("#/settings")
        self.page.set_input_files("#key-file", path)
        self.page.get_by_text("This key was opened from a file.").wait_for()

    def rows(self):
        return rows_in(self.download("Export as CSV"))

    def corrections(self):
        with zipfile.ZipFile(io.BytesIO(self.download("Export corrections"))) as archive:
            return {name: archive.read(name) for name in archive.namelist() if name.endswith(".jpg")}

    def entries(self):
        """What the page of each entry shows: its photos, and whether it has the advice for a hazard."""
        self.go("#/history")
        shown = []
        for link in [each.get_attribute("href") for each in self.page.query_selector_all(".entries a")]:
            self.go(link)
            self.page.wait_for_selector(".pictures:empty", state="detached")
            photos = self.page.get_by_role("img", name=re.compile("^Photo")).all()
            pixels = [hash(photo.evaluate("(canvas) => canvas.toDataURL()")) for photo in photos]
            shown.append({"photos": pixels, "advice": "Do not eat." in self.page.text_content("main")})
        return shown


@pytest.fixture
def app(browser):
    place = {"geolocation": {"latitude": -14.5, "longitude": 121.25, "accuracy": 12}, "permissions": ["geolocation"]}
    with browser.new_context(locale="en-GB", **place) as context:
        context.set_default_timeout(60_000)
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        yield App(page)
    assert errors == []


def test_the_app_keeps_its_history_and_its_key_file_through_an_update(released, released_key, app, publish, tmp_path):
    red, smooth = (sorted((released.folder / "new" / label).iterdir()) for label in (RED, SMOOTH))
    released.run("export", released_key("default"), "--to", "web", "-o", tmp_path / "app")
    key_file = shutil.copy(tmp_path / "app" / "key.zip", tmp_path)
    app.page.goto(publish(tmp_path).url + "app/")
    app.page.wait_for_selector("#readiness[data-state=offline]")
    app.open_key(key_file)
    app.page.get_by_label("Record the place").check()
    app.identify(*smooth)
    app.press("Crop")
    app.page.get_by_label("Top left corner").press("ArrowRight")
    app.press("Use this part")
    app.correct("Chêne, 楓", "Use the new name")
    app.identify(smooth[0])
    app.correct("spotted", "Spotted fibwort")
    app.identify(red[0])
    app.page.evaluate(ADD_DISEASED_SHARE)
    rows, corrections, entries = app.rows(), app.corrections(), app.entries()
    assert (rows[0][WITHDRAWN], rows[0]["latitude"], len(corrections)) == ("0.120", "-14.500000", 3)
    assert [len(entry["photos"]) for entry in entries] == [1, 1, 2]
    assert entries[0]["advice"]

    fieldkey.export(released_key("pca-svm"), tmp_path / "app", to="web", with_photos=True)
    app.page.reload()
    with app.page.expect_event("load"):
        app.press("Update")
    assert_kept(rows, app.rows())
    assert (app.corrections(), app.entries()) == (corrections, entries)

    def answer_again():
        app.identify(red[0])
        newest = app.rows()[0]
        return {name: newest[name] for name in (*DECIDED, "confidence", "candidates", "key_id")}

    assert answer_again().items() <= rows[0].items()  # by the key file that the released app kept
    app.go("#/settings")
    with app.page.expect_event("load"):
        app.press("Came with the app")
    assert answer_again()["key_id"] == fieldkey.Key.load(released_key("pca-svm")).id
    app.open_key(key_file)
    assert answer_again().items() <= rows[0].items()


def test_a_fetched_folder_is_resumed_and_trained_on(released, publish, tmp_path):
    site, folder = publish(released.folder / "photos"), tmp_path / "fetched"
    rows = [
        (f"{site.url}{species.replace(' ', '%20')}/00{number}.jpg", label, f"{label}-{number}", "CC-BY", "=Zoë")
        for label, species in [("chêne", RED), ("a/b", SMOOTH)]
        for number in range(1, 5)
    ]
    table = write_table(tmp_path / "table.csv", [("url", "label", "specimen", "license", "creator"), *rows])
    released.run("fetch", table, "-o", folder, "--allow-private", "--rate", 100)

    def stored():
        photos = {name: state for name, state in snapshot(folder).items() if name.endswith(".jpg")}
        return photos, rows_in((folder / "photos.csv").read_bytes())

    photos, credits = stored()
    assert len(site.asked) == len(photos) == 8
    metrics = fieldkey.train(folder, tmp_path / "new.key", method="pca-knn").metrics
    assert (set(fieldkey.Key.load(tmp_path / "new.key").labels), metrics["familiar"]["photos"]) == ({"chêne", "a/b"}, 8)
    fieldkey.fetch(table, folder, allow_private=True)
    assert (len(site.asked), stored()[0]) == (8, photos)
    assert_kept(credits, stored()[1])


def test_a_crop_folder_takes_more_trays_and_is_trained_on(released, tmp_path):
    crops, trays = tmp_path / "crops", {name: released.folder / f"{name}.jpg" for name in ("pea", "bean")}
    released.run("count", trays["pea"], "--scale", 5, "--crops", crops)
    assert len(list(crops.glob("pea/*.png"))) == 8
    before = {path: path.read_bytes() for path in crops.glob("pea/*.png")}
    fieldkey.count(trays["bean"], scale=5, crops=crops)

    metrics = fieldkey.train(crops, tmp_path / "seeds.key", method="pca-knn").metrics
    assert (set(fieldkey.Key.load(tmp_path / "seeds.key").labels), metrics["familiar"]["photos"]) == (set(trays), 16)
    fieldkey.count(trays["pea"], scale=5, crops=crops)
    assert {path: path.read_bytes() for path in crops.glob("pea/*.png")} == before  # they may have been sorted


def test_a_key_made_of_crops_names_seeds(released):
    released.run("count", "pea.jpg", "bean.jpg", "--scale", 5, "--crops", "crops")
    released.run("train", "crops", "--method", "pca-svm", "-o", "seeds.key")
    counts = fieldkey.count(
        [released.folder / "pea.jpg", released.folder / "bean.jpg"], key=released.folder / "seeds.key", scale=5
    )
    assert [[each.answer.best_match for each in photo.objects] for photo in counts] == [["pea"] * 8, ["bean"] * 8]

"""Several keys on one phone, and which copy of a key it uses."""

import json
import shutil
import zipfile

import pytest
from support import RED

import fieldkey
from fieldkey.cli.options import notice_translations
from fieldkey.exporting.portable import write_files
from fieldkey.key.profile import APP_LANGUAGES
from fieldkey.web.bundle import STATIC, served_app

# These keys have no model, which would take seconds a file, so a stand-in for the worker passes them all.
PLAY = """async ([base, steps]) => {
  const start = () => import(new URL(`app/modules.js?${Math.random()}`, location));
  const {load} = await start(), {writeZip} = load("engine/zip.js"), kept = load("engine/kept-key.js");
  const day = (number) => number && `2030-01-0${number}T00:00:00+00:00`;
  const file = ([notice, created, exported, name = "snakes", prefix = ""]) => {
    const classes = base.profile.classes.map((each) => ({...each, label: prefix + each.label}));
    const profile = {...base.profile, id: name + prefix + created, name, notice, classes, created: day(created)};
    const about = {...base, profile, exported: day(exported) ?? undefined};
    return writeZip([{name: "about.json", blob: new Blob([JSON.stringify(about)])}]);
  };
  globalThis.Worker = class { terminate() {} postMessage() { setTimeout(() => this.onmessage({data: {}})); } };
  await kept.changeKept({remove: ["choice", ...Object.keys((await kept.readKept()).files)]});
  let keys, asked = 0;
  for (const [action, value] of steps) {
    if (action === "released") await kept.changeKept({add: {key: await file(value)}});
    else if (action === "ship") {
      globalThis.fetch = async () => new Response(await file(value));
      keys = (await start()).load("engine/keys.js");
      await keys.dropReplacedFiles();
    } else if (action === "open" || action === "insist") {
      await keys.openKeyFile(await file(value), () => ++asked && action === "insist");
    } else await keys[action]((await keys.listKeys()).keys.find(({about}) => about.profile.notice === value));
  }
  const {keys: all, inUse} = await keys.listKeys();
  return [inUse.about.profile.notice, all.map(({about}) => about.profile.notice).sort().join(" "), asked];
}"""
# A copy is its notice, the day of its training, and the day of its export, which the first release did not record.
FIRST, SECOND, THIRD, RETRAINED = ("first", 1, 2), ("second", 1, 3), ("third", 1, 6), ("retrained", 4, 5)
OLD, OLD_TOO, OLD_RETRAINED = ("old", 1, None), ("old-too", 1, None), ("old-retrained", 4, None)
PALMS, NAMESAKE = ("palms", 1, 2, "palms"), ("namesake", 7, 8, "snakes", "other ")
STORIES = [
    ([("ship", PALMS), ("open", FIRST), ("ship", SECOND)], ["second", "second", 0]),
    ([("ship", FIRST), ("open", SECOND), ("ship", FIRST)], ["second", "first second", 0]),
    ([("ship", FIRST), ("open", SECOND), ("ship", SECOND)], ["second", "second", 0]),
    ([("ship", FIRST), ("open", FIRST)], ["first", "first", 0]),
    ([("ship", PALMS), ("open", FIRST), ("open", RETRAINED)], ["retrained", "palms retrained", 0]),
    ([("ship", SECOND), ("open", FIRST), ("open", OLD)], ["second", "second", 2]),
    ([("ship", SECOND), ("insist", FIRST), ("ship", SECOND)], ["first", "first second", 1]),
    ([("ship", SECOND), ("insist", FIRST), ("ship", THIRD)], ["third", "third", 1]),
    ([("ship", THIRD), ("open", RETRAINED)], ["third", "third", 1]),
    ([("released", OLD), ("ship", FIRST)], ["first", "first", 0]),
    ([("released", OLD), ("ship", PALMS), ("open", OLD_TOO)], ["old", "old palms", 1]),
    ([("released", OLD_RETRAINED), ("ship", THIRD)], ["old-retrained", "old-retrained third", 0]),
    ([("ship", PALMS), ("open", SECOND), ("useKey", "palms"), ("ship", FIRST)], ["second", "first second", 0]),
    ([("ship", PALMS), ("open", FIRST), ("open", NAMESAKE)], ["namesake", "first namesake palms", 0]),
    ([("ship", PALMS), ("open", FIRST), ("removeKey", "first")], ["palms", "palms", 0]),
    ([("ship", PALMS), ("open", SECOND), ("insist", FIRST), ("removeKey", "first")], ["second", "palms second", 1]),
]


def about_of(folder):
    with zipfile.ZipFile(folder / "key.zip") as archive:
        return json.loads(archive.read("about.json"))


def test_the_newest_copy_wins_in_every_order_unless_the_person_insists(browser, host, exported):
    with browser.new_context() as context:
        page, about = context.new_page(), about_of(exported)
        page.goto(f"{host(exported)}contents.txt")
        for steps, expected in STORIES:
            assert page.evaluate(PLAY, [about, steps]) == expected, steps


def test_an_older_file_is_asked_about_and_keys_are_switched(run, new_phone, host, exported, trained, tmp_path):
    words = "--notice", "tel: 112", "--notice-in", "ES: Llame: 112"
    run("export", trained.path, "--to", "web", "-o", tmp_path / "app", *words)
    assert about_of(tmp_path / "app")["profile"]["id"] == about_of(exported)["profile"]["id"]
    older = shutil.copy(exported / "key.zip", tmp_path)
    phone = new_phone(host(tmp_path / "app"), service_workers="block").start("online")
    page = phone.page
    phone.go("settings")
    page.select_option("#language", label="Español")
    page.get_by_text("Llame: 112", exact=True).wait_for()
    page.select_option("#language", label="English")
    page.set_input_files("#key-file", older)
    assert "tel: 112" in page.get_by_role("dialog", name="This copy is older").inner_text()
    phone.press("Change nothing")
    page.wait_for_selector("[aria-busy]", state="detached")
    assert len(phone.texts(".key")) == 1

    phone.choose(b"no key", picker="#key-file")
    assert "not a key" in phone.text("[role=alert]")
    page.set_input_files("#key-file", older)
    with page.expect_event("load"):
        phone.press("Use this copy anyway")
    assert "This copy is older" in phone.text(".key [aria-current]")
    assert "tel: 112" not in phone.text()

    page.click("#key-switch")
    with page.expect_event("load"):
        page.get_by_role("dialog").get_by_role("button", name="Came with the app").click()
    assert phone.identify(RED) == "identified"
    assert len(page.workers) == 1
    phone.go("settings")
    assert "tel: 112" in phone.text()
    page.wait_for_function("() => document.querySelectorAll('.key').length === 1")


def test_settings_names_the_server_before_it_has_a_key(new_phone, host, tmp_path):
    write_files(tmp_path, served_app())
    phone = new_phone(host(tmp_path), service_workers="block")
    phone.page.goto(phone.url)
    phone.go("settings")
    assert "also sent to the server" in phone.text()
    assert "stays on this device" not in phone.text()


@pytest.mark.parametrize(
    ("notice", "given", "cause"),
    [
        ("Call.", ["Llame."], "Begin it with a language"),
        ("Call.", ["sp: Llame."], "no phone would show"),
        ("Call.", ["es: "], "is empty"),
        ("Call.", ["es: a", "es: b"], "two texts"),
        ("", ["es: Llame."], "only translations"),
    ],
)
def test_a_translation_that_would_be_lost_is_refused(notice, given, cause, tmp_path):
    with pytest.raises(fieldkey.FieldkeyError, match=cause):
        fieldkey.export("any.key", tmp_path, to="web", notice=notice, notice_translations=notice_translations(given))


def test_the_notice_can_be_given_in_each_language_of_the_app():
    assert sorted(APP_LANGUAGES) == sorted(path.name for path in (STATIC / "app" / "languages").iterdir())

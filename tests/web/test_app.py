"""Identifying, as a person does it on a phone."""

import re

import numpy as np
from PIL import Image
from support import LABELS, OVATE, RED

from fieldkey.decision.decide import NO_NOVELTY_NOTICE, OWN_SPECIES_NOTICE, REASONS
from fieldkey.images.drawings import draw_other_subject
from fieldkey.web.bundle import STATIC

ADVICE = "Do not eat."


def test_a_photo_is_identified_at_once_and_no_warning_is_no_all_clear(phone):
    assert phone.page.get_attribute("#new-camera", "capture") == "environment"
    assert phone.identify(OVATE, picker="#new-camera") == "identified"
    assert phone.text(".verdict h2") == "Smooth sampleleaf"
    assert REASONS["clear_match"] in phone.text(".verdict")
    assert OVATE in phone.text(".candidates")
    assert phone.texts(".hazard") == []
    assert "No warning does not mean safe." in phone.text(".caution")
    assert OWN_SPECIES_NOTICE in phone.text(".caution")
    phone.page.get_by_role("img", name="Heat map of photo 1").wait_for()


def test_a_hazard_comes_first_and_largest_and_is_spoken_first(phone):
    assert phone.identify(RED) == "identified"
    first = phone.page.locator("#result > :first-child")
    assert first.locator(".banner").inner_text().split() == ["Danger", "Poisonous"]
    assert ADVICE in first.inner_text()
    assert OWN_SPECIES_NOTICE in first.inner_text()
    box = first.locator(".advice").bounding_box()
    assert 0 < box["y"] < box["y"] + box["height"] < phone.page.locator(".new-specimen").bounding_box()["y"]
    size = "(node) => parseFloat(getComputedStyle(node).fontSize)"
    assert phone.page.eval_on_selector(".hazard-text", size) > phone.page.eval_on_selector(".verdict h2", size)
    assert phone.page.text_content("#announcer").startswith("Danger: poisonous. Red mock-oak.")


def test_another_subject_or_a_broken_file_names_nothing_and_warns(phone):
    for photo, status in ((draw_other_subject(1), "unknown"), (b"no photo", "unreadable")):
        assert phone.identify(photo) == status
        assert phone.texts(".hazard") == []
        assert "Danger cannot be ruled out" in phone.text(".verdict + .caution")
        assert (ADVICE in phone.page.text_content(".caution")) == (status == "unknown")
        assert phone.texts(".legend") == []
        assert not any(label in phone.text() for label in LABELS)
    phone.go("history")
    assert phone.texts(".entries strong") == ["Not recognised"]


def test_more_photos_refine_one_specimen(phone):
    phone.identify(OVATE)
    assert phone.identify(RED, b"no photo", picker="#add-gallery") == "unsure"
    assert phone.text(".verdict h2") == "Not sure"
    assert "different species" in phone.text(".verdict")
    assert "Photo 3 could not be read" in phone.text(".photos")
    phone.page.get_by_role("button", name="Remove").first.click()
    assert phone.text(".verdict[data-status] h2") == "Red mock-oak"
    phone.go("history")
    assert phone.texts(".entries strong") == ["Red mock-oak"]


def test_an_answer_is_never_shown_for_a_later_photo(phone):
    phone.identify(OVATE)
    watch = """() => {
      const earlier = document.querySelector(".verdict");
      const firstFrame = (resolve) => requestAnimationFrame(() => resolve(earlier.isConnected));
      window.stillShown = new Promise((resolve) => addEventListener("change", () => firstFrame(resolve), {once: true}));
    }"""
    phone.page.evaluate(watch)
    phone.choose(OVATE)
    phone.choose(RED)
    assert phone.text(".verdict h2") == "Red mock-oak"
    assert phone.page.evaluate("stillShown") is False
    phone.go("history")
    assert phone.texts(".entries strong") == ["Red mock-oak", "Smooth sampleleaf", "Smooth sampleleaf"]


def test_the_heat_map_lies_on_its_photo_and_grows_lighter(phone):
    draw = """({heatMap}, map) => {
      const photo = Object.assign(document.createElement("canvas"), {width: 90, height: 20});
      photo.getContext("2d").fillRect(0, 0, 90, 20);
      return [...heatMap(photo, map).getContext("2d").getImageData(0, 0, 90, 20).data];
    }"""
    pixels = np.array(phone.call("views/heat-map.js", draw, [[-40, -20, 0], [-40, -40, -40]]), np.uint8)
    light = np.asarray(Image.fromarray(pixels.reshape(20, 90, 4)).convert("L"))
    assert light[4, 75] == light.max()
    assert light[15:].max() == light.min()
    assert (np.diff(light[4, 15:76:6].astype(int)) > 0).all()


def test_a_key_without_novelty_says_so(phone):
    show = """({answerView}) => {
      const answer = {
        status: "higher_taxon", answer: "Fictum", rank: "genus", reason_code: "genus_only", candidates: [],
      };
      const parts = answerView({answer, classes: [], hazards: [], key: {knows_other_subjects: false}}, null, []);
      return parts.filter(Boolean).map((part) => [...part.querySelectorAll("h2, p")].map((line) => line.textContent));
    }"""
    assert phone.call("views/answer.js", show) == [["Genus only", "Fictum", REASONS["genus_only"], NO_NOVELTY_NOTICE]]


def test_the_levels_read_differently_and_an_entry_without_one_reads_as_it_did(phone):
    show = """({answerView}, level) => {
      const hazards = [..."abcde"].map((name) => ({label: `species ${name}`, hazard: `harm ${name}`, advice: name}));
      const answer = {status: "unsure", hazard: "harm", candidates: [], ...level};
      const parts = answerView({answer, classes: [], hazards, key: {}}, null, []).filter(Boolean);
      document.body.append(...parts);
      const texts = parts.map((part) => part.innerText);
      parts.forEach((part) => part.remove());
      return texts;
    }"""
    levels = ({"hazard_level": "danger"}, {}, {"hazard_level": "caution"})
    (danger,), (stored,), (first, caution) = (phone.call("views/answer.js", show, each) for each in levels)
    assert danger.startswith("Danger\n")
    assert "species e" in danger
    assert stored == danger.replace("Danger", "Danger not ruled out")
    assert first.startswith("Not sure")
    assert "Not sure" in danger
    assert caution.startswith("Take care")
    assert "species" not in caution


def test_a_dangerous_match_reads_as_danger_beside_another_hazard(phone):
    show = """({answerView}) => {
      const classes = [{label: "a", hazard: "deadly"}, {label: "b", hazard: "stings"}];
      const answer = {status: "identified", answer: "a", hazard: "deadly; stings", candidates: []};
      const warning = answerView({answer, classes, hazards: classes, key: {}}, null, []).find(Boolean);
      return warning.querySelector("h2").textContent;
    }"""
    assert phone.call("views/answer.js", show).split() == ["Danger", "deadly", "stings"]


def test_classes_are_searched_and_each_has_a_page(phone):
    phone.go("classes")
    assert len(phone.texts(".items li")) == len(LABELS)
    phone.page.get_by_label("Search").fill("SIMULÁCRUM red")
    assert phone.texts(".items strong") == ["Red mock-oak"]
    phone.page.locator(".items a").press("Enter")
    assert ADVICE in phone.text(".hazard")
    assert "Simulacraceae" in phone.text(".facts")
    assert phone.page.evaluate("document.activeElement.textContent") == "Red mock-oak"
    phone.page.evaluate("location.hash = '#/classes/%E0%A4%A'")
    phone.page.get_by_role("heading", name="Not found").wait_for()


def test_every_language_has_every_text(phone):
    languages = {code: each["texts"] for code, each in phone.call("i18n.js", "(i18n) => i18n.LANGUAGES").items()}
    assert list(languages) == ["en", "es", "fr", "ar"]
    blanks = [
        {name: sorted(re.findall(r"\{\w+\}", text)) for name, text in texts.items() if text}
        for texts in languages.values()
    ]
    assert all(each == blanks[0] for each in blanks)
    assert all(re.search("[\u0621-\u064a]", text) for text in languages["ar"].values())

    code = "".join(path.read_text(encoding="utf-8") for path in STATIC.rglob("*.js"))
    needed = {
        *re.findall(r'\b(?:t|phrase)\(\s*"([\w.]+)"', code),
        *(f"error.{name}" for name in re.findall(r'EngineError\("(\w+)"', code)),
        *(f"reason.{name}" for name in REASONS),
    }
    assert needed - set(languages["en"]) == set()


def test_the_answer_stands_when_storage_fails_and_no_place_comes(phone):
    phone.page.evaluate("""() => {
      window.workingPut = IDBObjectStore.prototype.put;
      IDBObjectStore.prototype.put = function () {
        if (!this.transaction.refused) this.transaction.abort();
        this.transaction.refused = true;
      };
      navigator.geolocation.getCurrentPosition = () => {};
    }""")
    try:
        phone.go("settings")
        phone.page.get_by_label("Record the place").check()
        assert phone.identify(RED) == "identified"
        assert "could not be saved" in phone.text("[role=alert]")
        assert "Poisonous" in phone.text(".hazard")
    finally:
        phone.page.evaluate("""() => {
          IDBObjectStore.prototype.put = workingPut;
          delete navigator.geolocation.getCurrentPosition;
        }""")
        phone.go("settings")
        phone.page.get_by_label("Record the place").uncheck()

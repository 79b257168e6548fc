"""How an answer reads on a small screen."""

import pytest
from support import OVATE, RED

SMALL = {"width": 320, "height": 568}
SNAKES = [
    {
        "label": f"snake_{name}",
        "common_name": "",
        "hazard": f"highly venomous in way {name}, and can kill within hours",
        "advice": f"Advice {name}. " + "Keep the person still. " * 30,
    }
    for name in "abcdef"
]
DRAW = """async ({answerView}, {answer, snakes, correction, where, name}) => {
  const canvas = new OffscreenCanvas(300, 400);
  canvas.getContext("2d").fillRect(0, 0, 300, 400);
  const copy = canvas.convertToBlob();
  const credits = {one: {creator: "A. Maker"}, two: {creator: "B. Maker"}};
  const classes = snakes.map((info) => ({...info, photos: ["one", "two"], credits}));
  const engine = {key: {name, classes}, photoUrl: async () => URL.createObjectURL(await copy)};
  const key = {name: "snakes", has_hazards: true, knows_other_subjects: true, notice: "Call 1."};
  key.notice_translations = {ar: "اتصل"};
  const finding = {answer, classes: snakes, hazards: snakes, key, where};
  const parts = answerView(finding, correction, classes, {photos: [{copy}], engine});
  document.getElementById("result").replaceChildren(...parts.filter(Boolean));
  scrollTo(0, 0);
}"""
COBRA = {
    "status": "identified",
    "answer": "snake_a",
    "reason_code": "clear_match",
    "hazard": "venomous",
    "hazard_level": "danger",
    "candidates": [{"label": "snake_a", "probability": 0.8}, {"label": "snake_b", "probability": 0.1}],
}


@pytest.fixture
def small(phone):
    usual = phone.page.viewport_size
    phone.page.set_viewport_size(SMALL)
    phone.identify(OVATE)
    phone.call("specimen.js", "({allSaved}) => allSaved()")
    yield phone
    phone.page.keyboard.press("Escape")
    speak(phone, "en")
    phone.page.set_viewport_size(usual)


def speak(phone, language):
    phone.go("settings")
    phone.page.select_option("#language", label={"en": "English", "ar": "العربية"}[language])
    phone.go("identify")


def show(phone, correction=None, where=None, key="snakes", **answer):
    given = {"answer": COBRA | answer, "snakes": SNAKES, "correction": correction, "where": where, "name": key}
    phone.call("views/answer.js", DRAW, given)


def hidden_from_first_screen(phone, *parts):
    fold = phone.page.locator(".new-specimen").bounding_box()["y"]
    boxes = {part: phone.page.locator(part).bounding_box() for part in parts}
    return [part for part, box in boxes.items() if not 0 < box["y"] < box["y"] + box["height"] <= fold]


@pytest.mark.parametrize(("language", "notice"), [("en", "Call 1."), ("ar", "اتصل")])
def test_the_photo_the_name_and_the_warning_share_the_first_screen(small, language, notice):
    speak(small, language)
    lead = (".verdict .own-photo [role=img]", ".verdict h2", ".eyebrow")
    show(small)
    assert hidden_from_first_screen(small, ".banner", *lead) == []
    assert notice in small.text(".hazard")
    show(small, hazard_level="caution")
    assert hidden_from_first_screen(small, ".caution h2", *lead) == []


def test_a_real_answer_leads_with_its_photo(small):
    small.identify(RED)
    assert hidden_from_first_screen(small, ".banner", ".verdict .own-photo [role=img]", ".naming") == []


def test_danger_says_whom_each_advice_is_for_and_neither_a_list_nor_a_correction_hides_one(small):
    for correction, name in ((None, "Snake a"), ({"label": "my_rope"}, "my_rope")):
        show(small, correction, where={"region": "Luzon", "month": 3}, not_expected=["snake_b"])
        assert small.text(".verdict h2") == name
        assert "bitten" in small.text(".hazard h3")
        for letter, piece in zip("abcdef", small.texts(".advice"), strict=True):
            assert piece.startswith(f"If it is Snake {letter}")
            assert f"in way {letter}," in piece
            assert f"Advice {letter}." in piece
            assert ("Not expected here" in piece) == (letter == "b")
    assert small.text(".correction") == "The key\u2019s answer: Snake a"
    assert ["Not expected here" in row for row in small.texts(".candidates li")] == [False, True]
    assert small.text(".local-list") == "Local list applied: Luzon · March"


def test_caution_names_only_candidates_and_an_unreadable_file_nothing(small):
    show(small, status="unsure", answer="", hazard_level="caution")
    assert small.texts(".suspects > li > bdi") == ["Snake a", "Snake b"]
    assert "Snake c" not in small.text("#result")
    small.page.click(".caution summary")
    assert "Advice f." in small.text(".caution")

    show(small, status="unknown", answer="", hazard_level=None)  # as an entry with no level
    assert small.texts(".hazard") == []
    assert "Snake" not in small.text("#result")

    show(small, status="unreadable", answer="", hazard_level="caution", candidates=[])
    everything = small.page.text_content("#result")
    assert "Treat it as dangerous." in everything
    assert not any(text in everything for text in ("Snake", "Advice", "venomous"))


def test_a_candidate_is_compared_with_ones_photo_unless_another_key_answered(small):
    show(small)
    small.page.locator(".candidates button:has(img)").last.click()
    dialog = small.page.get_by_role("dialog", name="Snake b")
    own, reference = (dialog.get_by_role("img", name=name).bounding_box() for name in ("Your photo", "Snake b"))
    assert own["y"] == reference["y"]
    assert own["x"] + own["width"] <= reference["x"]
    assert "A. Maker" in dialog.inner_text()
    small.press("1 of 2 · Next")
    assert "B. Maker" in dialog.inner_text()
    small.press("Close")

    show(small, key="frogs")
    assert len(small.texts(".candidates li")) == 2
    assert small.texts(".candidates :is(a, button, img)") == []


def test_labels_read_as_words(phone):
    words = {
        "angular_leaf_spot": "Angular leaf spot",
        "Tomato___Late_blight": "Tomato: Late blight",
        "Corn_(maize)___Common_rust_": "Corn (maize): Common rust",
        "Naja naja": "Naja naja",
        "pH_7": "pH 7",
        "حية_الرمل": "حية الرمل",
        "_": "_",
    }
    read = "({className}, labels) => labels.map((label) => className({label, common_name: ''}))"
    assert phone.call("class-texts.js", read, list(words)) == list(words.values())

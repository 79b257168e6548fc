"""axe-core on the app's screens and dialogs."""

from accessibility import serious_findings
from support import OVATE, RED

from fieldkey.images.drawings import draw_other_subject


def test_no_screen_or_dialog_has_a_serious_finding(phone):
    page, findings = phone.page, {}

    def judge(name):
        findings[name] = serious_findings(page)

    def judge_dialog(name):
        page.get_by_role("button", name=name).last.click()
        page.wait_for_selector("dialog[open]")
        judge(f"dialog: {name}")
        page.keyboard.press("Escape")
        page.wait_for_selector("dialog[open]", state="detached")

    def follow(link):
        before = page.query_selector("h1")
        page.locator(link).first.click()
        before.wait_for_element_state("hidden")

    judge("start")
    photos = {"unreadable": b"no photo", "unknown": draw_other_subject(1), "harmless": OVATE, "danger": RED}
    for name, photo in photos.items():
        phone.identify(photo)
        judge(name)
    for name in ("Crop", "Correct the answer", "Edit date and place", "Remove", "Change the key"):
        judge_dialog(name)
    phone.identify(OVATE, picker="#add-gallery")
    judge("unsure")

    phone.press("Back to the start")
    phone.choose(RED, OVATE, picker="#new-batch")
    page.wait_for_selector("main progress[value='2']", state="attached")
    judge("batch")

    phone.go("history")
    page.wait_for_selector(".entries a")
    judge("history")
    follow(".entries a")
    judge("entry")
    judge_dialog("Delete")
    phone.go("classes")
    judge("classes")
    follow("main a[href^='#/classes/']")
    judge("class")
    phone.go("settings")
    judge("settings")
    page.evaluate("location.hash = '#/history/gone'")
    page.wait_for_selector("#tabs a[href='#/history'][aria-current]")
    judge("missing")
    assert {name: found for name, found in findings.items() if found} == {}

    page.evaluate("document.querySelector('main').append(document.createElement('button'))")
    assert "button-name" in serious_findings(page)[0]

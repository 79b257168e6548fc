"""Installing the app, keeping it offline, and changing its key or its language."""

import json
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image
from support import FIELDKEY, OVATE, RED, environment

import fieldkey
from fieldkey.images.drawings import draw_specimen

HOSTILE = "<img src=x onerror=alert(1)>/#%\u202e" + "W" * 60
UNTIL_NO_WORKER = """async () => {
  while (await navigator.serviceWorker.getRegistration()) await new Promise((resolve) => setTimeout(resolve, 50));
}"""
# Again and again, since a browser joins a check for updates to one that is already under way.
SIGNAL_RETURNS = "() => { setInterval(() => dispatchEvent(new Event('online')), 500); }"
FAULTS_OF_LAYOUT = """() => {
  const shown = (selector) => [...document.querySelectorAll(selector)].filter((node) => node.checkVisibility());
  const wide = shown("html, dialog").filter((node) => node.scrollWidth > node.clientWidth);
  const targets = shown("a, button, select, summary, .switch, input:not([type=checkbox])");
  const small = targets.filter((node) => Math.min(node.offsetWidth, node.offsetHeight) < 48);
  const nameless = targets.filter((node) => !(node.labels?.[0] ?? node).textContent.trim() && !node.ariaLabel);
  return [...wide, ...small, ...nameless].map((node) => node.outerHTML.slice(0, 200));
}"""


def with_hostile_class(source, target):
    """The key file, with markup for the label and the texts of its red species, which is also put into Arabic."""
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w") as changed:
        for name in original.namelist():
            content = original.read(name)
            if name == "about.json":
                about = json.loads(content.decode().replace(json.dumps(RED), json.dumps(HOSTILE)))
                about["profile"] |= {"id": "another", "name": HOSTILE, "notice": HOSTILE}
                (info,) = (each for each in about["profile"]["classes"] if each["label"] == HOSTILE)
                info |= {"common_name": "", "notes": HOSTILE, "advice": HOSTILE}
                info["translations"] = {"common_name_ar": "بلوط أحمر", "hazard_ar": "سام", "advice_ar": "لا تأكله"}
                content = json.dumps(about)
            changed.writestr(name, content)
    return target


def visit_every_screen(phone):
    def check():
        assert phone.page.evaluate(FAULTS_OF_LAYOUT) == []
        assert phone.page.locator("[onerror]").count() == 0

    for opener in (".photos button", ".specimen > button"):
        phone.go("identify")
        check()
        phone.page.locator(opener).first.click()
        phone.page.wait_for_selector("dialog")
        check()
        phone.page.keyboard.press("Escape")
    for tab in ("history", "classes"):
        phone.go(tab)
        check()
        phone.page.locator(":is(.items, .tiles) a:has(.badge)").first.click()
        phone.page.wait_for_selector(".hazard")
        check()
    phone.go("settings")
    check()


def test_it_installs_and_later_identifies_with_no_host_and_no_network(chromium, host, exported, clear, tmp_path):
    launcher, options = chromium
    url = host(exported)
    # A private window never offers to install, so this one has a profile.
    with launcher.launch_persistent_context(tmp_path, **options) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.goto(url)
        page.wait_for_selector("#readiness[data-state=offline]")
        page.wait_for_function("() => navigator.serviceWorker.controller?.state === 'activated'")
        tools = context.new_cdp_session(page)
        assert tools.send("Page.getInstallabilityErrors")["installabilityErrors"] == []
        assert tools.send("Page.getAppManifest")["manifest"]["startUrl"] == url
    host.stop(url)

    photo = {"name": "red.png", "mimeType": "image/png", "buffer": clear(RED, 0)}
    with launcher.launch_persistent_context(tmp_path, offline=True, **options) as context:
        context.set_default_timeout(60_000)
        page = context.new_page()
        page.goto(url)
        page.set_input_files("#new-camera", photo)
        assert page.inner_text(".verdict h2") == "Red mock-oak"
        assert "Poisonous" in page.inner_text(".hazard")


def test_a_broken_download_is_taken_up_and_a_newer_export_keeps_the_history(
    new_phone, host, exported, trained, tmp_path
):
    folder = Path(shutil.copytree(exported, tmp_path / "app"))
    late = {"index.html"}  # only the service worker asks for the page by that name
    phone = new_phone(host(folder, late)).start("online")
    phone.page.evaluate(UNTIL_NO_WORKER)
    late.clear()
    phone.page.evaluate(SIGNAL_RETURNS)
    phone.wait_until("offline")
    phone.identify(RED)
    fieldkey.export(trained.path, folder, to="web", notice="Call 555 0100.", with_photos=True)
    with phone.page.expect_event("load"):
        phone.press("Update")
    phone.page.get_by_text("Call 555 0100.").wait_for()
    phone.go("history")
    assert phone.texts(".entries strong") == ["Red mock-oak"]
    phone.go("classes")
    phone.page.locator(".items a").first.click()
    assert phone.page.locator(".gallery img[src]").first.evaluate("(i) => i.decode().then(() => i.naturalWidth)") > 0


def test_a_key_file_with_hostile_texts_opens_in_any_language_and_keeps_the_history(new_phone, host, exported, tmp_path):
    phone = new_phone(host(exported), service_workers="block").start("online")
    phone.identify(RED)
    phone.go("settings")
    passed_on = with_hostile_class(phone.download("Pass on plants"), tmp_path / "other.zip")
    phone.choose(b"no key", picker="#key-file")
    assert "not a key" in phone.text("[role=alert]")
    phone.page.set_input_files("#key-file", passed_on)
    phone.page.get_by_text("This key was opened from a file.").wait_for()

    phone.identify(RED)
    assert phone.text(".verdict h2") == phone.text(".advice .quoted") == HOSTILE
    phone.go("history")
    assert phone.texts(".entries strong") == [HOSTILE, "Red mock-oak"]
    phone.page.locator(".entries a").last.click()
    assert "Do not eat." in phone.text(".hazard")
    assert "another key" in phone.text()

    phone.go("settings")
    for language in ("Français", "العربية"):  # the longest texts, and the other direction
        phone.page.select_option("#language", label=language)
        visit_every_screen(phone)
    phone.go("identify")
    assert phone.page.get_attribute("html", "dir") == "rtl"
    shown = [phone.text(part) for part in (".verdict h2 bdi", ".hazard-text", ".advice .quoted", ".verdict i bdi")]
    assert shown == ["بلوط أحمر", "سام", "لا تأكله", HOSTILE]

    phone.go("settings")
    phone.page.select_option("#language", label="English")
    with phone.page.expect_event("load"):
        phone.page.locator(".key-choice", has_text="Came with the app").click()
    phone.page.locator("#masthead", has_text="plants").wait_for()


def test_without_a_key_it_says_so_in_the_language_and_shade_of_the_browser(new_phone, host, exported, tmp_path):
    folder = shutil.copytree(exported, tmp_path / "app", ignore=shutil.ignore_patterns("key.zip", "*.bin"))
    phone = new_phone(host(folder), locale="es-MX", color_scheme="dark")
    phone.page.goto(phone.url)
    assert "No se encontró ninguna clave" in phone.text("[role=alert]")
    assert phone.page.get_by_label("Abrir un archivo de clave").is_visible()
    assert [phone.page.get_attribute("html", name) for name in ("lang", "data-theme")] == ["es", "dark"]
    phone.go("history")
    assert "Aún no hay nada" in phone.text()


def test_the_served_app_asks_for_its_token_and_says_where_photos_go(new_phone, trained, key, tmp_path):
    token = "a-token-for-this-test"
    command = [*FIELDKEY, "serve", trained.path, "--port", "0", "--token", token, "--data", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=environment()) as server:
        try:
            phone = new_phone(re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0])
            phone.page.goto(phone.url)
            phone.page.get_by_label("Access token").fill(token)
            phone.press("Connect")
            phone.wait_until("server")
            assert "Photos are sent to the server at 127.0.0.1" in phone.text()
            phone.identify(RED)
            assert phone.identify(RED, RED, picker="#add-gallery") == "identified"
            assert "Poisonous" in phone.text(".hazard")
            phone.page.get_by_role("img", name="Heat map of photo 2").wait_for()
            phone.page.get_by_role("button", name="Remove").first.click()
            assert phone.status() == "identified"
            phone.go("settings")
            assert phone.text(".facts:has-text('Devices')").split() == ["Identifications", "1", "Devices", "1"]
            twelve_bits = np.asarray(draw_specimen(OVATE, 1).convert("L")).astype(np.uint16) * 16
            Image.fromarray(twelve_bits).save(deep := tmp_path / "microscope.png")
            with phone.page.expect_response("**/v1/identify") as reply:
                phone.identify(deep.read_bytes())
            assert reply.value.json()["confidence"] == key.identify(deep)[0].confidence
        finally:
            server.terminate()
    phone.go("identify")
    phone.choose(OVATE)
    assert "The server cannot be reached" in phone.text("[role=alert]")
    assert phone.texts(".verdict") == []

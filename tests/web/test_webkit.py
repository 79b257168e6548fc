"""The exported app in WebKit, which is the engine of every browser on an iPhone."""

import os
import shutil
import subprocess

import pytest
from selenium import webdriver
from selenium.common import TimeoutException
from selenium.webdriver.support.wait import WebDriverWait
from support import RED

PATIENCE = 90  # seconds


@pytest.fixture
def webkit(tmp_path):
    """WebKitGTK on a virtual display, with a home folder of its own."""
    if not (shutil.which("WebKitWebDriver") and shutil.which("Xvfb")):
        pytest.skip("WebKitWebDriver or Xvfb is not on PATH")
    with subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True) as screen:
        try:
            variables = {
                "PATH": os.environ["PATH"],
                "HOME": str(tmp_path),
                "DISPLAY": f":{int(screen.stdout.readline())}",
            }
            with webdriver.WebKitGTK(service=webdriver.WebKitGTKService(env=variables)) as browser:
                yield browser
        finally:
            screen.terminate()


def test_the_app_identifies_and_keeps_its_history_in_webkit(webkit, host, exported, clear, tmp_path):
    def shown(selector):
        try:
            return WebDriverWait(webkit, PATIENCE, 0.1).until(lambda _: webkit.find_element("css selector", selector))
        except TimeoutException:
            pytest.fail(f"No {selector} in: {webkit.find_element('tag name', 'body').text}")

    photo = tmp_path / "leaf.png"
    photo.write_bytes(clear(RED, 0))
    webkit.get(host(exported))
    shown("#readiness[data-state=offline]")  # the key has passed its self-check, and every file is kept
    shown("#new-gallery").send_keys(str(photo))
    assert shown(".verdict").get_attribute("data-status") == "identified"
    for text in ("red mock-oak", "danger", "poisonous", "do not eat."):
        assert text in shown("main").text.lower()

    shown("#tabs a[href='#/history']").click()
    shown(".entries a")
    webkit.refresh()
    shown(".entries a").click()
    shown(".verdict[data-status=identified]")
    shown("main canvas, main img[src^='blob:']")
    for text in ("red mock-oak", "danger", "poisonous", "do not eat."):
        assert text in shown("main").text.lower()

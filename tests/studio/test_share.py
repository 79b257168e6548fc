"""Sharing a key from the studio. Servers for phones are reached through loopback only."""

import hashlib
import io
import json
import shlex
import socket
import ssl
import subprocess
import time
import zipfile
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
import segno
from playwright.sync_api import expect
from support import FIELDKEY, OVATE, environment

from fieldkey import Key

NOTICE = '--<b>Call</b> "=112", $HOME; 楓'


def until(find):
    deadline = time.monotonic() + 120
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def phone(link):
    parts = urlsplit(link)
    headers = {"Authorization": f"Bearer {parts.fragment.removeprefix('token=')}"}
    return httpx.Client(base_url=f"https://127.0.0.1:{parts.port}", headers=headers, verify=False, trust_env=False)


def is_open(link):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(link).port)) == 0


def serving(studio):
    studio.post("share/phones")
    return until(lambda: studio.get("state")["jobs"]["share_phones"]["result"])


def test_a_key_is_shared_in_all_three_ways(studio, visit, tiny, trained, key):
    home = studio.open(tiny, key=trained.path)
    page = visit("share")
    page.get_by_label("Your notice").fill(NOTICE)
    expect(page.get_by_label("Include training photos")).not_to_be_checked()
    downloads = {}
    for name, make in (("A file for a colleague", "Make the file"), ("An app that needs no signal", "Make the app")):
        page.get_by_role("button", name=make).click(delay=500)  # the notice is saved while the button is down
        with page.expect_download() as download:
            page.get_by_role("region", name=name).get_by_role("link", name="Download").click()
        downloads[make] = zipfile.ZipFile(download.value.path())
    assert Key.load(next(home.glob("exports/*.key.zip"))).id == key.id
    assert downloads["Make the file"].read("key.json")
    assert downloads["Make the app"].read("index.html") == next(home.glob("exports/* app/index.html")).read_bytes()
    with zipfile.ZipFile(io.BytesIO(downloads["Make the app"].read("key.zip"))) as inner:
        assert any(json.dumps(NOTICE).encode() in inner.read(name) for name in inner.namelist())

    assert "share_phones" not in studio.get("state")["jobs"]
    page.get_by_role("button", name="Start, and show the code").click()
    link = page.locator(".live .link code").inner_text()
    page.reload()
    assert page.get_by_alt_text("QR code").get_attribute("src") == segno.make_qr(link).svg_data_uri(
        light="white", omitsize=True
    )
    certificate = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", urlsplit(link).port)))
    expect(page.locator(".live")).to_contain_text(hashlib.sha256(certificate).digest().hex(":").upper())
    with phone(link) as client:
        photo = next((trained.path / "checks").iterdir()).read_bytes()
        assert client.post("/v1/identify", files={"images": photo}, timeout=60).status_code == 200
        assert client.get("/v1/key").json()["notice"] == NOTICE
        assert not any(each["photos"] for each in client.get("/v1/key").json()["classes"])
        assert client.get("/v1/state").status_code == client.get("/v1/start/browse").status_code == 404
        assert client.get("/v1/key", headers=studio.client.headers).status_code == 401
        assert studio.client.get("state", headers={"Authorization": client.headers["Authorization"]}).status_code == 401
    page.get_by_role("button", name="Stop sharing").click()
    page.get_by_role("button", name="Start, and show the code").wait_for()
    assert not is_open(link)


def test_photos_go_along_only_while_that_is_chosen(studio, tiny, trained, run):
    home = studio.open(tiny, key=trained.path)
    studio.post("share/choices", with_photos=True)
    studio.post("share/file")
    with_photos = studio.finished("share_file")["result"]
    first = serving(studio)["link"]
    with phone(first) as client:
        assert next(each for each in client.get("/v1/key").json()["classes"] if each["label"] == OVATE)["photos"]
    studio.post("undo")
    assert studio.finished("share_phones")["state"] == "done" and not is_open(first)
    assert "Make it again" in studio.get("share/download/file", 400)["detail"]
    run(*shlex.split(studio.get("share")["commands"]["file"])[1:], cwd=home)
    assert (home / "exports" / with_photos["download"]).stat().st_size < with_photos["bytes"]

    second = serving(studio)["link"]
    assert second != first and second.partition("#")[0] == first.partition("#")[0]
    studio.post("start/close")
    assert not is_open(second)


@pytest.mark.parametrize("route", ["file", "app", "phones"])
def test_without_a_key_nothing_starts(studio, tiny, route):
    studio.open(tiny)
    assert "no key yet" in studio.post(f"share/{route}", 400)["detail"]
    assert studio.get("share") == {"shared": None}


def test_the_server_for_phones_ends_when_the_studio_is_killed(studio, tiny, trained):
    home = studio.open(tiny, key=trained.path)
    studio.post("start/close")
    command = [*FIELDKEY, "studio", home, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as process:
        try:
            address, token = process.stdout.readline().split()[1].split("#token=")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=f"{address}v1/", headers=headers, timeout=60, trust_env=False) as client:
                client.post("share/phones")
                link = until(lambda: client.get("state").json()["jobs"]["share_phones"]["result"])["link"]
            own = psutil.Process(process.pid).net_connections()
            assert {each.laddr.ip for each in own} == {"127.0.0.1"} and is_open(link)
        finally:
            process.kill()
    assert until(lambda: not is_open(link))

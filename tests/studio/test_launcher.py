"""Starting the studio with no terminal, and its end."""

import configparser
import plistlib
import queue
import shlex
import stat
import subprocess
import sys
import threading
import time

import httpx
import pytest
from support import environment

import fieldkey
from fieldkey.studio import desktop


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A user whose browser only notes the links that it is given."""
    (tmp_path / "Desktop").mkdir()
    (tmp_path / "opened").touch()
    (tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/opened\n')
    (tmp_path / "browser").chmod(0o755)
    places = {"HOME": "", "XDG_DATA_HOME": "share", "XDG_CONFIG_HOME": "config", "FIELDKEY_DATA": "data"}
    for name, place in (places | {"BROWSER": "browser"}).items():
        monkeypatch.setenv(name, str(tmp_path / place))
    return tmp_path


def opened(home, count):
    deadline = time.monotonic() + 120
    while len(links := (home / "opened").read_text().split()) < count:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return links


def ask(link, method, route):
    address, token = link.split("#token=")
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.request(method, f"{address}v1/{route}", headers=headers, timeout=60, trust_env=False)


@pytest.mark.skipif(sys.platform != "linux", reason="runs a desktop entry")
def test_the_icon_starts_one_studio_however_often_it_is_clicked(home, run):
    run("studio", "--add-icon")
    entry = configparser.ConfigParser(interpolation=None)
    assert (
        len(entry.read([home / place / "fieldkey-studio.desktop" for place in ("Desktop", "share/applications")])) == 2
    )
    link = home / "data" / "launcher" / "link"
    link.parent.mkdir(parents=True)
    link.write_text("left-by-a-studio-that-was-killed")
    without_streams = ["sh", "-c", 'exec "$@" >&- 2>&-', "sh", *shlex.split(entry["Desktop Entry"]["Exec"])]
    with subprocess.Popen(without_streams, env=environment()) as first:
        try:
            opened(home, 1)
            subprocess.run(without_streams, env=environment(), check=True, timeout=60)
            address, token = link.read_text().split("#token=")
            for given in opened(home, 2):
                code = given.removeprefix(f"{address}#code=")
                entered = httpx.post(f"{address}enter", headers={"X-Code": code}, trust_env=False)
                assert entered.json() == token and token not in given
            assert stat.S_IMODE(link.stat().st_mode) == 0o600
            assert ask(link.read_text(), "POST", "start/quit").status_code == 200
            assert first.wait(60) == 0 and not link.exists()
        finally:
            first.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="runs a shell script")
def test_the_macos_bundle_runs_a_python_whose_path_has_odd_signs(home, monkeypatch):
    python = (home / "browser").rename(home / "it's $my python")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(sys, "executable", str(python))
        [bundle] = desktop.add_icon()
    about = plistlib.loads((bundle / "Contents" / "Info.plist").read_bytes())
    assert (bundle / "Contents" / "Resources" / about["CFBundleIconFile"]).read_bytes().startswith(b"icns")
    subprocess.run([bundle / "Contents" / "MacOS" / about["CFBundleExecutable"]], check=True)
    assert opened(home, 1) == ["-P"]


def test_an_idle_studio_ends_but_not_while_a_page_is_open_or_phones_are_served(home, tiny, trained, studio):
    project, ready = studio.open(tiny, key=trained.path), queue.Queue()
    studio.post("start/close")
    options = {"browser": False, "idle_seconds": 1.5, "ready": ready.put}
    thread = threading.Thread(target=fieldkey.open_studio, args=(project,), kwargs=options, daemon=True)
    thread.start()
    link = ready.get(timeout=60).link
    for _ in range(10):
        assert ask(link, "GET", "state").json()["project"]
        time.sleep(0.2)
    ask(link, "POST", "share/phones")
    thread.join(2.5)
    assert ask(link, "POST", "jobs/share_phones/cancel").status_code == 200
    thread.join(60)
    assert not thread.is_alive()

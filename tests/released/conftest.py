"""The released fieldkey, taken from git's history, and the keys that it makes.

It runs on this environment's packages. One that only it still needs belongs in the `dev` extra.
"""

import subprocess
import sys
import threading
import zipfile
from contextlib import ExitStack
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import environment

COMMIT = "ebbbcb9"
CHECKOUT = Path(__file__).parents[2]
DRAW = """
from pathlib import Path
from fieldkey.counting.drawn_trays import draw_tray
from fieldkey.photos import drawings

assert Path(drawings.__file__).is_relative_to(Path.cwd()), "this is not the released code"
drawings.draw_collection(Path("photos"), 8, seed=1)
drawings.draw_collection(Path("new"), 2, seed=2)
drawings.draw_other_subject(0).save("new/street.jpg")
drawings.write_classes_table(Path("classes.csv"))
for seed, species in enumerate(["pea", "bean"]):
    draw_tray(8, seed=seed, size=(480, 360), length=50, species=species).image.save(f"{species}.jpg", quality=90)
"""


class Release:
    """`folder` holds its source, and what it drew: `photos/`, `new/`, `classes.csv`, `pea.jpg` and `bean.jpg`."""

    def __init__(self, folder):
        self.folder = folder
        # With a cache of its own, so that today's code computes every answer afresh.
        self.variables = {"PYTHONPATH": folder / "src", "FIELDKEY_CACHE": folder / "cache"}

    def python(self, *arguments):
        command, variables = [sys.executable, *map(str, arguments)], environment(self.variables)
        process = subprocess.run(command, cwd=self.folder, env=variables, capture_output=True, encoding="utf-8")
        assert process.returncode == 0, f"The released fieldkey failed:\n{process.stderr}"
        return process

    def run(self, *arguments):
        return self.python("-m", "fieldkey", *arguments)


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("The released code is in git's history, and this is no checkout")
    folder = tmp_path_factory.mktemp("released")
    command = ["git", "archive", "--output", folder / "src.zip", COMMIT, "src"]
    git = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert git.returncode == 0, (
        f"git cannot give {COMMIT}. In a shallow clone, run: git fetch --unshallow\n{git.stderr}"
    )
    with zipfile.ZipFile(folder / "src.zip") as archive:
        archive.extractall(folder)
    release = Release(folder)
    release.python("-c", DRAW)
    return release


@pytest.fixture(scope="session")
def released_key(released):
    """Gives the key that the released code trains with a method."""

    @cache
    def released_key(method):
        options = [] if method == "default" else ["--method", method]
        released.run("train", "photos", "--classes", "classes.csv", *options, "-o", f"{method}.key")
        return released.folder / f"{method}.key"

    return released_key


class _Files(SimpleHTTPRequestHandler):
    def send_head(self):
        self.server.asked.append(self.path)
        del self.headers["If-Modified-Since"]  # its whole seconds would miss a quick second export
        return super().send_head()

    def log_message(self, *_):
        """Keeps the tests' output short."""


class _Site(ThreadingHTTPServer):
    request_queue_size = 128  # the default of 5 drops some of a browser's connections

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), partial(_Files, directory=str(folder)))
        self.url, self.asked = f"http://127.0.0.1:{self.server_port}/", []


@pytest.fixture
def publish():
    """Serves a folder on loopback. The site has a `url`, and lists the paths that it was `asked` for."""
    with ExitStack() as stack:

        def publish(folder):
            site = stack.enter_context(_Site(folder))
            threading.Thread(target=site.serve_forever, args=[0.05]).start()
            stack.callback(site.shutdown)
            return site

        yield publish

"""The exported app in Chromium, against the command line."""

import base64
import io
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import mean, median
from typing import Any

from PIL import ExifTags, Image

from benchmarks.bench import Bench, Row
from fieldkey import Key
from fieldkey.images.exif import upright_turn
from fieldkey.runtime.runners import OnnxRunner

_IDENTIFY = """async (text) => {
  const {load} = await import(new URL("app/modules.js", location));
  globalThis.engine ??= await load("engine/index.js").openEngine();
  const blob = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]), start = performance.now();
  return {...(await engine.identify([{blob}])).answer, seconds: (performance.now() - start) / 1000};
}"""
_INVERSES = {
    Image.Transpose.ROTATE_90: Image.Transpose.ROTATE_270,
    Image.Transpose.ROTATE_270: Image.Transpose.ROTATE_90,
}


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass


@contextmanager
def in_browser(folder: Path) -> Iterator[Callable[[bytes], dict[str, Any]]]:
    from playwright.sync_api import sync_playwright

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=folder)) as host, sync_playwright() as driver:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://127.0.0.1:{host.server_port}/contents.txt")
        yield lambda photo: page.evaluate(_IDENTIFY, base64.b64encode(photo).decode())
        host.shutdown()


def app(bench: Bench) -> Iterator[Row]:
    folder, key = bench.scratch / "app", Key.load(bench.existing_key("snakes"))
    bench.fieldkey("export", key.folder, "--to", "web", "-o", folder)
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6
    yield Row("The exported app", "40 MB", f"{size:.1f} MB", size <= 40)

    files = bench.files("snakes", "test")
    sets = {
        "snakes": [path.read_bytes() for path in files],
        "3-megapixel photos in all 8 orientations": [_turned(path, n % 8 + 1) for n, path in enumerate(files)],
    }
    with in_browser(folder) as identify:
        found = {name: [identify(photo) for photo in photos] for name, photos in sets.items()}
        speed = _speed(key, identify, sets["snakes"][:40])
    for name, photos in sets.items():
        pairs = list(zip(found[name], key.identify(photos), strict=True))
        same = mean(ours["best_match"] == theirs.best_match for ours, theirs in pairs)
        yield Row(f"Same `best_match` as the command line, {name}", "98%", f"{same:.1%}", same >= 0.98)
        same = mean((ours["status"], ours["hazard"]) == (theirs.status, theirs.hazard) for ours, theirs in pairs)
        yield Row("Same status and hazard", "96%", f"{same:.1%}", same >= 0.96)
    venomous = {info.label for info in key.manifest.classes if info.hazard}
    missed = [
        not each["hazard"] for each, path in zip(found["snakes"], files, strict=True) if path.parent.name in venomous
    ]
    yield Row("Venomous snakes with no hazard in the browser", "2", f"{sum(missed)} of {len(missed)}", sum(missed) <= 2)
    yield speed


def _turned(path: Path, orientation: int) -> bytes:
    tags, stream, image = Image.Exif(), io.BytesIO(), Image.open(path).convert("RGB").resize((2000, 1500))
    tags[ExifTags.Base.Orientation] = orientation
    turn = upright_turn(tags)
    (image if turn is None else image.transpose(_INVERSES.get(turn, turn))).save(stream, "JPEG", quality=90, exif=tags)
    return stream.getvalue()


def _speed(key: Key, identify: Callable[[bytes], dict[str, Any]], photos: list[bytes]) -> Row:
    runner = OnnxRunner(key.read_file("model.onnx"))

    def native(photo: bytes) -> float:
        start = time.perf_counter()
        runner(key.manifest.preprocessing.prepare(key.decode(photo)))
        return time.perf_counter() - start

    times = [(identify(photo)["seconds"], native(photo)) for photo in photos]
    ours, theirs = (median(column) for column in zip(*times, strict=True))
    measured = f"{ours / theirs:.1f} times ({1000 * ours:.0f} against {1000 * theirs:.0f} ms)"
    return Row("One photo in the browser, against one native thread", "4 times as long", measured, ours <= 4 * theirs)

"""Getting the app from a host that is small, busy or unreliable, and exporting it for such hosts."""

import re
import shutil
import subprocess
import tarfile
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support import FIELDKEY, RED, environment

import fieldkey
from fieldkey import FieldkeyError
from fieldkey.cache import cache_folder
from fieldkey.exporting import web_runtime
from fieldkey.progress import QUIET
from fieldkey.web import bundle
from fieldkey.web.joining import join

DROPPED, CUT_SHORT = "dropped", "cut short"
AT_ONCE = 2
IPHONE = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4 like Mac OS X) AppleWebKit/605.1.15 Version/17.4 Safari/604.1"


class _Small(SimpleHTTPRequestHandler):
    """Takes few requests at once, and answers a path first with the faults that are listed for it."""

    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.asked[path] += 1
        if not self.server.places.acquire(blocking=False):
            return self.send_error(429)
        time.sleep(0.02)
        self.server.places.release()
        fault = self.server.faults[path].pop(0) if self.server.faults.get(path) else None
        if fault == CUT_SHORT:
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 1000\r\n\r\nPK")
        elif fault is None:
            super().do_GET()
        elif fault != DROPPED:
            self.send_error(fault)
        return None

    def log_message(self, *_):
        """Keeps the tests' output short."""


@contextmanager
def small_host(folder, faults=None):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Small, directory=str(folder))) as server:
        server.asked, server.faults, server.places = Counter(), faults or {}, threading.Semaphore(AT_ONCE)
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def threads_of(phone):
    """Counts the model's worker and the threads that it started."""
    targets = phone.context.browser.new_browser_cdp_session().send("Target.getTargets")["targetInfos"]
    return sum(each["type"] == "worker" and each["url"].startswith(phone.url) for each in targets)


def test_a_first_visit_takes_few_requests_and_the_next_uses_threads_or_does_without(new_phone, exported):
    with small_host(exported) as host:
        phone = new_phone(host.url).start()
        assert host.asked.total() <= 12
        assert host.asked["/key.zip"] == host.asked["/runtime/ort.wasm.bin"] == 1
    phone.start()
    assert threads_of(phone) == min(phone.page.evaluate("navigator.hardwareConcurrency"), 4)
    assert phone.identify(RED) == "identified"

    phone.page.evaluate("""async () => {
      const cache = await caches.open((await caches.keys())[0]), kept = await cache.match("runtime/ort.js");
      const spoilt = 'if (self.name === "em-pthread") throw new Error("No threads.");' + (await kept.text());
      await cache.put("runtime/ort.js", new Response(spoilt, {headers: kept.headers}));
    }""")
    assert phone.start().identify(RED) == "identified"
    assert threads_of(phone) == 1
    phone.errors[:] = [error for error in phone.errors if "No threads." not in str(error)]


@pytest.mark.parametrize(("service_workers", "state"), [("allow", "offline"), ("block", "online")])
def test_a_key_in_parts_arrives_through_refusals_and_broken_connections(
    new_phone, trained, key, tmp_path, monkeypatch, service_workers, state
):
    monkeypatch.setattr(bundle, "_LARGEST_FILE", 10_000_000)
    folder = fieldkey.export(trained.path, tmp_path / "app", to="web").path
    assert max(path.stat().st_size for path in folder.rglob("*")) == 10_000_000
    assert fieldkey.Key.load(folder / "key.zip").id == key.id
    faults = {"/app/modules.js": [429], "/key.zip.002": [CUT_SHORT], "/runtime/ort.wasm.bin": [DROPPED]}
    faults |= {"/engine/worker.js": [503]} | ({"/sw.js": [502]} if service_workers == "allow" else {})
    with small_host(folder, faults) as host:
        new_phone(host.url, service_workers=service_workers).start(state)
    assert not any(faults.values())


def test_an_app_that_does_not_arrive_says_so_and_can_be_tried_again(new_phone, exported):
    with small_host(exported, {"/app/modules.js": [503] * 5}) as host:
        phone = new_phone(host.url, locale="fr")
        phone.page.add_init_script("{ const wait = setTimeout; setTimeout = (work) => wait(work); }")
        phone.page.goto(host.url)
        assert "pas pu être chargée" in phone.text("[role=alert]")
        phone.press("Réessayer")
        phone.page.wait_for_selector("#readiness")


def test_an_iphone_is_told_to_install_first_and_other_phones_of_unsafe_storage(new_phone, host, exported, tmp_path):
    url = host(shutil.copytree(exported, tmp_path / "app", ignore=shutil.ignore_patterns("key.zip")))
    for script, words in [
        ("navigator.standalone = false", "Add to Home Screen"),
        ("navigator.standalone = true; navigator.storage.persisted = async () => false", "may clear the app"),
        ("navigator.standalone = true; navigator.storage.persisted = async () => true", None),
    ]:
        phone = new_phone(url, user_agent=IPHONE, service_workers="block")
        phone.page.add_init_script(script)
        phone.page.goto(f"{url}#/settings")
        phone.page.wait_for_selector("#language")
        assert words in phone.text(".storage") if words else phone.page.is_hidden(".storage")


def test_serve_shows_an_exported_app_to_this_machine_only(exported):
    command = [*FIELDKEY, "serve", exported, "--port", "0"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=environment()) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            for name, media_type in [("sw.js", "text/javascript"), ("key.zip", "application/octet-stream")]:
                with opener.open(url + name) as got:
                    assert (got.read(), got.headers.get_content_type()) == ((exported / name).read_bytes(), media_type)
            with pytest.raises(urllib.error.HTTPError, match="400") as refused:
                opener.open(urllib.request.Request(url, headers={"Host": "another.example"}))
            refused.value.close()
        finally:
            server.terminate()


def test_without_npm_the_runtime_comes_from_a_cdn_once_and_only_with_its_checksums(exported, tmp_path, monkeypatch):
    with tarfile.open(cache_folder("downloads") / web_runtime.ARCHIVE, "r|gz") as archive:
        for member in archive:
            if member.name.endswith(("/ort.wasm.bundle.min.mjs", "/ort-wasm-simd-threaded.wasm")):
                (tmp_path / member.name.rpartition("/")[2]).write_bytes(archive.extractfile(member).read())
    for name, value in {"FIELDKEY_CACHE": str(tmp_path / "cache"), "PATH": "", "no_proxy": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    with small_host(tmp_path, {"/ort.wasm.bundle.min.mjs": [503, CUT_SHORT]}) as cdn:
        monkeypatch.setattr(web_runtime, "CDN", cdn.url)
        for cause in ("download failed", "fails its checksum"):
            with pytest.raises(FieldkeyError, match=f"{cause}.*--runtime"):
                web_runtime.runtime_files(None, QUIET)
        web_runtime.runtime_files(None, QUIET)
    files = web_runtime.runtime_files(None, QUIET)
    assert files == {path: (exported / path).read_bytes() for path in ("runtime/ort.js", "runtime/ort.wasm.bin")}
    assert b"maximum:65536" not in files["runtime/ort.js"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('import { lost } from "./b.js";', "does not export lost"),
        ('import { b } from "./c.js";', "there is no app/c.js"),
        ('import { a } from "./a.js";\nexport const a = 1;', "import each other"),
        ("export let changing = 1;", "export let"),
        ("export const one = 1, two = 2;", "export const one"),
        ('export * from "./b.js";', r"export \*"),
        ('const later = () => import("./b.js");', r"import\("),
        ("const late = await fetch();", "await"),
    ],
)
def test_what_cannot_be_joined_is_refused(source, cause):
    with pytest.raises(FieldkeyError, match=f"app/a.js.*{cause}"):
        join({"app/a.js": source, "app/b.js": "export const b = 1;"}, ["app/a.js"])

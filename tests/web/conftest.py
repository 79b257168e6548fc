"""The exported app, a plain host for it, a browser, and a phone in that browser."""

import io
import posixpath
import threading
from functools import cache, partial
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import fieldkey
from fieldkey.images.drawings import draw_specimen

SUB_PATH = "/field/app/"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "locale": "en-GB"}
PATIENCE_MS = 60_000
LEAD_WITHOUT_RIVALS, SPARE_LEAD = 4, 1  # logits
SHARE_OF_DISTANCE, SHARE_OF_MATCH = 0.75, 0.9


class _UnderSubPath(SimpleHTTPRequestHandler):
    def send_head(self):
        if not self.path.startswith(SUB_PATH):
            self.send_error(HTTPStatus.NOT_FOUND)
            return None
        self.path = self.path.removeprefix(SUB_PATH[:-1])
        if self.path[1:] in self.server.withheld:
            self.send_error(HTTPStatus.NOT_FOUND)
            return None
        del self.headers["If-Modified-Since"]  # its whole seconds would miss a quick second export
        return super().send_head()

    def log_message(self, *_):
        """Keeps the tests' output short."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # the default of 5 drops some of a browser's connections


class Hosts:
    """`host(folder)` serves a folder on loopback and gives its URL. `host.stop(url)` ends that."""

    def __init__(self):
        self._servers = {}

    def __call__(self, folder, withheld=()):
        server = _Server(("127.0.0.1", 0), partial(_UnderSubPath, directory=str(folder)))
        server.withheld = withheld  # paths that are not found for as long as they are in it
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}{SUB_PATH}"
        self._servers[url] = server
        return url

    def stop(self, url):
        server = self._servers.pop(url)
        server.shutdown()
        server.server_close()

    def stop_all(self):
        for url in list(self._servers):
            self.stop(url)


@pytest.fixture(scope="session")
def host():
    hosts = Hosts()
    yield hosts
    hosts.stop_all()


@pytest.fixture(scope="session")
def exported(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "app"
    fieldkey.export(trained.path, folder, to="web")
    return folder


@pytest.fixture(scope="session")
def clear(key):
    """`clear(label, n)` is a PNG of a species, another for each n, too far from every threshold to be tipped."""
    rules = key.manifest.thresholds
    match_limits = rules.max_match_distance, rules.max_harmless_distance

    def is_clear(content, label):
        reading = key.read(key.decode(content))
        evidence, (second, first) = reading.evidence, sorted(reading.evidence.logits)[-2:]
        return (
            key.decide(reading).answer == label
            and first - second >= max(rules.min_margin, LEAD_WITHOUT_RIVALS) + SPARE_LEAD
            and evidence.match_distances[evidence.logits.argmax()] <= SHARE_OF_MATCH * min(match_limits)
            and evidence.subject_distance <= SHARE_OF_DISTANCE * rules.max_subject_distance
            and evidence.conditions_distance <= SHARE_OF_DISTANCE * rules.max_conditions_distance
        )

    @cache
    def search(label):
        drawings = (_png(draw_specimen(label, seed)) for seed in range(500, 600))
        return (content for content in drawings if is_clear(content, label))

    return cache(lambda label, number: next(search(label)))


class Phone:
    """The app on a small screen. It notes every request, and every error of a script or of the content policy."""

    def __init__(self, context, url, clear):
        self.context, self.url, self.requests, self.errors = context, url, [], []
        self._clear = clear
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: self.requests.append(request.url))
        self.page = context.new_page()
        self.page.on("pageerror", self.errors.append)
        self.page.on("console", lambda line: "Content Security" in line.text and self.errors.append(line.text))

    def start(self, state="offline"):
        self.page.goto(self.url)
        self.wait_until(state)
        return self

    def wait_until(self, state):
        self.page.wait_for_selector(f"#readiness[data-state={state}]")

    def go(self, tab):
        """Waits for the new screen itself: on a page within a tab, that tab is marked already."""
        link = f"#tabs a[href='#/{tab}']"
        self.page.wait_for_selector(link)
        if self.page.evaluate("location.hash") != f"#/{tab}":
            before = self.page.query_selector("h1")
            self.page.click(link)
            before.wait_for_element_state("hidden")
        self.page.wait_for_selector(f"{link}[aria-current]")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).last.click()

    def text(self, selector="main"):
        return self.page.locator(selector).inner_text()

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def choose(self, *photos, picker="#new-gallery"):
        """A photo is a label to draw clearly, an image, or the bytes of a file."""
        files = [
            {"name": f"{number}.png", "mimeType": "image/png", "buffer": self._file_of(photo, number)}
            for number, photo in enumerate(photos)
        ]
        self.page.set_input_files(picker, files)

    def identify(self, *photos, picker="#new-gallery"):
        self.go("identify")
        self.choose(*photos, picker=picker)
        return self.status()

    def status(self):
        return self.page.get_attribute(".verdict[data-status]", "data-status")

    def download(self, button):
        with self.page.expect_download() as started:
            self.press(button)
        return started.value.path()

    def call(self, module, function, argument=None):
        """Runs `function(module, argument)` on one of the app's modules, such as `i18n.js` or `../engine/zip.js`.

        The modules are joined, so they cannot be imported by path. `function` gets others with `load("app/dom.js")`.
        """
        path = posixpath.normpath(f"app/{module}")
        script = f"""async (argument) => {{
          const {{load}} = await import(new URL("app/modules.js", location));
          return ({function})(load("{path}"), argument);
        }}"""
        return self.page.evaluate(script, argument)

    def check(self):
        assert self.errors == []
        assert [url for url in self.requests if not url.startswith((self.url, "blob:"))] == []

    def _file_of(self, photo, number):
        if isinstance(photo, str):
            return self._clear(photo, number)
        return photo if isinstance(photo, bytes) else _png(photo)


def _png(image):
    stream = io.BytesIO()
    image.save(stream, "PNG")
    return stream.getvalue()


@pytest.fixture
def new_phone(browser, clear):
    """Gives a phone with nothing stored, which has not yet opened the URL."""
    phones = []

    def new_phone(url, **options):
        phones.append(Phone(browser.new_context(**PHONE | options), url, clear))
        return phones[-1]

    yield new_phone
    for each in phones:
        each.context.close()
    for each in phones:
        each.check()


@pytest.fixture(scope="module")
def _shared_phone(browser, host, exported, clear):
    context = browser.new_context(**PHONE, timezone_id="Asia/Manila")
    yield Phone(context, host(exported), clear).start()
    context.close()


@pytest.fixture
def phone(_shared_phone):
    """A phone with an empty history. Loading the model takes seconds, so tests share it and keep its settings."""
    phone = _shared_phone
    phone.page.keyboard.press("Escape")
    phone.go("history")
    phone.call("specimen.js", "({allSaved}) => allSaved()")
    phone.call("history/store.js", "async (store) => store.deleteEntries((await store.readEntries()).map((e) => e.id))")
    phone.go("identify")
    yield phone
    phone.check()

"""A photo host on loopback, whose answers each test scripts."""

import datetime
import io
import os
import ssl
import threading
import time
from contextlib import suppress
from functools import cache, partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import OVATE, RED, write_table

import fieldkey
from fieldkey.images.drawings import draw_specimen
from fieldkey.sources.fetching import pacing, transfer


@cache
def drawing(species, seed):
    stream = io.BytesIO()
    draw_specimen(species, seed, (96, 96)).save(stream, "JPEG")
    return stream.getvalue()


class Handler(BaseHTTPRequestHandler):
    def setup(self):
        super().setup()
        self.protocol_version = self.server.protocol
        self.server.connections += 1

    def do_GET(self):
        host = self.server
        host.requests.append((self.path, time.monotonic(), self.headers))
        script = host.scripts.get(self.path, [])
        with suppress(OSError):
            if not script:
                return self.answer(200, body=host.photos[self.path])
            step = script.pop(0)
            return step(self) if callable(step) else self.answer(*step)

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | (headers or {})).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Host(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.scripts, self.photos = [], {}, {}
        self.protocol, self.connections = "HTTP/1.0", 0
        self.base = f"http://127.0.0.1:{self.server_port}"

    def photo(self, seed, *first_answers, species=OVATE):
        """The address of a drawing, which comes once `first_answers` are used up."""
        path = f"/photos/{seed}/medium.jpg"
        self.photos[path], self.scripts[path] = drawing(species, seed), list(first_answers)
        return self.base + path

    def content(self, url):
        return self.photos[url.removeprefix(self.base)]

    @property
    def times(self):
        return [moment for _, moment, _ in self.requests]


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    """Not this machine's own, if it has one."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def host():
    with Host() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def certificate_for_localhost(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=photo host"), datetime.timedelta(1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + secret)
    return path


@pytest.fixture
def secure(tmp_path, monkeypatch):
    """A host that speaks https, with a trusted certificate for `localhost`."""
    certificate, context = certificate_for_localhost(tmp_path / "host.pem"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    monkeypatch.setattr(transfer, "_tls", transfer._tls.__wrapped__)
    with Host() as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.base = server.base.replace("http", "https")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "out" / "fetched"


@pytest.fixture
def fetch(folder, monkeypatch):
    """`fieldkey.fetch` into `folder`, from loopback and without long waits."""
    monkeypatch.setattr(pacing, "BACKOFF_SECONDS", 0.01)
    return partial(fieldkey.fetch, output=folder, allow_private=True, rate=1000)


@pytest.fixture
def table(tmp_path):
    """Writes a plain table of addresses, or of pairs of an address and a label."""

    def table(*rows):
        pairs = [(row, RED) if isinstance(row, str) else row for row in rows]
        return write_table(tmp_path / "list.csv", [("url", "label"), *pairs])

    return table

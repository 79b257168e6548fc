"""Fetching through a proxy on loopback, which keeps the address guard whole."""

import base64
import select
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from fieldkey import FieldkeyError
from fieldkey.sources.fetching import addresses

LOGIN = "Basic " + base64.b64encode("me:pä@ss".encode()).decode()


class Relay(BaseHTTPRequestHandler):
    """Whatever the name, it leads to that port on loopback."""

    def do_CONNECT(self):
        self.relay(int(self.path.rpartition(":")[2]), b"HTTP/1.1 200 OK\r\n\r\n", b"")

    def do_GET(self):
        url = urlsplit(self.path)
        self.relay(url.port, b"", f"GET {url.path} HTTP/1.0\r\n\r\n".encode())

    def relay(self, port, to_client, to_host):
        self.server.asked.append(self.path)
        if refusal := self.server.refusal or (self.headers["Proxy-Authorization"] != LOGIN and 407):
            return self.send_error(refusal)
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)) as host:
            self.connection.sendall(to_client)
            host.sendall(to_host)
            other = {host: self.connection, self.connection: host}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65_536):
                other[ready].sendall(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as server:
        server.asked, server.refusal = [], None
        monkeypatch.delenv("no_proxy")
        for name in ("HTTP_PROXY", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://me:p%C3%A4%40ss@127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def loopback_is_public(monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")


def named(url):
    return url.replace("127.0.0.1", "localhost")


def test_the_proxy_gets_the_address_that_was_checked(proxy, loopback_is_public, host, secure, table, fetch):
    by_number = secure.photo(3)
    result = fetch(table(named(host.photo(1)), named(secure.photo(2)), by_number), allow_private=False)
    assert (result.new, list(result.failed)) == (2, [by_number])
    assert "certificate" in result.failed[by_number]
    assert sorted(proxy.asked) == sorted(f"127.0.0.1:{each.server_port}" for each in (host, secure, secure))
    assert [headers["Proxy-Authorization"] for *_, headers in host.requests + secure.requests] == [None, None]


def test_a_proxy_is_no_way_to_a_private_address(proxy, host, secure, table, fetch):
    first = host.photo(1, (302, {"Location": named(host.photo(2))}))
    result = fetch(table(first, named(secure.photo(3))), allow_private=False, allow_hosts=["127.0.0.1"])
    assert ["not a public address" in reason for reason in result.failed.values()] == [True, True]
    assert proxy.asked == [first]


def test_the_proxy_looks_up_a_host_that_is_allowed(proxy, host, secure, table, fetch):
    plain = named(host.photo(1))
    assert fetch(table(plain, named(secure.photo(2))), allow_private=False, allow_hosts=["localhost"]).new == 2
    assert proxy.asked == [plain, f"localhost:{secure.server_port}"]


def test_no_proxy_is_heeded(proxy, host, table, fetch, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert (fetch(table(host.photo(1))).new, proxy.asked) == (1, [])


@pytest.mark.parametrize(("status", "fix"), [(403, "--allow-host 127.0.0.1"), (407, "USER:PASSWORD")])
def test_a_proxys_refusal_is_named(proxy, loopback_is_public, host, table, fetch, status, fix):
    proxy.refusal = status
    [reason] = fetch(table(host.photo(1)), allow_private=False).failed.values()
    assert f"The proxy 127.0.0.1 answered {status}" in reason and fix in reason


@pytest.mark.parametrize("typed", ["socks5://me:secret@127.0.0.1:{}", "http://me:secret@127.0.0.1:{}x"])
def test_a_proxy_of_no_use_is_refused_without_its_password(proxy, host, table, fetch, monkeypatch, typed):
    monkeypatch.setenv("HTTP_PROXY", typed.format(proxy.server_port))
    with pytest.raises(FieldkeyError, match="HTTP_PROXY") as refusal:
        fetch(table(host.photo(1)))
    assert "secret" not in str(refusal.value)

"""Retries, limits and the address guard."""

import gzip
import socket
import sqlite3
import time
from contextlib import closing
from itertools import pairwise

import pytest
from support import rows_of

import fieldkey
from fieldkey.sources.fetching import addresses, pacing
from fieldkey.sources.fetching.addresses import is_public
from fieldkey.sources.fetching.pacing import DAY, HOUR, Ledger, Provider, Quota, provider_of


def photos_in(folder):
    return [path.read_bytes() for path in folder.glob("*/*")]


def test_passing_failures_are_retried_with_growing_pauses(host, table, fetch, folder):
    url = host.photo(1, (503,), (200, {"Content-Length": 5000}, b"\xff\xd8\xff"), (429, {"Retry-After": "1"}))
    assert fetch(table(url)).new == 1
    assert photos_in(folder) == [host.content(url)]
    _, second, third = (later - earlier for earlier, later in pairwise(host.times))
    assert (second >= 0.02, third >= 1) == (True, True)
    assert host.requests[0][2]["User-Agent"].startswith(f"fieldkey/{fieldkey.__version__} ")


def test_a_host_that_asks_for_a_long_pause_is_left_alone(host, table, fetch):
    result = fetch(table(host.photo(1, (429, {"Retry-After": "7200"})), host.photo(2)))
    assert len(host.requests) == 1
    assert ["pause of at least 120 minutes" in reason for reason in result.failed.values()] == [True, True]


def test_a_failing_host_is_given_up_and_its_failures_go_last_next_time(host, table, fetch):
    listing = table(*(host.photo(seed, *[(500,)] * 8) for seed in range(3)), host.photo(3))
    assert len(fetch(listing).failed) == 4
    assert len(host.requests) == 12
    assert fetch(listing).new == 1


def test_an_answer_that_drips_is_cut_off(host, table, fetch):
    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nSlow: ")
        for _ in range(2000):  # until the other end hangs up
            handler.wfile.write(b"x")
            time.sleep(0.05)

    url = host.photo(1, drip)
    assert "--timeout" in fetch(table(url), timeout=0.3).failed[url]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((404,), "answered 404"),
        ((200, {"Content-Type": "image/jpeg"}, b"<html>Sign in</html>"), "web page"),
        ((200, {}, b"ID3 a sound"), "not a photo"),
        ((200, {"Content-Length": None}, b"\xff\xd8\xff\xe0 cut"), "cut off"),
        ((200, {"Content-Length": 10**9}), "--max-mb"),
        ((200, {"Content-Length": None}, bytes(200_000)), "--max-mb"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(10**7))), "--max-mb"),
        ((302, {"Location": "file:///no/such/photo.jpg"}), "only plain http(s)"),
    ],
)
def test_a_lasting_failure_is_named_once_and_leaves_no_file(host, table, fetch, folder, answer, reason):
    bad, good = host.photo(1, answer), host.photo(2)
    result = fetch(table(bad, good), max_mb=0.1)
    assert reason in result.failed[bad]
    assert reason in rows_of(result.index)[0]["fetch_problem"]
    assert (photos_in(folder), len(host.requests)) == ([host.content(good)], 2)


def test_redirects_are_followed_but_not_for_ever(host, table, fetch, folder):
    end = host.photo(1)
    loop = host.photo(3, *[(302, {"Location": "medium.jpg"})] * 9)
    result = fetch(table(host.photo(2, (301, {"Location": "/photos/1/medium.jpg"})), loop))
    assert photos_in(folder) == [host.content(end)]
    assert "more than 5 times" in result.failed[loop]


def test_a_private_address_is_refused_by_name_and_by_number(host, table, fetch):
    url = host.photo(1)
    result = fetch(table(url, url.replace("127.0.0.1", "localhost")), allow_private=False)
    assert ["--allow-private" in reason for reason in result.failed.values()] == [True, True]
    assert host.requests == []


def test_the_guard_checks_every_redirect(host, table, fetch):
    url = host.photo(2, (302, {"Location": host.photo(1).replace("127.0.0.1", "localhost")}))
    result = fetch(table(url), allow_private=False, allow_hosts=["127.0.0.1"])
    assert "--allow-host localhost" in result.failed[url]
    assert len(host.requests) == 1


def test_only_plain_http_is_followed(host, table, fetch, tmp_path):
    url = host.photo(1)
    (tmp_path / "1.jpg").write_bytes(host.content(url))
    result = fetch(table((tmp_path / "1.jpg").as_uri(), url.replace("http", "ftp"), url.replace("//", "//a:b@")))
    assert (len(result.failed), host.requests) == (3, [])


@pytest.mark.parametrize(
    ("public", "addresses"),
    [
        (True, "8.8.8.8 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808"),
        (False, "127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.192 224.0.0.1"),
        (False, ":: ::1 fe80::1%1 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"),
    ],
)
def test_which_addresses_are_public(public, addresses):
    assert [address for address in addresses.split() if is_public(address) != public] == []


def test_https_checks_the_certificate_against_the_name(secure, table, fetch):
    by_number = secure.photo(1)
    result = fetch(table(by_number, by_number.replace("127.0.0.1", "localhost")))
    assert (result.new, list(result.failed)) == (1, [by_number])
    assert "certificate" in result.failed[by_number]
    assert [headers["Host"] for *_, headers in secure.requests] == [f"localhost:{secure.server_port}"]


def test_one_connection_serves_photos_redirects_refusals_and_retries(secure, table, fetch, folder):
    secure.protocol = "HTTP/1.1"
    answers = [(302, {"Location": "medium.jpg"}, b"Moved"), (503, {}, b"Busy"), (404, {}, b"Gone")]
    urls = [secure.photo(seed, answer) for seed, answer in enumerate(answers)] + [secure.photo(9)]
    result = fetch(table(*(url.replace("127.0.0.1", "localhost") for url in urls)))
    assert (result.new, len(secure.requests), secure.connections) == (3, 6, 1)
    assert sorted(photos_in(folder)) == sorted(secure.content(urls[n]) for n in (0, 1, 3))


def test_a_file_that_is_too_large_leaves_nothing_on_a_kept_connection(host, table, fetch, folder):
    host.protocol = "HTTP/1.1"
    urls = [host.photo(1, (200, {}, bytes(200_000))), host.photo(2, (404, {}, bytes(200_000))), host.photo(3)]
    assert list(fetch(table(*urls), max_mb=0.1).failed) == urls[:2]
    assert (photos_in(folder), len(host.requests)) == ([host.content(urls[2])], 3)


def test_the_guard_checks_the_address_again_when_a_retry_reconnects(host, table, fetch, monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1" and not host.requests)
    url = host.photo(1, (503,)).replace("127.0.0.1", "localhost")
    assert "not a public address" in fetch(table(url), allow_private=False).failed[url]
    assert host.connections == 1


def test_the_next_checked_address_is_tried_and_the_name_is_not_looked_up_again(host, table, fetch, monkeypatch):
    look_up, asked = socket.getaddrinfo, []

    def answers(name, port, *args, **options):
        asked.append(name)
        if name == "photos.invalid":
            return [(0, 0, 0, "", ("down.invalid", port)), (0, 0, 0, "", ("127.0.0.1", port))]
        if name == "down.invalid":
            raise ConnectionRefusedError
        return look_up(name, port, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", answers)
    assert fetch(table(host.photo(1).replace("127.0.0.1", "photos.invalid"))).new == 1
    assert asked == ["photos.invalid", "down.invalid", "127.0.0.1"]


def test_retries_keep_to_the_rate(host, table, fetch):
    listing, start = table(host.photo(1, (500,), (500,))), time.monotonic()
    assert fetch(listing, rate=5).new == 1
    assert host.times[-1] - start >= 0.4


def test_a_host_is_asked_no_faster_than_the_rate(host, table, fetch):
    listing, start = table(*map(host.photo, range(4))), time.monotonic()
    assert fetch(listing, rate=10).new == 4
    assert host.times[-1] - start >= 0.3


def test_a_providers_quota_outlasts_the_run_and_overrules_the_rate(host, table, fetch, tmp_path, monkeypatch):
    monkeypatch.setenv("FIELDKEY_CACHE", str(tmp_path / "cache"))
    provider = Provider("Loopback", r"127\.0\.0\.1", (Quota(100_001, 1, "one file a second"),))
    monkeypatch.setattr(pacing, "PROVIDERS", (provider,))
    for seed in (1, 2):
        assert fetch(table(host.photo(seed)), max_mb=0.1).new == 1
    assert host.times[1] - host.times[0] >= 0.99


def test_inaturalists_stated_limits(tmp_path, monkeypatch):
    monkeypatch.setenv("FIELDKEY_CACHE", str(tmp_path))
    provider = provider_of("static.inaturalist.org")
    assert provider_of("inaturalist-open-data.s3.amazonaws.com") is provider
    assert provider_of("notinaturalist.org") is None
    ledger, largest = Ledger(provider), 50 * 10**6
    for photo in range(20):
        assert ledger.full_quota(-1 - photo / 4, largest) is None
        ledger.add_bytes(-1 - photo / 4, 1)
    with closing(sqlite3.connect(next(tmp_path.rglob("*.sqlite")))) as database:
        assert database.execute("SELECT bytes FROM volumes").fetchall() == [(20,)]
    for hour in range(4):
        ledger.add_bytes(hour * HOUR, 5 * 10**9)
        assert ledger.full_quota(hour * HOUR + 100, largest)[0] == HOUR - 100
    ledger.add_bytes(4 * HOUR, 4 * 10**9)
    assert ledger.full_quota(6 * HOUR, largest)[0] == DAY - 6 * HOUR
    assert ledger.full_quota(DAY + 1, largest) is None

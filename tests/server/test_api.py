"""The API of a server on loopback, as a client sees it."""

import io
import json
import re
import secrets
import socket
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from support import LABELS, LOBED, OVATE, RED, environment

from fieldkey.decision.answer import FIELDS, VALUE_FIELDS
from fieldkey.key.key import Key
from fieldkey.key.profile import profile
from fieldkey.web.bundle import served_app

FORM = {"Content-Type": "multipart/form-data; boundary=b"}


def new_device():
    return {"X-Device-Key": secrets.token_hex(16)}


def png_header(width, height):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">II5B", width, height, 8, 2, 0, 0, 0)) + chunk(b"IDAT")


@pytest.mark.parametrize("species", [[RED], [OVATE] * 3, [OVATE, RED], [LOBED] * 10])
def test_the_answer_is_that_of_identify_together(server, key, photo, species):
    files = [photo(each, 900 + number, f"{number}.jpg") for number, each in enumerate(species)]
    body = server.client.post("/v1/identify", files=files).json()
    (expected,) = key.identify([content for _, (_, content) in files], together=True)
    assert {name: body[name] for name in FIELDS} == expected.as_dict() | {"file": "0.jpg"}
    assert (body["unreadable"], body["images"]) == ([], len(species))
    assert not {"maps", *VALUE_FIELDS} & body.keys()


def test_a_key_that_gives_a_number_answers_with_it_and_says_how_well(start, value_key):
    client, device = start(key=value_key.path).client, new_device()
    leaf = (value_key.photos / "leaves" / "03.jpg").read_bytes()
    (expected,) = Key.load(value_key.path).identify([leaf])
    body = client.post("/v1/identify", files={"images": leaf}, data={"maps": "true"}, headers=device).json()
    assert body.items() >= (expected.as_dict() | {"file": body["file"]}).items()
    assert body["value_low"] < body["value"] < body["value_high"]
    assert np.ptp(body.pop("maps")[0]) > 0
    unread = client.post("/v1/identify", files={"images": b"words"}, headers=device).json()
    assert [unread[name] for name in ("status", *VALUE_FIELDS)] == ["unreadable", None, None, None]
    assert client.get("/v1/history", headers=device).json()["entries"] == [unread, body]
    shown = client.get("/v1/key").json()
    assert (shown["quantity"]["name"], shown["quantity"]["unit"], shown["classes"]) == ("severity", "%", [])
    assert 0 < shown["mean_error"] < shown["mean_error_of_median"]
    assert "value_low" in client.get("/openapi.json").json()["components"]["schemas"]["Entry"]["properties"]


def test_the_classes_behind_a_hazard_are_named_though_one_photo_alone_shows_them(server, key, photo):
    def ask(*files):
        return server.client.post("/v1/identify", files=files).json()

    hazardous = [info.label for info in key.taxonomy.classes if info.hazard]
    for species in LABELS:
        body = ask(photo(species))
        assert bool(body["hazard_labels"]) == bool(body["hazard"]) == bool(body["hazard_level"])
        assert (body["hazard_level"] == "danger") == (species in hazardous)
        assert species not in hazardous or species in body["hazard_labels"]
    assert RED in ask(photo(OVATE), photo(OVATE, 901), photo(RED))["hazard_labels"]
    assert ask(("images", ("notes.txt", b"words")))["hazard_labels"] == hazardous


def test_a_map_is_given_only_for_a_photo_that_shows_the_best_match(server, key, photo):
    files = [photo(OVATE), photo(OVATE, 901), photo(OVATE, 902), photo(RED), ("images", ("notes.txt", b"words"))]
    body = server.client.post("/v1/identify", files=files, data={"maps": "true"}).json()
    assert body["best_match"] == OVATE
    assert [each is None for each in body["maps"]] == [False, False, False, True, True]
    np.testing.assert_allclose(body["maps"][0], key.read(key.decode(files[0][1][1])).maps[0], rtol=1e-3)


def test_unreadable_photos_are_named_and_rule_out_no_hazard(server, photo):
    whole = photo(OVATE)
    cut = ("images", ("coupé <b>.jpg", whole[1][1][:2000]))
    beside = server.client.post("/v1/identify", files=[whole, cut, cut]).json()
    assert beside["best_match"] == OVATE
    assert [(each["index"], each["file"]) for each in beside["unreadable"]] == [(1, cut[1][0]), (2, cut[1][0])]
    for content, code in [(cut[1][1], "cut_off_or_damaged"), (b"words", "not_a_photo"), (b"", "empty_file")]:
        alone = server.client.post("/v1/identify", files={"images": ("x.jpg", content)}).json()
        assert (alone["status"], alone["reason_code"], alone["confidence"]) == ("unreadable", code, None)
        assert "poisonous" in alone["hazard"]


def test_a_wrong_form_is_refused_in_words(server, photo):
    one = photo(OVATE)
    for request, cause in [
        ({}, "'images'"),
        ({"json": {}}, "'images'"),
        ({"files": [one] * 11}, "1 to 10"),
        ({"files": {"photo": one[1]}}, "'images'"),
        ({"files": [one], "data": {"images": "a path"}}, "as files"),
        ({"content": b"\xff" * 50, "headers": FORM}, "multipart"),
        ({"files": [one], "data": {"taken": "2025-03-01T12:00"}}, "taken: Input should have timezone"),
        ({"files": [one], "data": {"crops": "[null, null]"}}, "for each image"),
        ({"files": [one], "data": {"crops": "[[0.5, 0, 0.5, 1]]"}}, "crops: a crop's left"),
        ({"files": [one], "data": {"crops": "[[0, 0, 1, NaN]]"}}, "crops: "),
        ({"files": [one], "data": {"latitude": "91", "longitude": "0"}}, "latitude"),
        ({"files": [one], "data": {"latitude": "0", "longitude": "nan"}}, "longitude"),
        ({"files": [one], "data": {"latitude": "1"}}, "both"),
        ({"files": [one], "data": {"lat": "1", "lon": "2"}}, "lat: There is no such field. Use latitude"),
        ({"files": [one], "data": {"specimen": "a"}}, "X-Device-Key"),
        ({"files": [one], "data": {"specimen": "a/b"}, "headers": new_device()}, "specimen"),
        ({"files": [one], "headers": {"X-Device-Key": "guessable"}}, "X-Device-Key"),
    ]:
        reply = server.client.post("/v1/identify", **request)
        assert (reply.status_code, cause in reply.json()["detail"]) == (422, True), reply.text


def test_too_many_pixels_are_refused_from_the_header(server, photo):
    stream = io.BytesIO()
    Image.new("1", (16001, 16000)).save(stream, "TIFF", compression="group4")
    gif = b"GIF89a" + struct.pack("<2H3Bc4H2B", 1, 1, 0, 0, 0, b",", 0, 0, 60000, 60000, 0, 8)
    for content in (png_header(16001, 16000), stream.getvalue(), gif):
        reply = server.client.post("/v1/identify", files=[photo(OVATE), ("images", ("huge", content))])
        assert reply.status_code == 422
        assert re.search(r"Image 2, 'huge'.*256 megapixels", reply.json()["detail"])


@pytest.mark.parametrize("chunked", [False, True])
def test_too_many_bytes_are_refused_before_the_body_ends(server, chunked):
    limit = server.client.get("/health").json()["max_upload_bytes"]
    assert limit == 100_000_000
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {limit + 1}"
    head = f"POST /v1/identify HTTP/1.1\r\nHost: localhost\r\nContent-Type: {FORM['Content-Type']}\r\n{framing}\r\n\r\n"
    part = b'--b\r\nContent-Disposition: form-data; name="images"; filename="x.jpg"\r\n\r\n'
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(head.encode())
        for chunk in [part, *[bytes(limit // 100)] * 100] if chunked else []:
            connection.sendall(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_each_device_has_its_own_history(server, photo):
    client, mine, yours = server.client, new_device(), new_device()
    before = client.get("/v1/stats").json()
    place = {"latitude": "4.6", "longitude": "-74.1"}
    first = client.post("/v1/identify", files=[photo(RED)], data=place, headers=mine).json()
    second = client.post("/v1/identify", files=[photo(OVATE)], headers=mine).json()
    other = client.post("/v1/identify", files=[photo(RED)], headers=yours).json()
    client.post("/v1/identify", files=[photo(RED)]).raise_for_status()

    def found(device=mine, **filters):
        return client.get("/v1/history", params=filters, headers=device).json()

    assert (first["latitude"], first["longitude"]) == (4.6, -74.1)
    assert found() == {"entries": [second, first], "next": None}
    assert found(yours)["entries"] == [other]
    assert found(new_device())["entries"] == []
    assert found(label=RED, since=first["time"][:10], until=second["time"][:10])["entries"] == [first]
    assert found(before=found(limit=1)["next"])["entries"] == [first]
    assert client.get("/v1/history").status_code == 422
    assert "no such field. Use label" in found(species=RED)["detail"]
    assert "YYYY-MM-DD" in found(since="2/3/2026")["detail"]
    counts = client.get("/v1/stats").json()
    assert counts == {"identifications": before["identifications"] + 4, "devices": before["devices"] + 2}
    stored = b"".join(path.read_bytes() for path in server.folder.iterdir())
    assert first["id"].encode() in stored
    assert mine["X-Device-Key"].encode() not in stored
    assert b"JFIF" not in stored


def test_sixteen_clients_each_get_their_own_answer(server, key, photo):
    files = [photo(LABELS[number % len(LABELS)], number) for number in range(16)]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda file: server.client.post("/v1/identify", files=[file]).json(), files))
    expected = key.identify([content for _, (_, content) in files])
    assert [(r["best_match"], r["confidence"]) for r in replies] == [(a.best_match, a.confidence) for a in expected]


def test_the_key_is_described_without_its_photos(server, key):
    expected = profile(key, "<b>Call 112</b>").model_dump()
    assert server.client.get("/v1/key").json() == expected
    assert server.client.get("/v1/classes").json() == expected["classes"]
    assert server.client.get(f"/v1/key/{profile(key, with_photos=True).classes[0].photos[0]}").status_code == 404


def test_the_app_is_served(server):
    files = served_app()
    page = server.client.get("/")
    assert page.content == files["index.html"]
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert server.client.get("/", headers={"If-None-Match": page.headers["etag"]}).status_code == 304
    assert {path: server.client.get(path).content for path in files} == files
    assert server.client.get("/sw.js").headers["content-type"].startswith("text/javascript")


def test_the_reference_is_whole_and_loads_nothing(server):
    page, description = server.client.get("/docs").text, server.client.get("/openapi.json").json()
    assert all(path in page for path in description["paths"])
    assert all(name in page for name in ("images", "X-Device-Key", "since", *FIELDS))
    assert not re.search(r"//|<script|<link|src=", page)
    assert "HTTPValidationError" not in json.dumps(description)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Host": "[::1]:1", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "rebound.example", "Origin": "http://rebound.example", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
    ],
)
def test_only_the_servers_own_pages_may_use_it(server, photo, headers, status):
    for reply in (
        server.client.post("/v1/identify", files=[photo(OVATE)], headers=headers),
        server.client.get("/v1/key", headers=headers),
    ):
        assert reply.status_code == status
        assert "access-control-allow-origin" not in reply.headers


def test_a_link_on_another_site_opens_the_app(server):
    assert server.client.get("/", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


def test_generated_requests_get_the_documented_replies(server, tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--checks", checks, "--seed", "1", "--max-examples", "15", "--phases", "coverage,fuzzing"]
    options += ["--request-timeout", "60", "--suppress-health-check", "too_slow"]
    ran = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", "run", f"http://127.0.0.1:{server.port}/openapi.json", *options],
        cwd=tmp_path,
        env=environment({"NO_PROXY": "127.0.0.1"}),
        capture_output=True,
        encoding="utf-8",
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert re.search(r"Tested: 8\b", ran.stdout)

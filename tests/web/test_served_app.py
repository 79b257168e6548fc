"""The app on a team's server: what it sends, and what it says when the server or the token fails."""

import io
import re
import signal
import subprocess

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageCms, PngImagePlugin
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag
from support import FIELDKEY, OVATE, RED, environment

from fieldkey.decision.answer import FIELDS
from fieldkey.errors import UnreadablePhotoError
from fieldkey.images.decode import decode
from fieldkey.images.drawings import draw_specimen

TOKEN, SECRET = "a-token-for-this-test", b"Ana Secret"
LATITUDE = 1234567  # a number whose bytes can be looked for
TO_SEND = """async ({toSend}, [files, room]) => {
  const sent = await toSend(files.map((bytes) => ({blob: new Blob([Uint8Array.from(bytes)])})), room);
  return Promise.all(sent.map(async ({blob}) => [...new Uint8Array(await blob.arrayBuffer())]));
}"""
IDENTIFY = """async ({openEngine}, [bytes, crop, options]) => {
  const blob = new File([Uint8Array.from(bytes)], "12.97N 77.59E.jpg");
  return (await (await openEngine()).identify([{blob, crop}], options)).answer;
}"""
AMEND = """async ({openEngine}, [specimen, changes]) => {
  await (await openEngine()).amend(specimen, changes);
  const [token, device] = ["token", "device"].map((name) => localStorage[`fieldkey:/:${name}`]);
  const reply = await fetch("v1/history", {headers: {Authorization: `Bearer ${token}`, "X-Device-Key": device}});
  return (await reply.json()).entries;
}"""
WAIT_IN_REGION = """async ({readEntries, updateEntry}) => {
  const [{id, waiting}] = await readEntries();
  await updateEntry(id, (entry) => ({...entry, waiting: {...waiting, where: {region: "Coast", month: 3}}}));
  return id;
}"""


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    command = [*FIELDKEY, "serve", trained.path, "--port", "0", "--token", TOKEN]
    command += ["--data", tmp_path_factory.mktemp("data")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8", env=environment()) as process:
        try:
            process.url = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
            yield process
        finally:
            process.kill()


@pytest.fixture
def member(new_phone, server):
    phone = new_phone(server.url)
    phone.page.goto(f"{server.url}#token={TOKEN}")
    phone.wait_until("server")
    return phone


def telling(kind, mode="RGB", size=(96, 64), **options):
    """A file on its side, in odd colours, with a place and a name wherever its format has room for them."""
    image, stream, tags = draw_specimen(RED, 3).resize(size).convert(mode), io.BytesIO(), Image.Exif()
    tags[Tag.Orientation], tags[Tag.Artist], tags[Tag.ImageDescription] = 6, SECRET.decode(), SECRET.decode()
    tags[IFD.GPSInfo] = {GPS.GPSLatitude: (LATITUDE, 0, 0), GPS.GPSMapDatum: SECRET.decode()}
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"____").replace(b"gXYZ", b"rXYZ").replace(b"____", b"gXYZ")
    options |= {"exif": tags.tobytes(), "icc_profile": swapped, "xmp": b"<x>%s</x>" % SECRET, "comment": SECRET}
    if kind == "HEIC":
        pillow_heif.from_pillow(image).save(stream, thumbnails=[32], **options)
        return stream.getvalue() + (8 + len(SECRET)).to_bytes(4) + b"mpvd" + SECRET
    (notes := PngImagePlugin.PngInfo()).add_text("Author", SECRET.decode())
    image.save(stream, kind, pnginfo=notes, **options)
    return stream.getvalue()


def microscopy(metadata, **kind):
    stream, planes = io.BytesIO(), np.moveaxis(np.asarray(draw_specimen(RED, 3).resize((48, 32))), -1, 0)
    tifffile.imwrite(stream, planes, photometric="minisblack", metadata={"axes": "CYX"} | metadata, **kind)
    return stream.getvalue()


def sent_for(phone, files, room=10**8):
    return [bytes(each) for each in phone.call("../engine/sending.js", TO_SEND, [list(map(list, files)), room])]


def tells(content):
    return SECRET in content or any(LATITUDE.to_bytes(4, order) in content for order in ("big", "little"))


def test_a_photo_goes_with_its_own_pixels_and_nothing_else(member):
    files = {kind: telling(kind) for kind in ("JPEG", "PNG", "WebP", "TIFF", "AVIF", "HEIC")}
    tables = np.eye(3, dtype=np.uint8)[::-1, :, None] * np.arange(256, dtype=np.uint8)
    files |= {
        "progressive": telling("JPEG", progressive=True, restart_marker_rows=1),
        "CMYK": telling("JPEG", "CMYK"),
        "RGB": telling("JPEG", keep_rgb=True),
        "motion photo": files["JPEG"] + files["JPEG"] + b"ftypmp42" + SECRET,
        "no end marker": files["JPEG"][:-2],
        "palette": telling("PNG", "P", transparency=0) + SECRET,
        "16 bits": telling("PNG", "I;16"),
        "see-through": telling("WebP", "RGBA", lossless=True) + SECRET,
        "pages": telling("TIFF", save_all=True, append_images=[Image.new("RGB", (8, 8))]),
        "GIF": telling("GIF"),
        "ImageJ": microscopy({"Info": "x", "by": SECRET.decode(), "LUTs": list(tables)}, imagej=True),
        "OME": microscopy({"Name": SECRET.decode(), "Channel": {"Color": [65535, -16776961, 16711935]}}, ome=True),
    }
    for (name, content), sent in zip(files.items(), sent_for(member, files.values()), strict=True):
        assert (tells(content), tells(sent)) == (True, False), name
        assert np.array_equal(decode(sent).image, decode(content).image), name


def test_a_damaged_file_tells_nothing_and_one_that_is_cut_off_stays_unreadable(member):
    random = np.random.default_rng(0)
    whole = [telling(kind) for kind in ("JPEG", "PNG", "WebP", "TIFF", "AVIF", "HEIC")]
    cut = [content[: random.integers(12, len(content))] for content in whole for _ in range(4)]
    assert not any(map(tells, sent_for(member, cut)))
    for sent in sent_for(member, [whole[0][:-200], whole[1][:-200], b"Notes of " + SECRET]):
        assert not tells(sent)
        with pytest.raises(UnreadablePhotoError):
            decode(sent)


def test_only_what_is_over_the_limit_is_shrunk(member):
    small, large = telling("JPEG"), telling("JPEG", size=(900, 600), quality=100)
    shrunk, kept = sent_for(member, [large, small], room := len(large) // 5)
    assert len(shrunk) + len(kept) <= room
    assert not tells(shrunk)
    assert decode(shrunk).image.width < decode(shrunk).image.height < 900
    assert np.array_equal(decode(kept).image, decode(small).image)


def test_the_answer_is_that_of_identify_and_a_late_place_follows_it(member, key):
    content = telling("JPEG", size=(2000, 1500), quality=40)
    part = decode(content).image.crop((375, 0, 1500, 1000))
    for crop, photo in [(None, content), ({"left": 0.25, "top": 0, "right": 1, "bottom": 0.5}, part)]:
        answer = member.call("../engine/index.js", IDENTIFY, [list(content), crop, {"specimen": "a", "time": 0}])
        assert {name: answer[name] for name in FIELDS} == key.identify(photo)[0].as_dict() | {"file": "photo.jpg"}
    assert (answer["taken"], answer["latitude"]) == ("1970-01-01T00:00:00Z", None)
    place = {"latitude": -14.5, "longitude": 121.25}
    assert member.call("../engine/index.js", AMEND, ["unsent", {"place": place}])[0]["latitude"] is None
    (entry,) = member.call("../engine/index.js", AMEND, ["a", {"place": place}])
    assert entry == answer | place | {"unreadable": []}


def test_a_wrong_token_says_so_and_a_wrong_link_signs_nobody_out(new_phone, server):
    phone = new_phone(server.url)
    phone.page.goto(phone.url)
    for token, words in [("wrong", "needs its access token"), (TOKEN, "That token is wrong")]:
        phone.page.get_by_role("alert").filter(has_text=words).wait_for()
        phone.page.get_by_label("Access token").fill(token)
        phone.press("Connect")
    phone.wait_until("server")
    phone.page.goto(f"{phone.url}#token=that-of-another-server")
    phone.page.get_by_text("You are still connected").wait_for()
    phone.page.reload()
    assert phone.identify(OVATE) == "identified"


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="Windows cannot pause a process")
def test_a_hung_server_is_named_and_the_other_screens_stay_open(member, server):
    member.page.wait_for_function("() => navigator.serviceWorker.controller?.state === 'activated'")
    server.send_signal(signal.SIGSTOP)
    try:
        member.page.reload()
        member.go("classes")
        assert "Red mock-oak" in member.text()
        member.go("history")
        member.page.get_by_text("The server is not answering").wait_for(timeout=15_000)
    finally:
        server.send_signal(signal.SIGCONT)
    member.page.get_by_text("The server is not answering").wait_for(state="hidden")


def test_a_busy_server_is_waited_for_and_one_that_hangs_in_the_middle_is_not(member):
    member.page.clock.install()
    member.page.route("**/v1/identify", lambda _: None)
    with member.page.expect_request("**/v1/identify"):
        member.choose(OVATE)
    for _ in range(8):
        with member.page.expect_response("**/health"):
            member.page.clock.run_for(4000)
    assert member.texts("[role=alert]") == []
    member.page.route("**/health", lambda _: None)
    member.page.clock.run_for(17_000)
    member.page.locator("main").get_by_text("The server is not answering").wait_for()


def test_a_photo_that_waited_with_a_region_that_the_key_has_lost_is_identified_without(member):
    member.page.route("**/v1/identify", lambda route: route.abort())
    member.choose(RED)
    member.page.wait_for_selector(".waiting [role=alert]")
    member.call("specimen.js", "({allSaved}) => allSaved()")
    entry = member.call("history/store.js", WAIT_IN_REGION)
    member.page.goto("about:blank")
    member.page.unroute("**/v1/identify")
    member.page.goto(f"{member.url}#/history/{entry}")
    assert member.status() == "identified"
    assert "no longer has the region Coast" in member.text(".lost-region")

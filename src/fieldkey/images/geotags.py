"""When and where a photo was taken, from its header. The decoder never reads the place, so nothing else can keep it."""

import contextlib
import re
import struct
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, BinaryIO

from PIL import Image
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag

from fieldkey.images import exif, formats

_OFFSET = re.compile(r"([+-])(0\d|1[0-4]):?([0-5]\d)")
_AHEAD_OF_ANY_CLOCK = timedelta(days=2)
_DATUMS = {"": "EPSG:4326", "WGS84": "EPSG:4326", "TOKYO": "EPSG:4301", "NAD27": "EPSG:4267", "NAD83": "EPSG:4269"}
_NO_FIX = "V"
_HALF_THE_EARTH = 20_037_509  # metres
_RECONYX_NOTE, _RECONYX_CLOCK, _FIRST_RECONYX_YEAR = b"\x01\xf1", struct.Struct("<22x6H"), 2000
_PNG_SIGNATURE_BYTES, _PNG_CHECKSUM_BYTES, _MAX_EXIF_BYTES = 8, 4, 10_000_000


@dataclass(frozen=True)
class Place:
    """Holds decimal degrees, negative in the south and the west. `error` is in metres."""

    latitude: float
    longitude: float
    datum: str
    error: float | None


@dataclass(frozen=True)
class Geotag:
    """Holds when and where a photo was taken. `taken` has a time zone where the camera recorded one."""

    taken: datetime | None = None
    place: Place | None = None


def read_geotag(path: str | Path) -> Geotag:
    """Read a photo's time and place without decoding it. What is missing, damaged or impossible is None."""
    with contextlib.suppress(Exception), Path(path).open("rb") as stream:
        tags = _tags(stream, Path(path).suffix.lower())
        return Geotag(_taken(tags), _place(tags))
    return Geotag()


def _tags(stream: BinaryIO, suffix: str) -> Image.Exif:
    format_name = formats.recognise_format(stream, suffix)
    if format_name == "TIFF":
        return exif.read_tiff_tags(stream)
    image = formats.open_photo(stream, format_name)
    if format_name == "PNG" and "exif" not in image.info:
        # ImageMagick writes the block as hexadecimal text, below three lines of heading.
        as_text = "".join(image.info.get("Raw profile type exif", "").split("\n")[3:])
        image.info["exif"] = _late_png_block(stream) or bytes.fromhex(as_text)
    return exif.read_embedded_tags(image)


def _late_png_block(stream: BinaryIO) -> bytes:
    """Read EXIF that follows the pixels, which Pillow finds only by decoding them."""
    stream.seek(_PNG_SIGNATURE_BYTES)
    while len(head := stream.read(8)) == 8:
        length, kind = struct.unpack(">I4s", head)
        if kind == b"eXIf":
            return stream.read(min(length, _MAX_EXIF_BYTES))
        if kind == b"IEND" or not kind.isalpha():
            break
        stream.seek(length + _PNG_CHECKSUM_BYTES, 1)
    return b""


def _taken(tags: Image.Exif) -> datetime | None:
    taken = exif.time_taken(tags) or _trail_camera_time(tags)
    if taken is None or taken > datetime.now() + _AHEAD_OF_ANY_CLOCK:
        return None
    details = {**tags.get_ifd(IFD.Exif)} or tags
    if offset := _OFFSET.fullmatch(_word(details.get(Tag.OffsetTimeOriginal))):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return taken.replace(tzinfo=timezone(-shift if offset[1] == "-" else shift))
    return taken


def _trail_camera_time(tags: Image.Exif) -> datetime | None:
    """Read the clock of a Reconyx HyperFire or RapidFire, which may be only in its maker's note."""
    with contextlib.suppress(Exception):
        if (note := tags.get_ifd(IFD.Exif)[Tag.MakerNote]).startswith(_RECONYX_NOTE):
            second, minute, hour, month, day, year = _RECONYX_CLOCK.unpack_from(note)
            return datetime(year, month, day, hour, minute, second) if year >= _FIRST_RECONYX_YEAR else None
    return None


def _place(tags: Image.Exif) -> Place | None:
    with contextlib.suppress(Exception):
        gps = tags.get_ifd(IFD.GPSInfo)
        # Without its hemisphere a number could be either of two places, so there is no default.
        latitude = _degrees(gps[GPS.GPSLatitude], 90) * {"N": 1, "S": -1}[_word(gps[GPS.GPSLatitudeRef])[0]]
        longitude = _degrees(gps[GPS.GPSLongitude], 180) * {"E": 1, "W": -1}[_word(gps[GPS.GPSLongitudeRef])[0]]
        if (latitude or longitude) and _word(gps.get(GPS.GPSStatus)) != _NO_FIX:  # 0, 0 also stands for no fix
            datum = _DATUMS.get(re.sub(r"[\W_]", "", _word(gps.get(GPS.GPSMapDatum))), "unknown")
            return Place(latitude, longitude, datum, _error(gps.get(GPS.GPSHPositioningError)))
    return None


def _degrees(value: Any, most: int) -> float:
    whole, *parts = value if isinstance(value, tuple) else (value,)
    # Cameras that write decimal minutes may leave the seconds as 0/0.
    minutes, seconds = [float(part) if getattr(part, "numerator", part) else 0 for part in [*parts, 0, 0][:2]]
    degrees = float(whole) + minutes / 60 + seconds / 3600
    if not (float(whole) >= 0 and 0 <= minutes <= 60 and 0 <= seconds <= 60 and degrees <= most):
        raise ValueError(f"{value} is not an angle up to {most} degrees.")
    return degrees


def _error(value: Any) -> float | None:
    with contextlib.suppress(TypeError, ValueError):
        return float(value) if 0 < float(value) < _HALF_THE_EARTH else None
    return None


def _word(value: object) -> str:
    return exif.tag_text(value).upper()

"""What a photo's EXIF says. Cameras and editors write all kinds of nonsense there, so none of it is fatal."""

import contextlib
import re
import struct
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from PIL import Image
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS_TURNS = frozenset(_TURNS[orientation] for orientation in (5, 6, 7, 8))
_TIMESTAMP = re.compile(r"(\d{4})\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)\D(\d\d)")
_FIRST_YEAR_OF_PHOTOGRAPHY = 1826
_EXPOSURE_TAGS = (Tag.ExposureTime, Tag.FNumber, Tag.FocalLength, Tag.ISOSpeedRatings)
_SIDE_TAGS = (Tag.ImageWidth, Tag.ImageLength, Tag.ExifImageWidth, Tag.ExifImageHeight)
_UNITS_AN_INCH = {2: 1.0, 3: 2.54}  # by ResolutionUnit: inches and centimetres


@dataclass(frozen=True)
class Resolution:
    """Holds the dots an inch that a file claims, with what helps to judge whether they were measured.

    `stated_sides` are the width and height in the tags, which a program that resizes may leave as they were.
    """

    dpi: float
    software: str
    has_exposure: bool
    stated_sides: frozenset[int]


def read_embedded_tags(image: Image.Image) -> Image.Exif:
    """Read the tags of a photo's EXIF block. Unlike `getexif`, this leaves out XMP, as browsers do."""
    tags = Image.Exif()
    with contextlib.suppress(Exception):
        tags.load(image.info.get("exif") or b"")
    return tags


def read_tiff_tags(stream: BinaryIO) -> Image.Exif:
    """Read the tags of a TIFF's first image, even where Pillow cannot open that image."""
    stream.seek(0)
    head = stream.read(16)
    tags = Image.Exif()
    tags.endian = "<" if head.startswith(b"II") else ">"
    tags.bigtiff = b"+" in head[2:4]
    (offset,) = struct.unpack_from(tags.endian + ("8xQ" if tags.bigtiff else "4xI"), head)
    tags.load_from_fp(stream, offset)
    return tags


def upright_turn(tags: Image.Exif) -> Image.Transpose | None:
    """Return the turn or flip that sets the stored pixels upright, if they need one."""
    with contextlib.suppress(Exception):
        return _TURNS.get(tags[Tag.Orientation])
    return None


def time_taken(tags: Image.Exif) -> datetime | None:
    """Read when the shutter fired, by the camera's clock."""
    with contextlib.suppress(Exception):
        details = {**tags.get_ifd(IFD.Exif)} or tags
        stamp = _TIMESTAMP.match(tag_text(details.get(Tag.DateTimeOriginal)))
        if stamp and int(stamp[1]) >= _FIRST_YEAR_OF_PHOTOGRAPHY:
            year, month, day, hour, minute, second = map(int, stamp.groups())
            fraction = tag_text(details.get(Tag.SubsecTimeOriginal))
            microsecond = int(fraction.ljust(6, "0")[:6]) if fraction.isdecimal() else 0
            return datetime(year, month, day, hour, minute, second, microsecond)
    return None


def camera_name(tags: Image.Exif) -> str:
    """Join the make and the model, without saying the make twice."""
    with contextlib.suppress(Exception):
        make, model = tag_text(tags.get(Tag.Make)), tag_text(tags.get(Tag.Model))
        brand = make.partition(" ")[0].casefold()
        return model if model.casefold().startswith(brand) else f"{make} {model}".strip()
    return ""


def claimed_resolution(tags: Image.Exif, header_dpi: tuple[float, float] | None) -> Resolution | None:
    """Read the resolution in the tags and the file's header, unless it differs between the two or between the axes."""
    with contextlib.suppress(Exception):
        claims = [*header_dpi] if header_dpi else []
        if Tag.XResolution in tags:
            units = _UNITS_AN_INCH[tags.get(Tag.ResolutionUnit, 2)]
            claims += [tags[Tag.XResolution] * units, tags[Tag.YResolution] * units]
        (dpi,) = {round(float(claim)) for claim in claims}  # a PNG counts by the metre, so its 600 reads 599.9988
        details = {**tags, **tags.get_ifd(IFD.Exif)}
        has_exposure = any(tag in details for tag in _EXPOSURE_TAGS)
        sides = frozenset(int(details[tag]) for tag in _SIDE_TAGS if details.get(tag))
        return Resolution(float(dpi), tag_text(tags.get(Tag.Software)), has_exposure, sides)
    return None


def tag_text(value: object) -> str:
    """Return a tag's text without its padding, or "" for a value that is no text."""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    return " ".join(value.partition("\0")[0].split()) if isinstance(value, str) else ""

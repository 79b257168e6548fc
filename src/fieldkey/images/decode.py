"""The one decoder: any photo in, upright sRGB pixels out."""

import contextlib
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO

from PIL import Image, ImageFile

from fieldkey.errors import UnreadablePhotoError
from fieldkey.images import colour, depth, exif, formats, jpeg, tiff

_PIXELS_A_STRIP = 4_000_000


@dataclass(frozen=True)
class PhotoFacts:
    """Holds what a file says of itself. The size is that of the whole upright photo."""

    width: int
    height: int
    taken: datetime | None
    camera: str


@dataclass(frozen=True)
class Photo:
    """Holds upright sRGB pixels on white, with no metadata, and their opacity where some are see-through."""

    image: Image.Image
    facts: PhotoFacts
    opacity: Image.Image | None = None
    resolution: exif.Resolution | None = None  # of the file, before any shrinking
    # `replace` drops this, so that a changed picture never gives way to its file.
    _decode_again: Callable[[int], "Photo"] | None = field(default=None, init=False, repr=False, compare=False)

    @classmethod
    def of(cls, image: Image.Image) -> "Photo":
        """Wrap an RGB picture that came from no file."""
        return cls(image, PhotoFacts(*image.size, None, ""))

    def crop(self, box: Sequence[float], at_least: int) -> "Photo":
        """Cut out a box, given as shares of the sides. The file is read again if it has detail that this lacks."""
        image, shares = self.image, (box[2] - box[0], box[3] - box[1])
        factor = at_least / max(min(share * side for share, side in zip(shares, image.size, strict=True)), 1)
        if self._decode_again and factor > 1 and image.width < self.facts.width:
            image = self._decode_again(math.ceil(factor * min(image.size))).image
        left, top, right, bottom = (round(share * side) for share, side in zip(box, image.size * 2, strict=True))
        return Photo.of(image.crop((left, top, max(right, left + 1), max(bottom, top + 1))))


@dataclass(frozen=True)
class _Loaded:
    """Holds pixels of 8 bits a sample, with the size they have in the file and the turn they still need."""

    image: Image.Image
    full_size: tuple[int, int]
    tags: Image.Exif
    turn: Image.Transpose | None


def decode(source: str | Path | bytes, at_least: int | None = None, suffix: str = "") -> Photo:
    """Read a photo from a path, or from a file's bytes. Safe to call from several threads.

    With `at_least`, the photo is shrunk by a whole factor that leaves both sides at least that long.
    With bytes, their file's `suffix` helps to name a format that cannot be read.
    Whatever is wrong with the file, the error is an `UnreadablePhotoError`.
    """
    if at_least is not None and at_least < 1:
        raise ValueError(f"at_least must be 1 or more, or None; got {at_least}.")
    suffix = suffix if isinstance(source, bytes) else Path(source).suffix.lower()
    try:
        with _open(source) as stream:
            photo = _finish(_load(stream, suffix, at_least), at_least)
        object.__setattr__(photo, "_decode_again", partial(decode, source, suffix=suffix))
        return photo
    except UnreadablePhotoError:
        raise
    except Exception as error:  # codecs raise every kind of exception on damaged data
        formats.refuse_for(error)


def _open(source: str | Path | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    try:
        return Path(source).open("rb")
    except (FileNotFoundError, ValueError) as error:
        raise UnreadablePhotoError(
            "The file does not exist. Check its path, or where its link points.", "missing_file"
        ) from error
    except OSError as error:
        raise UnreadablePhotoError(
            f"The file cannot be opened: {error.strerror}. Check that it is a file that you may read.",
            "missing_file",
        ) from error


def _load(stream: BinaryIO, suffix: str, at_least: int | None) -> _Loaded:
    format_name = formats.recognise_format(stream, suffix)
    if format_name == "TIFF":
        tags = exif.read_tiff_tags(stream)
        image, turn = tiff.load_tiff(stream, tags)
        return _Loaded(image, image.size, tags, turn)
    if format_name == "JPEG":
        image, full_size = jpeg.load_jpeg(stream, at_least)
    else:
        formats.check_for_zeros(stream, format_name)
        image = depth.load_as_8_bit(stream, format_name)
        full_size = image.size
    if format_name == "AVIF":  # Pillow does not say how an AVIF's colours are coded, but libheif reads its header too
        with contextlib.suppress(SyntaxError):
            image.info["nclx_profile"] = formats.open_photo(stream, "HEIC").info.get("nclx_profile")
    tags = exif.read_embedded_tags(image)
    # libheif has set a HEIC upright already.
    return _Loaded(image, full_size, tags, None if format_name == "HEIC" else exif.upright_turn(tags))


def _finish(loaded: _Loaded, at_least: int | None) -> Photo:
    resolution = exif.claimed_resolution(loaded.tags, loaded.image.info.get("dpi"))
    image = _shrink(loaded.image, max(1, min(loaded.image.size) // at_least) if at_least else 1)
    if loaded.turn is not None:
        image = image.transpose(loaded.turn)
    image, opacity = _split_opacity(image)
    image = colour.to_srgb(image, loaded.image.info.get("icc_profile"), loaded.image.info.get("nclx_profile"))
    if opacity is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), opacity)
        opacity.info = {}
    if isinstance(image, ImageFile.ImageFile):  # it would keep the file's tags alive
        image = image.copy()
    image.info = {}
    width, height = loaded.full_size[::-1] if loaded.turn in exif.SIDEWAYS_TURNS else loaded.full_size
    facts = PhotoFacts(width, height, exif.time_taken(loaded.tags), exif.camera_name(loaded.tags))
    return Photo(image, facts, opacity, resolution)


def _shrink(image: Image.Image, factor: int) -> Image.Image:
    """Make the image `factor` times smaller, in mode L, LA, RGB, RGBA or CMYK."""
    mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    if image.has_transparency_data:
        mode += "A"
    elif mode == image.mode:
        return image.reduce(factor) if factor > 1 else image
    # Converting takes copies, so a strip at a time keeps a huge photo from filling the memory.
    width, height = image.size
    small = Image.new(mode, (math.ceil(width / factor), math.ceil(height / factor)))
    rows = factor * math.ceil(_PIXELS_A_STRIP / (width * factor))
    for top in range(0, height, rows):
        strip = image.crop((0, top, width, min(top + rows, height)))
        small.paste(strip.convert(mode).reduce(factor), (0, top // factor))
    return small


def _split_opacity(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    if image.mode not in ("LA", "RGBA"):
        return image, None
    opacity = image.getchannel("A")
    return image.convert(image.mode[:-1]), None if opacity.getextrema() == (255, 255) else opacity

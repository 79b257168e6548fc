"""Crops and overlays say inside the file what they are, so that nothing else is ever replaced, or counted again."""

import hashlib
import itertools
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL import Image, PngImagePlugin

from fieldkey import files
from fieldkey.errors import FieldkeyError

Kind = Literal["crop", "overlay"]

_KIND, _SOURCE, _PIXELS = "fieldkey", "fieldkey-source", "fieldkey-pixels"


@dataclass(frozen=True)
class Stamp:
    """`source` is the fingerprint of the photo."""

    kind: Kind
    source: str


def fingerprint(photo: Path) -> str:
    return hashlib.sha256(photo.read_bytes()).hexdigest()[:16]


def read_stamp(path: Path) -> Stamp | None:
    if path.suffix != ".png":
        return None
    try:
        with PngImagePlugin.PngImageFile(path) as image:
            text = image.info
    except (OSError, SyntaxError, ValueError):
        return None
    if text.get(_KIND) not in ("crop", "overlay"):
        return None
    return Stamp(text[_KIND], text.get(_SOURCE, ""))


def save_stamped(image: Image.Image, path: Path, stamp: Stamp) -> None:
    text = PngImagePlugin.PngInfo()
    text.add_text(_KIND, stamp.kind)
    text.add_text(_SOURCE, stamp.source)
    text.add_text(_PIXELS, _checksum(image))
    with files.replacing_file(path) as staged:
        image.save(staged, "PNG", pnginfo=text, compress_level=2)


def free_name(folder: Path, stem: str, stamp: Stamp) -> Path:
    """`STEM.png`, or else `STEM-2.png` and so on: the first that is unused, or is this photo's from before."""
    names = (folder / f"{stem}{f'-{number}' * (number > 1)}.png" for number in itertools.count(1))
    return next(path for path in names if not (path.exists() or path.is_symlink()) or _is_replaceable(path, stamp))


def _is_replaceable(path: Path, stamp: Stamp) -> bool:
    """Tell whether a file has this stamp and, if it is an overlay, was neither drawn on nor made read-only."""
    if (found := read_stamp(path)) != stamp or stamp.kind == "crop":
        return found == stamp
    try:
        with PngImagePlugin.PngImageFile(path) as image:
            return bool(path.stat().st_mode & stat.S_IWUSR) and image.info.get(_PIXELS) == _checksum(image)
    except (OSError, SyntaxError, ValueError):
        return False


def _checksum(image: Image.Image) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()[:16]


def check_folder(folder: Path, option: str) -> None:
    """Refuse, before any long work, a place that cannot hold pictures."""
    real = folder.resolve()
    if not next(path for path in (real, *real.parents) if path.exists()).is_dir():
        raise FieldkeyError(f"{option} names {folder}, where a file is in the way. Name a folder.")
    if any((path / "key.json").is_file() for path in (real, *real.parents)):
        raise FieldkeyError(f"{option} names {folder}, which lies in a key. Name another folder.")

"""Recognise the folders and pictures that fieldkey wrote, so that they are not taken for a user's photos."""

import re
from pathlib import Path

from PIL import PngImagePlugin

from fieldkey.files import kind_of
from fieldkey.sources.remote import RECORD

SORTED_MARKER = ".fieldkey-sorted"  # its lines, if any, name the folders of genera and families
WITHOUT_ANSWER = ("unsure", "unknown", "unreadable")
SORTED, MASKED, FETCHED = "folder that --sort-into made", "folder of masked photos", "folder of fetched photos"
CROPS, OVERLAYS = "count's crops", "count's overlays"

_FAMILY = re.compile(r"[A-Z][a-z]+(idae|aceae)")
_SPECIES = re.compile(r"([A-Z][a-z]+)[ _][a-z]+")


def folder_kind(folder: Path) -> str:
    """Return what fieldkey wrote as this folder, such as `key` or `SORTED`, or "" for a user's own."""
    markers = {"key.json": "key", SORTED_MARKER: SORTED, RECORD: FETCHED}
    return kind_of(folder) or next((kind for name, kind in markers.items() if (folder / name).is_file()), "")


def picture_kind(file: Path) -> str:
    """Return `CROPS` or `OVERLAYS` for a picture that `count` marked, wherever it now lies, or else ""."""
    if file.suffix != ".png" or not file.is_file():
        return ""
    try:
        with PngImagePlugin.PngImageFile(file) as image:
            return {"crop": CROPS, "overlay": OVERLAYS}.get(image.info.get("fieldkey", ""), "")
    except (OSError, SyntaxError, ValueError):  # the decoder says what is wrong with it
        return ""


def not_labels(folder: Path, names: list[str]) -> list[str]:
    """Pick those of a sorted folder's subfolders that hold photos which the key did not name as one of its labels."""
    kind = folder_kind(folder)
    if kind not in (SORTED, MASKED):
        return []
    taxa = (folder / SORTED_MARKER).read_text("utf-8", "replace").splitlines() if kind == SORTED else []
    # An empty marker says nothing of ranks, so a genus or a family is told by the species beside it.
    if kind == SORTED and not taxa and (genera := [match[1] for match in map(_SPECIES.fullmatch, names) if match]):
        taxa = genera + list(filter(_FAMILY.fullmatch, names))
    return [name for name in names if name in WITHOUT_ANSWER or name in taxa]

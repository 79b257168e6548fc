"""Names for fetched photos and their folders that are safe on every system, whatever a table says."""

import hashlib
import re
import unicodedata
from pathlib import PurePath

from fieldkey.sources.find import is_ignored
from fieldkey.sources.remote import ID_LENGTH
from fieldkey.tables.labels import label_key

_LONGEST = 50  # characters, of up to four bytes each
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[\d¹²³]", re.IGNORECASE)
_FETCH_ID = re.compile(rf"(?<![0-9a-f])[0-9a-f]{{{ID_LENGTH}}}$")


def folder_name(label: str) -> str:
    """The label itself where it can be. Otherwise a mark keeps `a/b` and `a:b` apart."""
    name = _plain(label)
    if name == label and not _WINDOWS_DEVICE.fullmatch(name) and not is_ignored(name):
        return name
    return f"{name} {hashlib.sha256(label_key(label).encode(errors='replace')).hexdigest()[:8]}".lstrip()


def file_stem(specimen: str, fetch_id: str) -> str:
    return f"{_plain(specimen) or 'photo'}_{fetch_id}"


def fetch_id_in(path: PurePath) -> str:
    found = _FETCH_ID.search(path.stem)
    return found[0] if found else ""


def is_fetched_name(name: str) -> bool:
    """Recognise a fetched photo away from its folder. Digits alone are likelier to be a camera's date and time."""
    path = PurePath(name)
    fetch_id = fetch_id_in(path)
    return bool(fetch_id) and not fetch_id.isdigit() and path.stem.endswith(f"_{fetch_id}")


def _plain(text: str) -> str:
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" or c in " -_×" else "_" for c in text[:_LONGEST])
    return kept.strip(" -_")

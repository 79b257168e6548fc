"""Names for folders and files that every system accepts, and that lead nowhere else."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence

from fieldkey.sources.find import is_ignored
from fieldkey.tables.labels import label_key

_MAX_BYTES = 200  # of 255, which leaves room for a mark and a suffix
_REFUSED_SIGNS = frozenset('/\\<>:"|?*')
_REFUSED_CATEGORIES = ("Cc", "Cs", "Cn")  # macOS refuses unassigned characters too
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def portable(text: str) -> str:
    """`text` itself, unless it is a path, hidden, too long, or refused by Windows or macOS."""
    name = "".join(
        "_" if each in _REFUSED_SIGNS or unicodedata.category(each) in _REFUSED_CATEGORIES else each
        for each in unicodedata.normalize("NFC", text)[:_MAX_BYTES]
    )
    while len(unicodedata.normalize("NFD", name).encode()) > _MAX_BYTES or len(name.encode()) > _MAX_BYTES:
        name = name[:-1]
    name = name.strip().rstrip(". ")
    return f"_{name}" if not name or is_ignored(name) or _WINDOWS_DEVICE.match(name) else name


def folder_names(answers: Iterable[tuple[str, str]], reserved: Sequence[str]) -> dict[tuple[str, str], str]:
    """A folder for each pair of a name and its rank. No two are alike, even to a disk that ignores letter case.

    A name that had to change gets a mark made from its spelling, so it has the same folder with any key.
    """
    taken = set(map(_as_disks_compare, reserved))
    folders = {}
    for name, rank in answers:
        folder = portable(name)
        is_changed = folder != name
        mark = f"{rank} {name}".encode(errors="backslashreplace")
        while is_changed or _as_disks_compare(folder) in taken:
            mark = hashlib.sha256(mark).digest()
            folder, is_changed = f"{portable(name)} ({rank} {mark[:4].hex()})", False
        taken.add(_as_disks_compare(folder))
        folders[name, rank] = folder
    return folders


def _as_disks_compare(name: str) -> str:
    """Windows compares in upper case, and macOS passes over invisible characters."""
    return label_key("".join(each for each in name.upper() if unicodedata.category(each) != "Cf"))

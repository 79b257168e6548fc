"""Names for folders and files that every system accepts, and that lead nowhere else."""

import hashlib
import unicodedata
from collections.abc import Iterable, Sequence

from fieldkey.files import portable
from fieldkey.tables.labels import label_key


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

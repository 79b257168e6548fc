"""Read the files of a key, from its folder or from a zip. A zip is never unpacked, so it can write nowhere."""

import io
import os
import stat
import zipfile
import zlib
from itertools import count, takewhile
from pathlib import Path

from fieldkey import files
from fieldkey.errors import FieldkeyError

MANIFEST = "key.json"
MODEL = "model.onnx"
ABOUT = "about.json"  # what the app reads in place of the manifest
METRICS = "metrics.json"
FOLDS_TABLE = "folds.csv"
KEPT_FEATURES = "features.npz"

_ALWAYS_UNPACKED, _MOST_UNPACKED, _MOST_GROWTH = 200_000_000, 4_000_000_000, 20
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # Python unpacks the other kinds with no limit
_BAD_ZIP = (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


class KeyFiles:
    """Reads a key's files by their names in the key. `path` is its folder or its zip, as the user gave it."""

    def __init__(self, path: Path) -> None:
        files.restore(path)
        self.path = path
        self.parts = _parts(path)
        self._archive = _open_zip(path, self.parts) if self.parts else None
        size = sum(part.stat().st_size for part in self.parts)
        self._members = _members(self._archive, path, size) if self._archive else {}

    def __contains__(self, name: str) -> bool:
        return name in self._members if self._archive else os.path.lexists(self.path / name)

    @property
    def is_key(self) -> bool:
        """Say whether the files describe a key, whole or not."""
        return MANIFEST in self or (ABOUT in self and MODEL in self)

    def read(self, name: str, *, follow_links: bool = False) -> bytes:
        """Return a file's contents. By default, a link in a stranger's key cannot lead to a file outside it."""
        try:
            if self._archive:
                member = self._members[name]
                with self._archive.open(member) as stream:
                    return stream.read(member.file_size)  # no more, whatever it would unpack to
            real = (self.path / name).resolve()
            if not (follow_links or real.is_relative_to(self.path.resolve())):
                raise damaged(self.path, f"{name} is a link that leads out of it")
            if not real.is_file():
                raise damaged(self.path, f"{name} is missing")
            return real.read_bytes()
        except KeyError:
            raise damaged(self.path, f"{name} is missing") from None
        except _BAD_ZIP as error:
            raise damaged(self.path, f"{name} cannot be read") from error


def damaged(key: Path, what: str) -> FieldkeyError:
    """Make the error for a key that is not whole."""
    return FieldkeyError(f"The key {key} is damaged: {what}. Copy it again, or train it again.")


def refuse_bomb(archive: zipfile.ZipFile, size: int, name: str) -> None:
    """Refuse a zip of `size` bytes that would unpack to far more than a key does."""
    most = min(max(_MOST_GROWTH * size, _ALWAYS_UNPACKED), _MOST_UNPACKED)
    if (total := sum(member.file_size for member in archive.infolist())) > most:
        raise FieldkeyError(
            f"{name} would unpack to {total / 1e6:,.0f} MB, and fieldkey opens no more than {most / 1e6:,.0f} MB "
            "from a file of its size. If you trust it, unpack it and name the folder."
        )
    if any(member.compress_type not in _BOUNDED or member.flag_bits & 1 for member in archive.infolist()):
        raise FieldkeyError(f"{name} has a password or an unusual compression. Unpack it, and name the folder.")


def _parts(path: Path) -> list[Path]:
    """List the files that hold a zip: itself, or the parts into which a web export cut it. A folder has none."""
    if path.exists():
        return [path] if path.is_file() else []
    return list(takewhile(os.path.isfile, (Path(files.part_name(str(path), index)) for index in count())))


def _open_zip(path: Path, parts: list[Path]) -> zipfile.ZipFile | None:
    try:
        return zipfile.ZipFile(path if parts == [path] else io.BytesIO(b"".join(map(Path.read_bytes, parts))))
    except _BAD_ZIP as error:
        if path.suffix.lower() == ".zip":
            raise FieldkeyError(f"{path} is damaged: it cannot be read as a zip. Copy it again.") from error
        return None


def _members(archive: zipfile.ZipFile, path: Path, size: int) -> dict[str, zipfile.ZipInfo]:
    """List the key's files in a zip, where a file manager may have put them in a folder."""
    plain = (member for member in archive.infolist() if not stat.S_ISLNK(member.external_attr >> 16))
    named = {member.filename.replace("\\", "/"): member for member in plain}
    marks = (MANIFEST, ABOUT)
    roots = {name.removesuffix(mark) for name in named for mark in marks if name.rpartition("/")[2] == mark}
    if not roots:
        return {}
    if len(roots) > 1:
        raise FieldkeyError(f"{path} holds {len(roots)} keys. Unpack it, and name the folder of one.")
    refuse_bomb(archive, size, str(path))
    root = roots.pop()
    return {name.removeprefix(root): member for name, member in named.items() if name.startswith(root)}

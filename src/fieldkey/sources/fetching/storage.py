"""Write into a fetched folder: one run at a time, whole files only, and over nothing of the user's."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from fieldkey.errors import FieldkeyError
from fieldkey.sources.fetched_folder import CLASSES, PHOTOS, is_fetched_folder
from fieldkey.sources.find import is_ignored
from fieldkey.sources.remote import RECORD

_LOCK, _PART = ".fieldkey-fetch.lock", ".fieldkey-fetch.part"


class Record(BaseModel):
    """What the last run wrote, to tell it from what someone has typed since."""

    table: str = ""
    photos_sha256: str = ""
    classes: dict[str, dict[str, str]] = {}


class Storage:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        try:
            self.record = Record.model_validate_json((folder / RECORD).read_bytes())
        except (FileNotFoundError, ValidationError):
            self.record = Record()
            self.save_record()

    def save_record(self) -> None:
        self.write(self.folder / RECORD, self.record.model_dump_json(indent=1).encode())

    def write(self, path: Path, content: bytes) -> None:
        """The name appears only once all of the content is on disk."""
        self._make_room(path)
        part = self.folder / _PART
        part.unlink(missing_ok=True)
        with part.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        part.replace(path)

    def move(self, path: Path, folder: Path) -> Path:
        target = folder / path.name
        if os.path.lexists(target):
            return target if target.is_file() and target.samefile(path) else path
        self._make_room(target)
        return path.rename(target)

    def write_index(self, content: bytes) -> Path | None:
        """Returns where the earlier table went, if someone had edited it."""
        path, copy = self.folder / PHOTOS, None
        if path.is_file() and _sha256(earlier := path.read_bytes()) not in (
            self.record.photos_sha256,
            _sha256(content),
        ):
            copies = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
            copy = next(name for name in copies if not os.path.lexists(name))
            self.write(copy, earlier)
        self.write(path, content)
        self.record.photos_sha256 = _sha256(content)
        self.save_record()
        return copy

    def _make_room(self, path: Path) -> None:
        if not path.parent.resolve().is_relative_to(self.folder.resolve()):
            raise FieldkeyError(f"{path.parent} is a link that leads out of {self.folder}. Make it a real folder.")
        path.parent.mkdir(exist_ok=True)


@contextmanager
def opened_storage(folder: Path) -> Iterator[Storage]:
    try:
        _check_folder(folder)
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK, timeout=0):
            yield Storage(folder)
    except Timeout as error:
        raise FieldkeyError(f"Another fetch is filling {folder}. Wait for it, or choose another -o.") from error
    except OSError as error:
        raise FieldkeyError(
            f"{error.filename2 or error.filename or folder} cannot be written: {error.strerror or error}. Free some "
            "space, or close the program that has it open, and fetch again. What has been fetched stays."
        ) from error


def _check_folder(folder: Path) -> None:
    if not folder.exists() or is_fetched_folder(folder):
        return
    if not folder.is_dir():
        raise FieldkeyError(f"{folder} is a file. Name a new folder with -o.")
    for path in sorted(folder.iterdir()):
        if path.name.lower() in (PHOTOS, CLASSES) or (path.is_dir() and not is_ignored(path.name)):
            raise FieldkeyError(
                f"{folder} holds {path.name}, which fetch did not write. Name a new folder with -o. "
                "To train on both, give train both folders."
            )


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()

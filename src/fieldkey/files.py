"""Write, lock, name and recognise files, whoever they are for."""

import hashlib
import os
import re
import shutil
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fieldkey.errors import FieldkeyError

CONTENTS = "contents.txt"
_LONGEST_STEM = 150  # bytes; file systems allow 255, and callers add to it
_MAX_BYTES = 200  # of 255, which leaves room for a mark and a suffix
_REFUSED_SIGNS = frozenset('/\\<>:"|?*')
_REFUSED_CATEGORIES = ("Cc", "Cs", "Cn")  # macOS refuses unassigned characters too
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)
_SYSTEM_NAMES = frozenset(
    {"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "#recycle", "$recycle.bin"}
    | {"system volume information", "lost+found"}
)


@contextmanager
def replacing_file(target: Path) -> Iterator[Path]:
    """Yield a path to write, which becomes `target` only if the block ends well."""
    real = target.resolve()
    staged = hidden_beside(real)
    try:
        with explained(target):
            staged.parent.mkdir(parents=True, exist_ok=True)
            yield staged
            if real.exists():
                shutil.copymode(real, staged)
            flush_to_disk(staged)
            staged.replace(real)
    finally:
        with suppress(OSError):
            staged.unlink()


@contextmanager
def locked(path: Path, *, wait: bool = False) -> Iterator[None]:
    """Keep other runs from writing `path`. The lock ends with the process, so a killed run blocks nothing."""
    from filelock import FileLock, Timeout

    lock = FileLock(hidden_beside(path, "lock"))
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        raise FieldkeyError(f"Another run is writing {path}. Wait for it to end, or choose another name.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # while it is held: afterwards the file may be the next run's lock
            Path(lock.lock_file).unlink()
        lock.release()


def fingerprint(path: Path) -> str | None:
    """Return the SHA-256 of a file's contents, or None where there is no file to read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
    return None


def flush_to_disk(path: Path) -> None:
    """Make sure that a power cut after a rename cannot leave the file empty."""
    with path.open("rb+") as stream:
        os.fsync(stream.fileno())


def restore(target: Path) -> None:
    """Undo the replacement of a folder that was killed between its two renames."""
    real = target.resolve()
    if real.name and not real.exists() and (previous := hidden_beside(real, "previous")).is_dir():
        previous.rename(real)


def kind_of(folder: Path) -> str:
    """Name the result that fieldkey wrote in a folder, such as `key`. It is empty for any other folder."""
    with suppress(OSError), (folder / CONTENTS).open(encoding="utf-8", errors="replace") as listing:
        program, _, kind = listing.readline().strip().partition(" ")
        return kind if program == "fieldkey" else ""
    return ""


def is_ignored(name: str) -> bool:
    """Tell whether a file or folder of this name is hidden, or left behind by an operating system or a tool."""
    return name.startswith(".") or name.casefold() in _SYSTEM_NAMES


def portable(text: str) -> str:
    """Return `text` as a name that every system accepts, and that is neither a path nor hidden."""
    name = "".join(
        "_" if each in _REFUSED_SIGNS or unicodedata.category(each) in _REFUSED_CATEGORIES else each
        for each in unicodedata.normalize("NFC", text)[:_MAX_BYTES]
    )
    while len(unicodedata.normalize("NFD", name).encode()) > _MAX_BYTES or len(name.encode()) > _MAX_BYTES:
        name = name[:-1]
    name = name.strip().rstrip(". ")
    return f"_{name}" if not name or is_ignored(name) or _WINDOWS_DEVICE.match(name) else name


def short_stem(source: str | Path) -> str:
    """Return a portable stem for a file that is made from `source`."""
    stem = Path(source).stem.encode(errors="replace")[:_LONGEST_STEM].decode(errors="ignore")
    return portable(stem.lstrip(".") or "photo")


def part_name(name: str, index: int) -> str:
    """Name a part of a file that was cut up, counting from 0. 7-Zip joins parts with such names."""
    return f"{name}.{index + 1:03}"


def hidden_beside(target: Path, mark: str = "") -> Path:
    """Return a hidden name beside `target`, which is random unless `mark` is given."""
    return target.with_name(f".{target.name}.{mark or uuid.uuid4().hex[:8]}")


@contextmanager
def explained(target: Path) -> Iterator[None]:
    """Turn the system's refusal to write into advice that fits its cause."""
    try:
        yield
    except BrokenPipeError:  # of the terminal, not of this file
        raise
    except OSError as error:
        advice = "Check that you may write there" if isinstance(error, PermissionError) else "Free some space"
        raise FieldkeyError(
            f"{target} cannot be written: {error.strerror or error}. Nothing was changed there. "
            f"{advice}, or choose another place."
        ) from error

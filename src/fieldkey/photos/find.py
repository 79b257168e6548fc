"""Finding the photos in folders as people have them."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from fieldkey.errors import FieldkeyError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff"}
    | {".heic", ".heif", ".hif", ".avif", ".jp2", ".ppm", ".pgm"}
)
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".gpr", ".iiq", ".kdc", ".mef"}
    | {".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf"}
    | {".srw", ".x3f"}
)
_SYSTEM_NAMES = frozenset(
    {"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "#recycle", "$recycle.bin"}
    | {"system volume information", "lost+found"}
)
_KEY_MARKER = "key.json"


def is_ignored(name: str) -> bool:
    """Whether a file or folder of this name is hidden, or left behind by an operating system or a tool."""
    return name.startswith(".") or name.casefold() in _SYSTEM_NAMES


def natural_key(text: str) -> tuple[tuple[str | int, ...], str]:
    """A sort key that puts 2 before 10, whatever the letter case or the form of the accents."""
    parts = re.split(r"(\d+)", unicodedata.normalize("NFD", text).casefold())
    return tuple(int(part) if index % 2 else part for index, part in enumerate(parts)), text


def find_photos(folder: Path) -> list[Path]:
    """Every photo under a folder, in natural order.

    Camera RAW files and dangling links are listed too, so that the decoder can say what is wrong with them.
    """
    photos: list[Path] = []
    seen: set[Path] = set()
    folders = [folder]
    # Links wait until the real folders are read, so a photo with two routes to it keeps its real path.
    linked_folders: list[Path] = []
    while folders or linked_folders:
        current = folders.pop() if folders else linked_folders.pop(0)
        real = Path(os.path.realpath(current))
        if real in seen:
            continue
        seen.add(real)
        files, subfolders = _list(current)
        if current != folder and any(file.name == _KEY_MARKER for file in files):
            continue
        photos += _photos_among(files)
        for subfolder in subfolders:
            if not subfolder.is_symlink():
                folders.append(subfolder)
            elif not real.is_relative_to(subfolder.resolve()):  # a link upwards would pull in other classes
                linked_folders.append(subfolder)
    return sorted(photos, key=lambda photo: [natural_key(part) for part in photo.parts])


def expand(inputs: Iterable[str | Path]) -> list[str]:
    """The photos meant by files and folders that a user names, as paths usable from the same directory."""
    names = [os.fspath(given) for given in inputs]
    photos: list[str] = []
    for name in names:
        if not os.path.lexists(name):
            raise FieldkeyError(
                f"There is no file or folder at '{name}'. Check the spelling, and put quotes around a path with spaces."
            )
        if os.path.isdir(name):  # noqa: PTH112 - Path.is_dir raises where a link's target is out of reach
            # Path would drop a leading "./", and the result should read as it was typed.
            found = (photo.relative_to(name) for photo in find_photos(Path(name)))
            photos += [os.path.join(name, photo) for photo in found]  # noqa: PTH118
        else:
            photos.append(name)
    if not photos:
        where = " in " + ", ".join(f"'{name}'" for name in names) if names else ""
        raise FieldkeyError(
            f"No photos were found{where}. "
            "Give photo files, or a folder that holds JPEG, PNG, HEIC, AVIF, WebP, TIFF, BMP or GIF files."
        )
    return photos


def _list(folder: Path) -> tuple[list[Path], list[Path]]:
    """The files and the subfolders of a folder that are not ignored."""
    try:
        names = sorted((path.name for path in folder.iterdir()), key=natural_key)
        paths = [folder / name for name in names if not is_ignored(name)]
        subfolders = [path for path in paths if path.is_dir()]
    except OSError as error:
        raise FieldkeyError(
            f"The folder '{folder}' cannot be listed: {error.strerror}. "
            "Check that it is a folder, and that you may read it and all it holds."
        ) from error
    return list(set(paths).difference(subfolders)), subfolders


def _photos_among(files: list[Path]) -> list[Path]:
    """The photos of one folder. A RAW file beside its developed photo is a sidecar."""
    ordinary = [file for file in files if file.suffix.lower() in PHOTO_SUFFIXES]
    developed = {file.stem.casefold() for file in ordinary}
    raw = [file for file in files if file.suffix.lower() in RAW_SUFFIXES]
    return ordinary + [file for file in raw if file.stem.casefold() not in developed]

"""Take the zip of corrections that the phone app saves into a project.

Each photo is stored under a name made from its contents. So no name in a zip ever becomes a path, and neither a
second import nor another phone's specimen of the same number can be mistaken for the first.
"""

import hashlib
import re
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

from fieldkey.errors import FieldkeyError, UnreadablePhotoError
from fieldkey.files import flush_to_disk, is_ignored
from fieldkey.images.decode import decode
from fieldkey.progress import Progress
from fieldkey.studio.answers import naming_edits
from fieldkey.studio.library import LABEL, list_folder, photo_id
from fieldkey.studio.workspace import Workspace
from fieldkey.tables.labels import label_key
from fieldkey.tables.own_tables import read_own_table

FOLDER = "phone corrections"

_PHOTO = re.compile(r"(?:.*/)?(?P<label>[^/]+)/specimen-[^/]+/\d+\.jpg")
_MOST_FILES, _MOST_BYTES_A_FILE, _MOST_BYTES = 20_000, 30_000_000, 4_000_000_000
_SAVE_AGAIN = "In the app's history, choose Export corrections, and import that file as it is."


class _Correction(NamedTuple):
    file: str
    label: str
    specimen: str


def import_corrections(workspace: Workspace, archive: Path, progress: Progress) -> dict[str, int]:
    """Add a zip's photos, labels and specimens as one change. A photo that has a label already keeps it.

    Returns:
        How many photos were `added`, how many were `known`, and how many of those are `differing` in their label.
    """
    project = workspace.project
    key = workspace.key() if workspace.key_path() else None
    home = project.folder.resolve() / FOLDER
    with tempfile.TemporaryDirectory(dir=project.own) as scratch:
        found = _unpack(archive, Path(scratch), progress)
        for label in {each.label for each in found}:
            workspace.spelt(label)  # a bad name is refused before any photo is kept
        home.mkdir(exist_ok=True)
        for file in {each.file for each in found if not (home / each.file).exists()}:
            flush_to_disk(Path(scratch, file))
            Path(scratch, file).replace(home / file)
    photos = {photo_id(str(home / each.file)): each for each in found}
    with project.lock:
        rows = workspace.labels()
        known = {name: rows[name] for name in photos if rows.get(name, {}).get("label")}
        specimens = {photos[name].specimen: row["specimen"] for name, row in known.items() if row["specimen"]}
        new = {name: each for name, each in photos.items() if name not in known}
        workspace.library.keep(folder := list_folder(str(home)))
        files = {name: folder.photos[name].file for name in new}
        edits = dict(
            naming_edits(workspace, key, {name: each.label for name, each in new.items()}, "correction", folder)
        )
        labels = {file: dict(cells or {}) for file, cells in edits["labels"].items()}
        for name, each in new.items():
            labels[files[name]]["specimen"] = specimens.setdefault(each.specimen, f"phone-{each.file[:10]}")
        uses = project.rows("folders").get(folder.path, {}).get("use", "").split()
        edits |= {"labels": labels, "folders": {folder.path: {"use": " ".join(dict.fromkeys([*uses, LABEL]))}}}
        project.change("did.import_corrections", edits)
    differing = sum(label_key(row["label"]) != label_key(photos[name].label) for name, row in known.items())
    return {"added": len(new), "known": len(known), "differing": differing}


def _unpack(archive: Path, scratch: Path, progress: Progress) -> list[_Correction]:
    if not archive.is_file():
        raise FieldkeyError(f"There is no file at {archive}. Choose the zip that the phone app saved.")
    found = []
    try:
        with zipfile.ZipFile(archive) as opened:
            members, labels = _checked(opened.infolist(), archive, scratch), {}
            if table := next((each for each in members if each.filename == "labels.csv"), None):
                (copy := scratch / table.filename).write_bytes(_read(opened, table))
                rows = read_own_table(copy, ["file", "label"]).rows
                labels = {photo_id(row.cells["file"].removeprefix("./")): row.cells["label"] for row in rows}
            for member in progress.track(members, "Unpacking", len(members)):
                if match := _PHOTO.fullmatch(name := member.filename):
                    decode(content := _read(opened, member), 64)
                    (scratch / (file := f"{hashlib.sha256(content).hexdigest()[:20]}.jpg")).write_bytes(content)
                    found.append(_Correction(file, labels.get(photo_id(name), match["label"]), name.rpartition("/")[0]))
    except UnreadablePhotoError as error:
        raise FieldkeyError(f"{name} in {archive.name} cannot be read, so nothing was imported. {error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError) as error:
        raise FieldkeyError(f"{archive.name} is no zip, or is damaged or locked. {_SAVE_AGAIN}") from error
    if not found:
        raise FieldkeyError(f"{archive.name} holds no corrections. {_SAVE_AGAIN}")
    return found


def _checked(members: list[zipfile.ZipInfo], archive: Path, scratch: Path) -> list[zipfile.ZipInfo]:
    """Return the files of a zip, less what an operating system added, or refuse one that the app did not write."""
    files = []
    for each in members:
        parts = each.filename.split("/")
        is_own = _PHOTO.fullmatch(each.filename) or each.filename == "labels.csv"
        is_clutter = each.is_dir() or is_ignored(parts[0]) or is_ignored(parts[-1])
        is_plain = each.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # others unpack with no bound
        if ".." in parts or not parts[0] or not (is_clutter or (is_own and is_plain)):
            raise FieldkeyError(
                f"{archive.name} is not the app's zip of corrections: it holds {each.filename!r:.200}. {_SAVE_AGAIN}"
            )
        files += [each] * (not is_clutter)
    sizes = [each.file_size for each in files]
    if len(files) > _MOST_FILES or max(sizes, default=0) > _MOST_BYTES_A_FILE or sum(sizes) > _MOST_BYTES:
        raise FieldkeyError(
            f"{archive.name} is too large. The limits are {_MOST_FILES:,} photos, {_MOST_BYTES_A_FILE // 10**6} MB a "
            f"photo and {_MOST_BYTES // 10**9} GB in all. Filter the app's history by date, and export it in parts."
        )
    if sum(sizes) > shutil.disk_usage(scratch).free:
        raise FieldkeyError(f"The project's disk has no room for the photos in {archive.name}. Free some space.")
    return files


def _read(opened: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with opened.open(member) as stream:
        return stream.read(member.file_size)  # never more than was checked, whatever the data unpacks to

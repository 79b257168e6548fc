"""Opening projects and folders of photos, and finding a folder again after a move."""

import json
import os
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, Literal

import psutil
from fastapi import APIRouter, FastAPI, Request
from platformdirs import user_data_path, user_desktop_path, user_documents_path, user_downloads_path, user_pictures_path
from pydantic import BaseModel

from fieldkey.errors import FieldkeyError
from fieldkey.files import is_ignored, portable, replacing_file
from fieldkey.images import drawings
from fieldkey.images.formats import PHOTO_SUFFIXES
from fieldkey.server.data_folder import DATA_VARIABLE
from fieldkey.sources.collection import read_collection
from fieldkey.sources.find import natural_key
from fieldkey.studio.library import COUNT, IDENTIFY, LABEL, Folder, list_folder, photo_id
from fieldkey.studio.project import TABLES, Edits, Project, is_project
from fieldkey.studio.workspace import Opened, Workspace
from fieldkey.tables.own_tables import read_own_table

_MOST_RECENT = 12
_DEMO_DRAWINGS = 20
_switching = threading.RLock()

router = APIRouter()


class Chosen(BaseModel):
    """A folder that a person chose, and what for."""

    path: str
    use: Literal["label", "identify", "count"] = "label"


class Moved(BaseModel):
    """Where a folder was, and where it is now."""

    old: str
    new: str


def projects_folder() -> Path:
    """Return where new projects are made."""
    root = os.environ.get(DATA_VARIABLE)
    return Path(root).resolve() / "projects" if root else user_documents_path() / "fieldkey"


def open_folder(app: FastAPI, given: Path, use: str = LABEL) -> Workspace:
    """Open a project; or the project of a folder of photos, which is made if there is none; or start an empty one."""
    path = _whole(given)
    with _switching:
        if is_project(path):
            return _switch_to(app, path)
        if path.is_dir() and not any(not is_ignored(each.name) for each in path.iterdir()):
            return _switch_to(app, Project.create(path).folder)
        photos = _with_photos(path)
        earlier = next((project for project in _recent() if photos.path in _folders_of(project)), None)
        workspace = _switch_to(app, earlier or Project.create(_unused(path.name or "photos")).folder)
        _add(workspace, photos, use)
        return workspace


def close_project(app: FastAPI) -> None:
    """Close the open project, if there is one, and stop its work."""
    workspace, app.state.workspace = app.state.workspace, None
    if workspace:
        workspace.on_close.close()


@router.get("")
def recent() -> list[dict[str, Any]]:
    """List the projects that were open last."""
    return [
        {"name": path.name, "folder": str(path), "keys": len(list(path.glob("keys/[!.]*")))}
        for path in _recent()
        if is_project(path)
    ]


@router.post("/open")
def open_chosen(request: Request, chosen: Chosen) -> None:
    """Open a project or a folder of photos."""
    open_folder(request.app, Path(chosen.path), chosen.use)


@router.post("/demo")
def open_demo(request: Request) -> None:
    """Make a project of drawings: unlabelled leaves, more leaves to identify, and trays of seeds."""
    from fieldkey.images.drawn_trays import draw_tray

    folder = Project.create(_unused("Demo")).folder
    homes = {LABEL: folder / "leaves", IDENTIFY: folder / "new leaves", COUNT: folder / "seeds"}
    for home in homes.values():
        home.mkdir()
    species = [each.label for each in drawings.SPECIES]
    for use, first, each in ((LABEL, 0, _DEMO_DRAWINGS), (IDENTIFY, 1000, 3)):
        for number in range(first, first + each * len(species)):
            label = species[(number + number // len(species)) % len(species)]
            drawings.draw_specimen(label, seed=number).save(homes[use] / f"IMG_{number + 1:04}.jpg", quality=90)
    drawings.draw_other_subject(seed=0).save(homes[IDENTIFY] / "IMG_2000.jpg", quality=90)
    for number, kind in enumerate(("bean", "coffee"), 1):
        tray = draw_tray(60, seed=number, species=kind, touching=0.3, ruler=True, size=(1200, 900))
        tray.image.save(homes[COUNT] / f"tray {number}.jpg", quality=92)
    with _switching:
        workspace = _switch_to(request.app, folder)
        workspace.project.change("did.add_folder", {"folders": {f"{homes[use]}": {"use": use} for use in homes}})


@router.post("/close")
def close(request: Request) -> None:
    """Go back to the first screen."""
    with _switching:
        close_project(request.app)


@router.post("/quit")
def quit_studio(request: Request) -> None:
    """Stop the studio, which a launcher started with no terminal to interrupt."""
    request.app.state.stop()


@router.get("/browse")
def browse(path: str = "", suffixes: str = "") -> dict[str, Any]:
    """List a folder's subfolders, and its files with the given suffixes, for the page's chooser."""
    folder = _whole(Path(path)) if path else Path.home()
    try:
        with os.scandir(folder) as entries:
            listed = [(each.name, each.is_dir()) for each in entries if not is_ignored(each.name)]
    except OSError as error:
        raise FieldkeyError(f"{folder} cannot be opened: {error.strerror}.") from error
    listed = sorted((each for each in listed if each[0].isprintable()), key=lambda each: natural_key(each[0]))
    wanted = tuple(suffixes.lower().split())
    usual = (Path.home(), user_desktop_path(), user_pictures_path(), user_documents_path(), user_downloads_path())
    drives = [Path(each.mountpoint) for each in psutil.disk_partitions()]
    drives = [
        each for each in drives if os.name == "nt" or each.parts[1:2] in (("media",), ("mnt",), ("Volumes",), ("run",))
    ]
    return {
        "path": str(folder),
        "parent": str(folder.parent) if folder.parent != folder else None,
        "entries": [
            {"name": name, "path": str(folder / name), "is_folder": is_folder}
            for name, is_folder in listed
            if is_folder or name.lower().endswith(wanted)
        ],
        "photos": sum(Path(name).suffix.lower() in PHOTO_SUFFIXES for name, _ in listed),
        "places": [{"name": each.name or str(each), "path": str(each)} for each in (*usual, *drives) if each.is_dir()],
    }


@router.get("/folders")
def folders(workspace: Opened) -> list[dict[str, Any]]:
    """Describe the project's folders, with the labels that their subfolders offer for unlabelled photos."""
    rows, labelled = workspace.project.rows("folders"), workspace.labels()
    return [
        {
            "path": folder.path,
            "uses": rows[folder.path]["use"].split(),
            "photos": len(folder.photos),
            "first": list(folder.photos)[:6],
            "warnings": folder.warnings,
            "is_missing": folder.is_missing,
            "offers": sorted({label for name, (label, _) in _labels_in(folder).items() if name not in labelled})
            if LABEL in rows[folder.path]["use"].split()
            else [],
        }
        for folder in workspace.library.folders()
    ]


@router.post("/folders")
def add_folder(workspace: Opened, chosen: Chosen) -> dict[str, str]:
    """Open a folder of photos for a use, or list an opened one again."""
    folder = _with_photos(_whole(Path(chosen.path)))
    _add(workspace, folder, chosen.use)
    return {"path": folder.path}


@router.post("/folders/remove")
def remove_folder(workspace: Opened, chosen: Chosen) -> None:
    """Take a folder out of the project, with the rows of those of its photos that no other folder holds."""
    with workspace.project.lock:
        others = [path for path in workspace.project.rows("folders") if path != chosen.path]
        edits = {
            table: dict.fromkeys(
                name for name, row in rows.items() if not any(_is_in(row["file"], at) for at in others)
            )
            for table, rows in _rows_in(workspace.project, chosen.path).items()
        }
        workspace.project.change("did.remove_folder", edits | {"folders": {chosen.path: None}})


@router.post("/folders/labels")
def take_labels(workspace: Opened, chosen: Chosen) -> None:
    """Label a folder's unlabelled photos with the names of their subfolders."""
    with workspace.project.lock:
        folder = next((each for each in workspace.library.folders() if each.path == chosen.path), Folder(chosen.path))
        offered = {name: each for name, each in _labels_in(folder).items() if name not in workspace.labels()}
        edits = dict(workspace.label_edits({name: label for name, (label, _) in offered.items()}, "folder"))
        specimens = {folder.photos[name].file: specimen for name, (_, specimen) in offered.items()}
        edits["labels"] = {
            file: {**(cells or {}), "specimen": specimens[file]} for file, cells in edits["labels"].items()
        }
        workspace.project.change("did.label", edits)


@router.post("/folders/move")
def move_folder(workspace: Opened, moved: Moved) -> None:
    """Point the project to the new place of a folder that was moved, or of a card that has another drive letter."""
    _move(workspace, moved.old, _with_photos(_whole(Path(moved.new))))


def _move(workspace: Workspace, old: str, new: Folder) -> None:
    project = workspace.project
    with project.lock:
        if old not in project.rows("folders") or new.path in project.rows("folders"):
            raise FieldkeyError(f"{new.path} is in the project already, or {old} is not.")
        rows = _rows_in(project, old)
        places = {row["file"]: new.path + row["file"][len(old) :] for some in rows.values() for row in some.values()}
        if places and 2 * sum(photo_id(file) in new.photos for file in places.values()) < len(places):
            example = next(file for file in places.values() if photo_id(file) not in new.photos)
            raise FieldkeyError(f"Most of the project's photos are not in {new.path}: there is no {example}.")
        edits: dict[str, Any] = {"folders": {old: None, new.path: project.rows("folders")[old]}}
        for table, some in rows.items():
            moved = [row | {"file": places[row["file"]]} for row in some.values()]
            edits[table] = dict.fromkeys(some) | {row[TABLES[table][0]]: row for row in moved}
        workspace.library.keep(new)
        project.change("did.move_folder", edits)


def _rows_in(project: Project, folder: str) -> dict[str, dict[str, dict[str, str]]]:
    """Return, for each table of photos, the rows of those that lie in a folder."""
    return {
        table: {name: row for name, row in project.rows(table).items() if _is_in(row["file"], folder)}
        for table, columns in TABLES.items()
        if "file" in columns
    }


def _is_in(file: str, folder: str) -> bool:
    return file.startswith((f"{folder.rstrip('/')}/", folder.rstrip("\\") + "\\"))


def _labels_in(folder: Folder) -> dict[str, tuple[str, str]]:
    """Return the label and specimen that `train` would give each photo of a folder, if it finds two labels."""
    try:
        photos = read_collection([folder.path]).everything if any("/" in p.name for p in folder.photos.values()) else []
    except FieldkeyError:
        return {}
    found = {photo_id(str(photo.path)): (photo.label, photo.specimen) for photo in photos}
    is_labelled = len({photo.label for photo in photos}) > 1
    return {name: each for name, each in found.items() if name in folder.photos and is_labelled}


def _add(workspace: Workspace, folder: Folder, use: str) -> None:
    uses = workspace.project.rows("folders").get(folder.path, {}).get("use", "").split()
    workspace.library.keep(folder)
    edits: Edits = {"folders": {folder.path: {"use": " ".join(dict.fromkeys([*uses, use]))}}}
    workspace.project.change("did.add_folder", edits)


def _whole(path: Path) -> Path:
    try:
        return path.expanduser().resolve()
    except (ValueError, RuntimeError) as error:
        raise FieldkeyError(f"{path!s:.200} is not the name of a folder.") from error


def _with_photos(path: Path) -> Folder:
    if not path.is_dir():
        raise FieldkeyError(f"There is no folder at {path}. Check the spelling, and that its card is plugged in.")
    if not (folder := list_folder(str(path))).photos:
        raise FieldkeyError(" ".join([f"No photos were found in {path}.", *folder.warnings]))
    return folder


def _unused(name: str) -> Path:
    names = (portable(name) + f" {number}" * (number > 1) for number in count(1))
    return next(path for each in names if not (path := projects_folder() / each).exists())


def _folders_of(project: Path) -> list[str]:
    try:
        return [row.cells["folder"] for row in read_own_table(project / "folders.csv", ["folder"]).rows]
    except FieldkeyError:  # the project has gone, or has no folder yet
        return []


def _switch_to(app: FastAPI, folder: Path) -> Workspace:
    if app.state.workspace and app.state.workspace.project.folder == folder:
        return app.state.workspace
    workspace = Workspace(folder)
    close_project(app)
    app.state.workspace = workspace
    _follow_move(workspace)
    with replacing_file(_recent_file()) as staged:
        staged.write_text(json.dumps(list(map(str, dict.fromkeys([folder, *_recent()])))[:_MOST_RECENT]))
    return workspace


def _follow_move(workspace: Workspace) -> None:
    """Find the folders that moved together with the project: those inside it, and those beside it."""
    project, record = workspace.project, workspace.project.own / "place.json"
    with suppress(OSError, ValueError):
        was = Path(json.loads(record.read_bytes()))
        for folder in workspace.library.folders():
            if folder.is_missing and was != project.folder:
                with suppress(FieldkeyError):
                    _move(
                        workspace, folder.path, _with_photos(_whole(project.folder / os.path.relpath(folder.path, was)))
                    )
    with replacing_file(record) as staged:
        staged.write_text(json.dumps(str(project.folder)))


def _recent_file() -> Path:
    return Path(os.environ.get(DATA_VARIABLE) or user_data_path("fieldkey", appauthor=False)) / "recent-projects.json"


def _recent() -> list[Path]:
    try:
        return [Path(each) for each in json.loads(_recent_file().read_bytes())]
    except (OSError, ValueError, TypeError):
        return []

"""Keep a fetched folder in step with the table that it comes from."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from fieldkey.errors import UnreadablePhotoError
from fieldkey.images.decode import decode
from fieldkey.images.formats import recognise_format
from fieldkey.progress import Progress
from fieldkey.sources.fetched_folder import CLASSES, FETCH_COLUMNS, PHOTOS, Labeller, read_index
from fieldkey.sources.fetched_names import fetch_id_in, file_stem, folder_name
from fieldkey.sources.fetching.addresses import FetchError
from fieldkey.sources.fetching.storage import Storage
from fieldkey.sources.find import find_photos, natural_key
from fieldkey.sources.remote import PhotoList, RemotePhoto
from fieldkey.tables.labels import label_key
from fieldkey.tables.own_tables import as_csv, read_own_table
from fieldkey.tables.reading import Table

COLUMNS = ("label", "scientific_name", "common_name", "genus", "family", "kingdom")

Cells = dict[str, str]
_FIRST = ("file", "label", "specimen", "license", "creator", "url")
_SUFFIXES = {"JPEG": "jpg", "TIFF": "tif", "JPEG 2000": "jp2"}


def updated_rows(rows: Sequence[Cells], earlier: Mapping[str, Cells], now: Mapping[str, Cells]) -> list[Cells]:
    """`rows` are in the folder; `earlier` and `now` are the provider's. A cell that is not `earlier`'s stays."""
    before = {label_key(label): cells for label, cells in earlier.items()}
    after = {label_key(label): cells for label, cells in now.items()}
    updated = []
    for row in rows:
        old, new = before.get(label_key(row["label"]), {}), after.get(label_key(row["label"]))
        untouched = [column for column in COLUMNS[1:] if row.get(column, "") == old.get(column, "")]
        if new is not None:
            updated.append(row | {column: new.get(column, "") for column in untouched})
        elif not old or any(cell != old.get(column, "") for column, cell in row.items() if column != "label"):
            updated.append(row)
    # An empty cell would say that a species nobody has looked at is harmless.
    unknown = {"hazard": "unknown"} if any("hazard" in row for row in rows) else {}
    present = {label_key(row["label"]) for row in rows}
    added = [label for label in sorted(now, key=natural_key) if label_key(label) not in present]
    return updated + [{"label": label} | now[label] | unknown for label in added]


class FetchedFolder:
    """The photos on disk say what is done, so no list can be wrong about it after a kill.

    Attributes:
        missing: The photos still to fetch.
        relabelled: How many of those there have a new label.
        withdrawn: How many of those there the table no longer names.
    """

    def __init__(self, storage: Storage, listed: PhotoList, progress: Progress) -> None:
        self._storage, self._path, self._progress = storage, storage.folder, progress
        index = read_index(self._path) if (self._path / PHOTOS).is_file() else Table(self._path, [], {}, [])
        self._earlier = {row.cells["fetch_id"]: row.cells for row in index.rows if row.cells["fetch_id"]}
        for cells in self._earlier.values():
            cells["label"] = cells["label"] or cells.get("withdrawn_label", "")
        self._labeller = Labeller(index)
        self._rows: dict[str, dict[str, str]] = {}
        self.missing: list[RemotePhoto] = []
        self.relabelled = self.withdrawn = 0

        self._update_classes(listed.classes)
        files = self._files()
        for photo in listed.photos:
            self._enter(photo, files.get(photo.fetch_id))
        for fetch_id, cells in self._earlier.items():
            if fetch_id not in self._rows:
                self._withdraw(cells, files.get(fetch_id))
        self.save()

    def earlier_problem(self, photo: RemotePhoto) -> str:
        return self._earlier.get(photo.fetch_id, {}).get("fetch_problem", "")

    def add(self, photo: RemotePhoto, content: bytes) -> None:
        try:
            decode(content, at_least=64)
        except UnreadablePhotoError as error:
            web_page = content.lstrip()[:1] == b"<"
            reason = "This is a web page, not a photo. Give the photo's own address." if web_page else str(error)
            raise FetchError(reason) from error
        kind, row = recognise_format(io.BytesIO(content), ""), self._rows[photo.fetch_id]
        name = f"{file_stem(photo.specimen, photo.fetch_id)}.{_SUFFIXES.get(kind, kind.lower())}"
        path = self._path / folder_name(row["label"]) / name
        self._storage.write(path, content)
        row.update(file=self._name(path), fetch_problem="")

    def note_problem(self, photo: RemotePhoto, problem: str) -> None:
        self._rows[photo.fetch_id]["fetch_problem"] = problem

    def save(self) -> None:
        rows = list(self._rows.values())
        others = dict.fromkeys(name for row in rows for name, cell in row.items() if cell)
        columns = [*_FIRST, *(name for name in others if name not in _FIRST + FETCH_COLUMNS), *FETCH_COLUMNS]
        if copy := self._storage.write_index(as_csv(columns, rows)):
            self._progress.warn(f"{PHOTOS} was edited. Its labels are kept, and the whole of it is now {copy}.")

    def _files(self) -> dict[str, Path]:
        """Of several copies, the one that was fetched; so never a copy of the user's."""
        files: dict[str, Path] = {}
        for path in find_photos(self._path):
            fetch_id = fetch_id_in(path)
            if not (fetch_id and path.parent != self._path and path.is_file() and path.stat().st_size):
                continue
            if fetch_id not in files or self._name(path) == self._earlier.get(fetch_id, {}).get("file"):
                files[fetch_id] = path
        return files

    def _enter(self, photo: RemotePhoto, file: Path | None) -> None:
        """A label that the user has corrected stands until the table changes its own."""
        earlier, label = self._earlier.get(photo.fetch_id), photo.label
        if earlier and label_key(earlier.get("source_label", "")) == label_key(label):
            label = self._label_as_left(earlier, file)
        elif file:
            moved = self._storage.move(file, self._path / folder_name(label))
            self.relabelled += moved != file
            file = moved
        self._rows[photo.fetch_id] = {
            **photo.columns,
            "file": self._name(file) if file else "",
            "label": label,
            "specimen": photo.specimen,
            "url": photo.url,
            "source_label": photo.label,
            "withdrawn_label": "",
            "fetch_id": photo.fetch_id,
            "fetch_problem": "" if file else self.earlier_problem(photo),
        }
        if label and not file:
            self.missing.append(photo)

    def _withdraw(self, earlier: dict[str, str], file: Path | None) -> None:
        """The row stays for the credit, and for the user's correction, since a later table may name the photo again."""
        label = self._label_as_left(earlier, file)
        if file or label != earlier.get("source_label"):
            cells = {"file": self._name(file) if file else "", "label": "", "withdrawn_label": label}
            self._rows[earlier["fetch_id"]] = earlier | cells
        self.withdrawn += bool(file)

    def _label_as_left(self, earlier: Mapping[str, str], file: Path | None) -> str:
        return self._labeller.label(self._name(file).partition("/")[0], earlier) if file else earlier["label"]

    def _update_classes(self, classes: Mapping[str, dict[str, str]]) -> None:
        path, record = self._path / CLASSES, self._storage.record
        if not classes and not record.classes:
            return
        rows = [row.cells for row in read_own_table(path, ["label"]).rows] if path.is_file() else []
        if (updated := updated_rows(rows, record.classes, classes)) != rows:
            columns = dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)])
            self._storage.write(path, as_csv(list(columns), updated))
        record.classes = dict(classes)

    def _name(self, path: Path) -> str:
        return path.relative_to(self._path).as_posix()

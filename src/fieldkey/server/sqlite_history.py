"""The history in one SQLite file."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fieldkey.server.history import HistoryError, check_version, id_range
from fieldkey.server.messages import Entry, Filters, Sighting, Stats

VERSION = 1

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    id TEXT PRIMARY KEY,
    device TEXT,
    specimen TEXT,
    status TEXT NOT NULL,
    answer TEXT NOT NULL,
    best_match TEXT NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (device, specimen)
);
CREATE INDEX IF NOT EXISTS entries_by_device ON entries (device, id);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_ADD = """
INSERT OR REPLACE INTO entries SELECT :id, :device, :specimen, :status, :answer, :best_match, :json
WHERE NOT EXISTS (SELECT 1 FROM entries WHERE device = :device AND specimen = :specimen AND id > :id)
"""
_COUNT = "SELECT count(nullif(status, 'unreadable')), count(DISTINCT device) FROM entries"
_FIND = """
SELECT json FROM entries
WHERE device = :device AND id > :start AND id < :end
    AND (:label IS NULL OR :label IN (answer, best_match))
    AND (:status IS NULL OR status = :status)
ORDER BY id DESC LIMIT :count
"""


class SqliteHistory:
    """Keeps a `History` in a file that only its owner can read."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        path.touch(0o600)
        self._database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            self._prepare()
        except HistoryError:
            self.close()
            raise

    def add(self, device: str | None, entry: Entry) -> None:
        """Store an entry, in place of any earlier one for its specimen."""
        row = dict(entry) | {"device": device, "json": entry.model_dump_json()}
        with self._opened() as database:
            database.execute(_ADD, row)

    def amend(self, device: str, specimen: str, sighting: Sighting) -> Entry | None:
        """Change the place or time of a device's specimen, and return its entry. Give None if it has none."""
        with self._opened() as database:
            found = database.execute("SELECT json FROM entries WHERE device = ? AND specimen = ?", (device, specimen))
            if not (rows := found.fetchall()):
                return None
            entry = Entry.model_validate_json(rows[0][0]).amended(sighting)
            database.execute("UPDATE entries SET json = ? WHERE id = ?", (entry.model_dump_json(), entry.id))
        return entry

    def find(self, device: str, filters: Filters, count: int) -> list[Entry]:
        """Return the newest `count` of a device's entries that pass the filters."""
        start, end = id_range(filters)
        wanted = {"device": device, "start": start, "end": end, "label": filters.label, "status": filters.status}
        with self._opened() as database:
            rows = database.execute(_FIND, wanted | {"count": count}).fetchall()
        return [Entry.model_validate_json(text) for (text,) in rows]

    def stats(self) -> Stats:
        """Count the entries that are not unreadable, and the devices."""
        with self._opened() as database:
            entries, devices = database.execute(_COUNT).fetchone()
        return Stats(identifications=entries, devices=devices)

    def close(self) -> None:
        """Close the file, once the call in progress has ended."""
        with self._lock:
            self._database.close()

    def _prepare(self) -> None:
        with self._opened() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            check_version(self._path, version, VERSION)
            database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA synchronous = FULL")  # each entry reaches the disk before its reply
            if version < VERSION:
                database.executescript(_SCHEMA)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock:
                yield self._database
        except sqlite3.Error as error:
            raise HistoryError(
                f"The history {self._path} cannot be used: {error}. Free some space, or move that file away."
            ) from error

"""What this computer has taken from a provider lately. It is on disk, since a quota outlasts a run."""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

from fieldkey.cache import cache_folder
from fieldkey.errors import FieldkeyError
from fieldkey.sources.fetching.pacing import DAY, Provider, Quota

_STEPS_A_QUOTA = 60  # downloads are summed by steps of time, so that the ledger stays short


class Ledger:
    """Runs at the same time share it."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        self._path = cache_folder("fetch") / f"{provider.name}.sqlite"
        self._step = min(quota.seconds for quota in provider.quotas) / _STEPS_A_QUOTA

    def full_quota(self, now: float, largest_file: int) -> tuple[float, Quota] | None:
        """The seconds until another file fits, and the quota that is full; or None if one fits now."""
        with self._opened() as database:
            # A clock that was set back must not block the provider until it catches up.
            database.execute("UPDATE volumes SET time = ?1 WHERE time > ?1", [self._end_of_step(now)])
            database.execute("DELETE FROM volumes WHERE time < ?", [now - DAY])
            waits = [(_wait_for(quota, database, now, largest_file), quota) for quota in self._provider.quotas]
        longest = max(waits, key=lambda pair: pair[0])
        return longest if longest[0] > 0 else None

    def add_bytes(self, now: float, count: int) -> None:
        row = [self._end_of_step(now), count]
        add = "UPDATE volumes SET bytes = bytes + ?2 WHERE rowid = (SELECT max(rowid) FROM volumes WHERE time = ?1)"
        with self._opened() as database:
            if not database.execute(add, row).rowcount:
                database.execute("INSERT INTO volumes VALUES (?, ?)", row)

    def _end_of_step(self, now: float) -> float:
        return math.ceil(now / self._step) * self._step

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
                database.execute("BEGIN IMMEDIATE")
                database.execute("CREATE TABLE IF NOT EXISTS volumes (time REAL, bytes INTEGER)")
                yield database
        except sqlite3.Error as error:
            raise FieldkeyError(
                f"{self._path}, the count of recent downloads, cannot be used: {error}. Free some space, or delete it."
            ) from error


def _wait_for(quota: Quota, database: sqlite3.Connection, now: float, largest_file: int) -> float:
    """A file's size is unknown until it has come, so there must be room for the largest."""
    room = max(quota.most_bytes - largest_file, 0)
    newest_first = "SELECT time, bytes FROM volumes WHERE time > ? ORDER BY time DESC"
    for time, amount in database.execute(newest_first, [now - quota.seconds]).fetchall():
        room -= amount
        if room < 0:
            return time + quota.seconds - now
    return 0

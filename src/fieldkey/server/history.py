"""What any store of past answers does."""

import hashlib
import secrets
from datetime import datetime
from typing import Protocol

from fieldkey.errors import FieldkeyError
from fieldkey.server.messages import Entry, Filters, Page, Sighting, Stats

_BEFORE_ANY_ID, _AFTER_ANY_ID = "!", "~"


class HistoryError(FieldkeyError):
    """Says that the store cannot be opened, read or written."""


class History(Protocol):
    """Stores answers, for several threads at once. A device is the hash of its secret."""

    def add(self, device: str | None, entry: Entry) -> None:
        """Store an entry durably. Without a device it is counted, and in nobody's history.

        Of a device's entries for one specimen, only the one with the latest id is kept and counted.
        """

    def amend(self, device: str, specimen: str, sighting: Sighting) -> Entry | None:
        """Change the place or time of a device's specimen, and return its entry. Give None if it has none."""

    def find(self, device: str, filters: Filters, count: int) -> list[Entry]:
        """Return the newest `count` of a device's entries that pass the filters."""

    def stats(self) -> Stats:
        """Count the entries that are not unreadable, and the devices."""


def device_of(secret: str) -> str:
    """Return the name under which a device's entries are stored."""
    return hashlib.sha256(secret.encode()).hexdigest()


def entry_id(time: datetime) -> str:
    """Make an id that begins with the date in UTC, so that dates and pages are both ranges of ids."""
    return f"{time:%Y-%m-%dT%H:%M:%S.%f}Z-{secrets.token_hex(4)}"


def id_range(filters: Filters) -> tuple[str, str]:
    """Return the two ids between which the wanted ones strictly lie."""
    end = f"{filters.until or ''}{_AFTER_ANY_ID}"
    return str(filters.since or _BEFORE_ANY_ID), min(end, filters.before or end)


def page_of(history: History, device: str, filters: Filters) -> Page:
    """Return one page of a device's history, with the id at which the next begins."""
    found = history.find(device, filters, filters.limit + 1)
    entries = found[: filters.limit]
    return Page(entries=entries, next=entries[-1].id if len(found) > len(entries) else None)


def check_version(place: object, found: int, known: int) -> None:
    """Refuse a history that a newer fieldkey wrote."""
    if found > known:
        raise HistoryError(
            f"The history {place} has version {found}, and this fieldkey reads up to {known}. "
            "Upgrade to a newer fieldkey."
        )

"""Hold the photos that a table names by their address, and say how to fetch them."""

import hashlib
import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

NOT_TO_SPECIES = "not identified to species"
SOUND_OR_VIDEO = "sounds or videos"
NO_PHOTO = "without a photo"
ID_LENGTH = 16
RECORD = "fieldkey-fetch.json"  # marks a fetched folder

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)


class SpeciesTally:
    """Picks each species' commonest names, since its records may differ in the common name or family."""

    def __init__(self) -> None:
        self._votes: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))

    def add(self, species: str, *, common_name: str, genus: str, family: str, kingdom: str) -> None:
        """Count the names that one record gives its species."""
        cells = {"common_name": common_name, "genus": genus or species.split()[0], "family": family, "kingdom": kingdom}
        for column, cell in cells.items():
            if cell:
                self._votes[species][column][cell] += 1

    def classes(self) -> dict[str, dict[str, str]]:
        """Return a classes table's cells, by species."""
        return {
            species: {"scientific_name": species} | {column: _commonest(votes) for column, votes in columns.items()}
            for species, columns in self._votes.items()
        }


def _commonest(votes: Counter[str]) -> str:
    return min(votes, key=lambda cell: (-votes[cell], cell))


@dataclass(frozen=True, slots=True)
class RemotePhoto:
    """Describes a photo to fetch. `columns` holds the licence, the creator and whatever else is kept.

    `local` is a copy on this computer, and `smaller` the address of a smaller one. Either is taken in place of `url`.
    """

    url: str
    label: str
    specimen: str
    columns: Mapping[str, str]
    local: Path | None = None
    smaller: str = ""

    @property
    def fetch_id(self) -> str:
        """Hash the address alone, so that a photo is known again under another label."""
        return hashlib.sha256(self.url.encode(errors="replace")).hexdigest()[:ID_LENGTH]


@dataclass(frozen=True)
class PhotoList:
    """Lists photos to fetch. `classes` holds a classes table's cells, and `left_out` counts records by reason."""

    photos: list[RemotePhoto] = field(default_factory=list)
    classes: dict[str, dict[str, str]] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


def is_url(text: str) -> bool:
    """Say whether a cell holds an address, with any scheme."""
    return bool(_URL.match(text))


def table_mark(table: Path) -> str:
    """Return the hash by which a fetched folder knows its table again, without holding its path."""
    return hashlib.sha256(os.fsencode(table.resolve())).hexdigest()


def how_to_fetch(table: Path) -> str:
    """Word the advice for a table of addresses that was given in place of photos."""
    if fetched := _fetched_from(table):
        folder = shell_word(fetched)
        return (
            f"{table} names photos by their address. It was fetched into {folder}, so give that folder in its place. "
            f"`fieldkey fetch {shell_word(table)} -o {folder}` brings it up to date."
        )
    stem = re.sub(r"(\.(csv|tsv|txt|xlsx|zip))+$", "", table.resolve().name, flags=re.IGNORECASE)
    folder = shell_word(f"{stem.lstrip('-')}-photos")
    return (
        f"{table} names photos by their address, and only fetch downloads them. "
        f"Run `fieldkey fetch {shell_word(table)} -o {folder}`, then give the folder {folder} in its place."
    )


def _fetched_from(table: Path) -> Path | None:
    mark = table_mark(table).encode()
    for place in (Path(), table.parent):
        with suppress(OSError):
            for record in sorted(place.glob(f"*/{RECORD}")):
                if mark in record.read_bytes():
                    return record.parent
    return None


def shell_word(path: str | Path) -> str:
    """Quote a path for a command that the user will paste."""
    if os.name == "nt":
        return f'"{path}"'
    return shlex.quote(f"./{path}" if str(path).startswith("-") else str(path))

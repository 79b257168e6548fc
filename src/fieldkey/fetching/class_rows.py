"""Bring a fetched folder's classes table up to date without losing what someone typed into it."""

from collections.abc import Mapping, Sequence

from fieldkey.photos.find import natural_key
from fieldkey.photos.labels import label_key

COLUMNS = ("label", "scientific_name", "common_name", "genus", "family", "kingdom")

Cells = dict[str, str]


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

"""Work out which of a key's classes are expected, from names, a region and a month."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fieldkey.arrays import Bools
from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.tables.classes import ClassInfo
from fieldkey.tables.labels import label_key, match_labels, nearest_spelling
from fieldkey.tables.ranges import MONTHS, read_months


def local_list(
    classes: Sequence[ClassInfo], key_name: str, only: Sequence[str], region: str | None, month: int | str | None
) -> Bools | None:
    """Mark the classes that pass all that is given, or return None if nothing is."""
    lists = {}
    if only:
        lists["among those named"] = _named(classes, key_name, [only] if isinstance(only, str) else only)
    if region is not None:
        lists[f"in {region}"] = _in_region(classes, key_name, region)
    if month is not None:
        if len(months := read_months(str(month)) or ()) != 1:
            raise FieldkeyError(f"{month!r} is not one month. Give a number from 1 to 12, or an English name.")
        _require_column(classes, key_name, "months")
        lists[f"in {MONTHS[months[0] - 1]}"] = np.array([not c.months or months[0] in c.months for c in classes])
    if not lists:
        return None
    listed: Bools = np.logical_and.reduce(list(lists.values()))
    if not listed.any():
        raise FieldkeyError(f"The key {key_name} expects no class {' and '.join(lists)}. Widen or leave out the list.")
    return listed


def _require_column(classes: Sequence[ClassInfo], key_name: str, column: str) -> None:
    if not any(getattr(info, column) for info in classes):
        raise FieldkeyError(
            f"The key {key_name} has no {column}. Leave out the {column[:-1]}, or train the key with a classes table "
            f"that has a {column!r} column."
        )


def _in_region(classes: Sequence[ClassInfo], key_name: str, region: str) -> Bools:
    _require_column(classes, key_name, "regions")
    known = {label_key(name): name for info in classes for name in info.regions}
    if (name := known.get(label_key(region))) is None:
        names = "; ".join(known[each] for each in sorted(known))
        raise FieldkeyError(f"The key {key_name} has no region {region!r}. Its regions are: {names}.")
    return np.array([not info.regions or name in info.regions for info in classes])


def _named(classes: Sequence[ClassInfo], key_name: str, names: Sequence[str]) -> Bools:
    """Mark the classes that the names mean. A label means itself, and a species' name all the species' classes."""
    labels = [info.label for info in classes]
    bearers: dict[str, list[ClassInfo]] = defaultdict(list)
    for info in classes:
        for name in {label_key(name) for name in _names_of(info)}:
            bearers[name].append(info)
    as_label = match_labels(names, labels)
    chosen = set(as_label.values())
    for name in (name for name in names if name not in as_label):
        if not (meant := bearers.get(label_key(name))):
            near = nearest_spelling(name, [*(each for info in classes for each in _names_of(info)), *labels])
            hint = f"Did you mean {near!r}?" if near else f"Its labels are {list_some(labels)}."
            raise FieldkeyError(f"The local list names {name!r}, which the key {key_name} lacks. {hint}")
        if len({label_key(info.scientific_name) for info in meant} - {""}) > 1:
            raise FieldkeyError(
                f"The local list names {name!r}, which is the name of several species: "
                f"{list_some([info.label for info in meant])}. Give the label of each one that you mean."
            )
        chosen.update(info.label for info in meant)
    return np.array([label in chosen for label in labels])


def _names_of(info: ClassInfo) -> list[str]:
    common = [info.common_name, *(text for name, text in info.translations.items() if name.startswith("common_name"))]
    parts = (part.strip() for text in common for part in re.split("[,;/]", text))
    return [name for name in (info.scientific_name, *common, *parts) if name]

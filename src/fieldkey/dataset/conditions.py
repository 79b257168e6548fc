"""`--hold-out`: the site, season or camera of each photo."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fieldkey.arrays import Ints
from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.sources.labelled import LabelledPhoto
from fieldkey.tables.labels import label_key
from fieldkey.tables.reading import MISSING_WORDS, normalise_column

_SUBFOLDER = "subfolder"


def conditions_of(photos: Sequence[LabelledPhoto], column: str) -> Ints:
    """A number for each photo's value in the column; refused where holding values out could score nothing."""
    name = normalise_column(column)
    columns = list(dict.fromkeys(heading for photo in photos for heading in photo.columns))
    if name in columns:
        cells = [photo.columns.get(name, "") for photo in photos]
        values = ["" if cell in MISSING_WORDS else label_key(cell) for cell in cells]
    elif name == _SUBFOLDER:
        values = [label_key(photo.subfolder.split("/")[0]) for photo in photos]
    else:
        raise FieldkeyError(
            f"--hold-out names the column {column!r}, but "
            + (f"the table has only {list_some(columns)}. " if columns else "folders have no columns. ")
            + f"Give a table with that column, or use {_SUBFOLDER!r} for the folders below each label."
        )
    if blank := [photo.name for photo, value in zip(photos, values, strict=True) if not value]:
        raise FieldkeyError(
            f"--hold-out needs a {column!r} for every photo, and NA counts as none. Fill it in for {list_some(blank)}."
        )
    values_of = defaultdict(set)
    for photo, value in zip(photos, values, strict=True):
        values_of[photo.label].add(value)
    if sum(len(found) > 1 for found in values_of.values()) < 2:
        raise FieldkeyError(
            f"Holding out a {column!r} would hold out whole classes: fewer than two labels have photos from "
            f"more than one. Add photos from another {column!r}, or leave out --hold-out."
        )
    return np.unique(values, return_inverse=True)[1]

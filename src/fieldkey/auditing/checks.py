"""The checks on single photos, copies and classes."""

from collections.abc import Iterator, Sequence

import numpy as np

from fieldkey.arrays import Floats, Ints, rows_by_value
from fieldkey.auditing.finding import (
    BLUR,
    COPY,
    COPY_ACROSS_LABELS,
    LEAK,
    OUTLIER,
    THIN_CLASS,
    WRONG_LABEL,
    Finding,
)
from fieldkey.dataset.survey import Survey
from fieldkey.decision.answer import Answer
from fieldkey.sources.labelled import LabelledPhoto
from fieldkey.training.metrics import enough_specimens

_SURE_OF_ANOTHER_LABEL = 0.9
_OUTLIER_SPREADS = 3  # interquartile ranges above the upper quartile: Tukey's "far out"
_BLANK_CONTRAST = 2
_BLURRED_SHARE = 0.6  # of the usual sharpness of its class


def copies(photos: Sequence[LabelledPhoto], copy_ids: Ints, first_test_row: int) -> Iterator[Finding]:
    for rows in rows_by_value(copy_ids):
        if len(rows) == 1:
            continue
        group = [photos[row] for row in rows]
        labels = list(dict.fromkeys(photo.label for photo in group))
        detail = f"{len(group)} copies, labelled {' and '.join(labels)}"
        leaks = rows[0] < first_test_row <= rows[-1]
        if len(labels) > 1:
            yield Finding(COPY_ACROSS_LABELS, detail, group)
        if leaks:
            yield Finding(LEAK, detail, group)
        if len(labels) == 1 and not leaks:
            yield Finding(COPY, detail, group)


def wrong_labels(photos: Sequence[LabelledPhoto], held_out: Sequence[Answer]) -> Iterator[Finding]:
    pairs = sorted(zip(photos, held_out, strict=True), key=lambda pair: -(pair[1].confidence or 0))
    for photo, answer in pairs:
        sure = (answer.confidence or 0) >= _SURE_OF_ANOTHER_LABEL and answer.status != "unknown"
        if sure and answer.best_match != photo.label:
            yield Finding(WRONG_LABEL, f"Looks like {answer.best_match} ({answer.confidence:.0%})", [photo])


def outliers(photos: Sequence[LabelledPhoto], distances: Floats) -> Iterator[Finding]:
    """`distances` are from each photo to the nearest others. Their roots are near enough symmetric."""
    roots = np.sqrt(np.maximum(distances, 0))
    lower, usual, upper = np.quantile(roots, [0.25, 0.5, 0.75])
    for row in np.argsort(-roots):
        if roots[row] <= max(upper + _OUTLIER_SPREADS * (upper - lower), 1.2 * usual, 0.05):
            break
        yield Finding(OUTLIER, "Far from every other photo", [photos[row]])


def poor_photos(photos: Sequence[LabelledPhoto], surveys: Sequence[Survey], classes: Ints) -> Iterator[Finding]:
    sharpness = np.array([each.sharpness for each in surveys])
    overall = np.median(sharpness)
    for rows in rows_by_value(classes):
        usual = np.median(sharpness[rows])
        for row in rows:
            if surveys[row].contrast < _BLANK_CONTRAST:
                yield Finding(OUTLIER, "Blank, or nearly", [photos[row]])
            elif sharpness[row] < _BLURRED_SHARE * usual:
                yield Finding(BLUR, f"{sharpness[row] / usual:.0%} as sharp as is usual in its class", [photos[row]])
            elif sharpness[row] < _BLURRED_SHARE**2 * overall:
                yield Finding(BLUR, f"{sharpness[row] / overall:.0%} as sharp as most photos", [photos[row]])


def thin_classes(photos: Sequence[LabelledPhoto], classes: Ints, specimens: Ints) -> Iterator[Finding]:
    members = list(rows_by_value(classes))
    counts = [len(set(specimens[rows])) for rows in members]
    enough = enough_specimens(counts)
    for count, rows in sorted(zip(counts, members, strict=True), key=lambda pair: pair[0]):
        if count < enough:
            detail = f"{photos[rows[0]].label} has {count} specimen{'s' * (count > 1)}"
            yield Finding(THIN_CLASS, detail, [photos[rows[0]]])

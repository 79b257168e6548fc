"""Check a run's inputs before its long work starts."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fieldkey.dataset.conditions import conditions_of
from fieldkey.dataset.specimens import compile_pattern
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.progress import Progress
from fieldkey.sources.labelled import LabelledPhoto, with_unique_names
from fieldkey.studies.settings import check_minutes
from fieldkey.tables.classes import ClassInfo, join_classes
from fieldkey.training import testing
from fieldkey.training.reading import Sources, as_list, collect, learnable_labels

_START_AND_REPORT_SECONDS = 10
_SPARE = 0.02  # of the minutes, since a machine's speed wavers


@dataclass(frozen=True)
class Plan:
    """The inputs of a training run, checked as far as they can be without reading every photo."""

    train: list[LabelledPhoto]
    test: list[LabelledPhoto]
    taxonomy: Taxonomy
    classes: Mapping[str, ClassInfo]
    pattern: re.Pattern[str] | None
    hold_out: str

    def describe(self, label: str) -> ClassInfo:
        return self.classes.get(label, ClassInfo(label))


def deadline_for(minutes: float | None) -> float | None:
    """When the work must end for the program to have started and written its report in time."""
    check_minutes(minutes)
    return None if minutes is None else time.monotonic() + 60 * minutes * (1 - _SPARE) - _START_AND_REPORT_SECONDS


def make_plan(
    photos: Sources,
    test: Sources,
    classes: Path | None,
    hold_out: str | None,
    specimen_pattern: str | None,
    progress: Progress,
) -> Plan:
    collection = collect(photos, progress)
    tested, class_tables = list(collection.test), collection.class_tables
    if as_list(test):
        given = collect(test, progress, [photo.label for photo in collection.train])
        class_tables = given.class_tables + class_tables
        tested += [replace(p, name=f"test/{p.name.removeprefix('test/')}") for p in given.test or given.train]
    labels = learnable_labels(collection.train, progress)
    named = with_unique_names(collection.train + testing.spelt_as(tested, labels))
    trained, tested = named[: len(collection.train)], named[len(collection.train) :]
    extra = testing.warn_of_other_labels(tested, labels, progress)

    table = join_classes(class_tables, classes, labels, extra)
    described = table.classes
    for warning in table.warnings:
        progress.warn(warning)
    for line in table.describe_hazards():
        progress.note(line)
    if hold_out is not None:
        conditions_of(trained, hold_out)
    pattern = None if specimen_pattern is None else compile_pattern(specimen_pattern, trained)
    taxonomy = Taxonomy([described[label] for label in labels])
    return Plan(trained, tested, taxonomy, described, pattern, hold_out or "")

"""Open labelled photos, naming those that cannot be read."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from fieldkey.arrays import Array
from fieldkey.dataset.survey import Survey, survey
from fieldkey.embedding.executor import Item
from fieldkey.embedding.extraction import Extracted, Extraction, kept_features
from fieldkey.errors import FieldkeyError, UnreadablePhotoError
from fieldkey.images.decode import Photo, decode
from fieldkey.images.drawings import draw_other_subject
from fieldkey.listing import list_some
from fieldkey.parallel import core_count, map_in_order
from fieldkey.progress import Progress
from fieldkey.sources.collection import Collection, LabelledPhoto, read_collection
from fieldkey.training.interface import Method

T = TypeVar("T")
Sources = str | Path | Sequence[str | Path]

_MOST_WARNINGS = 20
_MOST_CLASSES = 200


@dataclass(frozen=True)
class Sample(Generic[T]):
    """The readable photos, each with its survey and the value worked out from it; and why the rest are not."""

    photos: list[LabelledPhoto]
    surveys: list[Survey]
    values: list[T]
    unreadable: dict[str, str]


def as_list(sources: Sources) -> list[str | Path]:
    return [sources] if isinstance(sources, str | Path) else list(sources)


def collect(sources: Sources, progress: Progress, known: Sequence[str] = ()) -> Collection:
    """Read the sources, and pass on their warnings. `known` are the labels to expect, such as a key's."""
    collection = read_collection(as_list(sources), known)
    for warning in collection.warnings:
        progress.warn(warning)
    return collection


def read_photos(
    photos: Sequence[LabelledPhoto], size: int, work: Callable[[Photo], T], title: str, progress: Progress
) -> Sample[T]:
    """Each photo is decoded once, on the thread that then works on it."""

    def read(labelled: LabelledPhoto) -> tuple[Survey, T] | str:
        try:
            photo = decode(labelled.path, size)
            return survey(photo), work(photo)
        except UnreadablePhotoError as error:
            return str(error)

    return _sample(map_in_order(read, photos), photos, title, progress)


def extract_photos(
    photos: Sequence[LabelledPhoto],
    extraction: Extraction,
    keep: Callable[[Extracted], T],
    title: str,
    scheduler: str | None,
    progress: Progress,
) -> Sample[T]:
    """Like `read_photos`, through the cache and any cluster."""

    def kept(result: Extracted | UnreadablePhotoError) -> tuple[Survey, T] | str:
        return (result.survey, keep(result)) if isinstance(result, Extracted) and result.survey else str(result)

    results = extraction.of_files([Item(photo.path, surveyed=True) for photo in photos], scheduler, progress)
    return _sample(map(kept, results) if photos else [], photos, title, progress)


def read_for(
    method: Method, photos: Sequence[LabelledPhoto], title: str, scheduler: str | None, progress: Progress
) -> Sample[Array]:
    if method.extraction is None:
        return read_photos(photos, method.preprocessing.decode_size, method.read, title, progress)
    return extract_photos(photos, method.extraction, lambda got: kept_features(got.outputs), title, scheduler, progress)


def _sample(
    results: Iterable[tuple[Survey, T] | str], photos: Sequence[LabelledPhoto], title: str, progress: Progress
) -> Sample[T]:
    sample: Sample[T] = Sample([], [], [], {})
    for result, photo in zip(progress.track(results, title, len(photos)), photos, strict=True):
        if isinstance(result, str):
            sample.unreadable[photo.name] = result
            if len(sample.unreadable) <= _MOST_WARNINGS:
                progress.warn(f"Skipped {photo.path}: {result}")
        else:
            sample.photos.append(photo)
            sample.surveys.append(result[0])
            sample.values.append(result[1])
    if len(sample.unreadable) > _MOST_WARNINGS:
        progress.warn(f"Skipped {len(sample.unreadable):,} files in all. The report names them.")
    return sample


def learnable_labels(photos: Sequence[LabelledPhoto], progress: Progress) -> list[str]:
    """The labels that have a readable photo. Opens two photos a label, to refuse before the long work."""
    by_label = defaultdict(list)
    for photo in photos:
        by_label[photo.label].append(photo)
    problems = []

    def is_readable(photo: LabelledPhoto) -> bool:
        try:
            decode(photo.path, 1)
        except UnreadablePhotoError as error:
            problems.append(f"{photo.path}: {error}")
        else:
            return True
        return False

    found = map_in_order(lambda group: len(list(islice(filter(is_readable, group), 2))), by_label.values())
    readable = dict(zip(by_label, found, strict=True))
    if sum(count > 1 for count in readable.values()) < 2:
        counts = list_some(readable, lambda label: f"{label!r} has {('none', 'one', 'enough')[readable[label]]}")
        raise FieldkeyError(
            "A key tells classes apart, so it needs at least two labels with two readable photos each, and "
            f"better five or more. Here {counts or 'there are no training photos'}. Add photos, one subfolder a "
            f"label.{_deeper_labels(photos)}" + (f" One unreadable file is {min(problems)}" if problems else "")
        )
    sizes = list_some(by_label, lambda label: f"{label} ({len(by_label[label]):,})", _MOST_CLASSES)
    progress.note(f"The classes, with their numbers of photos: {sizes}.")
    if empty := [label for label in readable if not readable[label]]:
        progress.warn(f"Left out, since none of their photos can be read: {list_some(empty)}.")
    if single := [label for label in readable if readable[label] == 1]:
        progress.warn(f"One photo can be learnt but not scored. Add more of: {list_some(single)}.")
    return [label for label in readable if readable[label]]


def _deeper_labels(photos: Sequence[LabelledPhoto]) -> str:
    nested = [photo for photo in photos if photo.subfolder]
    if len({photo.label for photo in photos}) > 1 or len({photo.subfolder for photo in nested}) < 2:
        return ""
    folder = os.path.commonpath([photo.path.absolute() for photo in nested])
    return f" If the subfolders of {folder} are the labels, give that folder."


def seconds_to_read(method: Method, photos: int) -> float:
    """An estimate, from a few drawings on all cores."""
    drawing = Photo.of(draw_other_subject(0))
    list(map_in_order(method.read, [drawing] * core_count()))  # a runtime's first call is slow
    start, rounds = time.monotonic(), 2
    list(map_in_order(method.read, [drawing] * core_count() * rounds))
    return (time.monotonic() - start) * photos / (core_count() * rounds)

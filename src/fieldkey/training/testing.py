"""Score a key on separate photos, leaving out those that it has in effect been trained on."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fieldkey.arrays import Array, Floats, Ints
from fieldkey.dataset.duplicates.copies import Copy, copy_groups
from fieldkey.dataset.specimens import find_specimens
from fieldkey.dataset.survey import Survey
from fieldkey.decision import novelty
from fieldkey.decision.evidence import evidence_of
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.key.key import Key
from fieldkey.key.reading import Reading
from fieldkey.listing import list_some
from fieldkey.progress import Progress
from fieldkey.report.findings import Testing
from fieldkey.sources.labelled import LabelledPhoto
from fieldkey.tables.classes import ClassInfo
from fieldkey.tables.labels import match_labels
from fieldkey.training.assessment import Assessment, Untrained
from fieldkey.training.learning import Learnt
from fieldkey.training.reading import Sample


def spelt_as(photos: Sequence[LabelledPhoto], labels: Sequence[str]) -> list[LabelledPhoto]:
    """Classes are matched by name, never by position."""
    matches = match_labels({photo.label for photo in photos}, labels)
    return [replace(photo, label=matches.get(photo.label, photo.label)) for photo in photos]


def copies_among(copy_ids: Ints) -> list[Copy]:
    """Links that join these photos into the same groups, also where the copy that joined them is gone."""
    first: dict[int, int] = {}
    firsts = [first.setdefault(group, row) for row, group in enumerate(copy_ids.tolist())]
    return [Copy(earlier, row, exact=False) for row, earlier in enumerate(firsts) if earlier != row]


def find_leaks(
    photos: Sequence[LabelledPhoto],
    surveys: Sequence[Survey],
    copies: Sequence[Copy],
    first_test_row: int,
    pattern: re.Pattern[str] | None,
) -> dict[str, str]:
    """Why each leaked test photo is left out, by its name. The rows before `first_test_row` were trained on."""
    # train/Oak/1 and test/Oak/1 need not be one tree, so subfolders say nothing across a given split.
    specimens = find_specimens(
        [replace(photo, subfolder="") for photo in photos], surveys, copies, pattern, for_splitting=False
    ).ids
    leaks = {}
    for ids, relation in ((specimens, "Same specimen as"), (copy_groups(len(photos), copies), "A copy of")):
        trained = dict(zip(ids[:first_test_row], photos, strict=False))
        for group, photo in zip(ids[first_test_row:], photos[first_test_row:], strict=True):
            if group in trained:
                leaks[photo.name] = f"{relation} the training photo {trained[group].name}"
    return leaks


def readings_of(learnt: Learnt, sample: Sample[Array]) -> Sample[Reading]:
    """What the key's graph gives for these photos, from the features that the method has of them."""
    fitted, outputs = learnt.fitted, learnt.fitted.model.outputs(sample.values)

    def distances(new: Floats | None, known: Floats | None) -> Floats:
        if new is None or known is None:
            return np.zeros(len(sample.photos))
        return novelty.distances(new, fitted.exemplars(known, fitted.rows))

    logits = outputs.logits * learnt.scale
    subject = distances(outputs.subject, fitted.outputs.subject)
    conditions = distances(outputs.conditions, fitted.outputs.conditions)
    embeddings = logits if outputs.subject is None else outputs.subject
    readings = [
        Reading(evidence_of(logits[row], learnt.taxonomy, subject[row], conditions[row]), embeddings[row])
        for row in range(len(logits))
    ]
    return Sample(sample.photos, sample.surveys, readings, {})


def score(
    key: Key,
    sample: Sample[Reading],
    specimens: Ints,
    left_out: Mapping[str, str],
    classes: Mapping[str, ClassInfo],
    progress: Progress,
) -> Testing:
    """`classes` describes labels, above all those that the key lacks, as far as they are known."""
    if left_out:
        named = list_some(left_out, lambda name: f"{name} ({left_out[name]})", 4)
        progress.warn(f"Left out of the score, as they would flatter it: {named}.")
    kept = np.array([photo.name not in left_out for photo in sample.photos], bool)
    trained = np.isin([photo.label for photo in sample.photos], key.labels)
    scored = untrained = None
    if len(rows := np.flatnonzero(kept & trained)):
        answers = [key.decide(sample.values[row]) for row in rows]
        crops = [matches for row in rows if (matches := sample.values[row].crop_matches) is not None]
        scored = Assessment([sample.photos[row] for row in rows], answers, specimens[rows], key.taxonomy, crops)
    if len(rows := np.flatnonzero(kept & ~trained)):
        photos = [sample.photos[row] for row in rows]
        described = {photo.label: classes.get(photo.label, ClassInfo(photo.label)) for photo in photos}
        taxonomy = Taxonomy([_with_taxa(info, classes.get(info.label, info)) for info in key.taxonomy.classes])
        untrained = Untrained(photos, [key.decide(sample.values[row]) for row in rows], described, taxonomy)
    return Testing(scored, untrained, left_out)


def _with_taxa(info: ClassInfo, described: ClassInfo) -> ClassInfo:
    """The key may have been made without a table of classes, or with one that uses other names for the taxa."""
    return replace(info, genus=described.genus or info.genus, family=described.family or info.family)


def warn_of_other_labels(photos: Sequence[LabelledPhoto], labels: Sequence[str], progress: Progress) -> list[str]:
    """Returns the test labels that the key lacks."""
    tested = dict.fromkeys(photo.label for photo in photos)
    extra = [label for label in tested if label not in labels]
    if extra:
        progress.warn(f"The key lacks these labels, so their photos are reported apart: {list_some(extra)}.")
    if len(extra) < len(tested) and (missing := [label for label in labels if label not in tested]):
        progress.warn(f"There are no test photos of {list_some(missing)}.")
    return extra

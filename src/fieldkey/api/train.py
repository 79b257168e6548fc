"""From labelled photos to a key on disk."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fieldkey.api.outcome import Outcome, check_seed, command_line, optional_path
from fieldkey.arrays import Array
from fieldkey.auditing import checks
from fieldkey.auditing.examining import examine
from fieldkey.auditing.finding import summarise, write_findings
from fieldkey.dataset.conditions import conditions_of
from fieldkey.dataset.duplicates.copies import copy_groups, find_copies
from fieldkey.dataset.specimens import Specimens, find_specimens
from fieldkey.embedding.store import one_run
from fieldkey.errors import FieldkeyError
from fieldkey.key.manifest import MANIFEST
from fieldkey.listing import list_some
from fieldkey.outputs import OutputFolder
from fieldkey.progress import QUIET, Progress
from fieldkey.report.findings import Findings, PhotoMap, Training
from fieldkey.report.key_report import REPORT, write_report
from fieldkey.report.sheets import passes_for_sheets, write_sheets
from fieldkey.report.words import verdict
from fieldkey.studies.catalogue import is_network
from fieldkey.studies.settings import DEFAULTS, MethodOptions, Settings
from fieldkey.tables.labels import match_label
from fieldkey.training import shipping, testing
from fieldkey.training.assessment import Assessment
from fieldkey.training.cross_validation import Trial
from fieldkey.training.folds_table import write_folds
from fieldkey.training.interface import Budget
from fieldkey.training.learning import Learnt, learn, training_set
from fieldkey.training.plan import Plan, deadline_for, make_plan
from fieldkey.training.reading import Sample, Sources, as_list, read_for, read_photos, seconds_to_read
from fieldkey.training.resolution import method_for


@one_run()
def train(
    photos: Sources,
    output: str | Path,
    *,
    test: Sources = (),
    classes: str | Path | None = None,
    hold_out: str | None = None,
    specimen_pattern: str | None = None,
    method: str = "probe",
    effort: str = "standard",
    minutes: float | None = None,
    weights: str | Path | None = None,
    seed: int = 0,
    settings: Settings = DEFAULTS,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = QUIET,
) -> Outcome:
    """Make a key, with its report, in the folder `output`. An earlier key there is replaced.

    Args:
        photos: Folders with one subfolder a label, or tables with `file` and `label`.
        test: Separate photos to score the finished key on. Nothing is fitted or chosen on them.
        classes: A table of names, genera, families and hazards.
        hold_out: A table's column, such as `site`, whose values are held out one at a time.
        specimen_pattern: A regular expression that finds the specimen in a photo's name.
        minutes: The time that the whole run may take, for a method that can fit itself to it.
        weights: A local copy of the pretrained weights.
        settings: Departures from the method's defaults.
        scheduler: The address of a Dask scheduler, whose workers then get the photos and extract their features.
        force: Replace `output` even if fieldkey did not write it, it was changed, or it has classes that these lack.

    Raises:
        FieldkeyError: With the cause and the fix. An earlier key is then untouched.
    """
    target, deadline = Path(output), deadline_for(minutes)
    check_seed(seed)
    destination = OutputFolder(target, "key", force, progress)
    destination.check()
    plan = make_plan(photos, test, optional_path(classes), hold_out, specimen_pattern, progress)
    if lost := _lost_classes(target, plan.taxonomy.labels):
        destination.refuse_unless_forced(f"The key {target} has classes that these photos lack: {list_some(lost)}.")
    command = command_line(
        "search" if settings.trials else "train",
        as_list(photos),
        {
            "--test": [Path(source) for source in as_list(test)],
            "--classes": optional_path(classes),
            "--hold-out": hold_out,
            "--specimen-pattern": specimen_pattern,
            "--method": method,
            "--effort": None if effort == "standard" else effort,
            "--minutes": minutes,
            **settings.as_options(),
            "--seed": seed,
            "-o": target,
        },
    )
    options = MethodOptions(method, effort, optional_path(weights), seed, settings, minutes)
    return _train(plan, options, deadline, destination, command, scheduler, progress)


def _lost_classes(target: Path, labels: Sequence[str]) -> list[str]:
    """Return the labels of a key at `target` that a new key of `labels` would not have."""
    if not (target / MANIFEST).is_file():
        return []
    try:
        earlier = json.loads((target / MANIFEST).read_bytes())["labels"]
        return [label for label in earlier if match_label(label, labels) is None]
    except (ValueError, KeyError, TypeError):  # a damaged key is a changed one, and so is kept
        return []


def _train(
    plan: Plan,
    options: MethodOptions,
    deadline: float | None,
    destination: OutputFolder,
    command: str,
    scheduler: str | None,
    progress: Progress,
) -> Outcome:
    target = destination.path
    method = method_for(options, plan.train, scheduler, progress)
    if scheduler is not None and method.extraction is None:
        raise FieldkeyError(f"{method.name} learns from the pixels, on this machine. Leave --scheduler out.")
    if options.effort == "thorough" and scheduler is None:
        seconds = seconds_to_read(method, len(plan.train) + len(plan.test))
        progress.note(f"This will take about {math.ceil(seconds / 60)} min, less for photos that were read before.")
    if deadline and not is_network(method.name):
        progress.note("Only a network fits itself to --minutes. This method takes the time that it needs.")
    size = method.preprocessing.decode_size
    progress.note(f"Training on {len(plan.train):,} photos of {len(plan.taxonomy.labels)} classes.")
    sample = read_for(method, plan.train, "Reading photos", scheduler, progress)
    # Pixels are not worth holding until the key can take them, but features are.
    tested: Sample[Any] = (
        read_for(method, plan.test, "Reading test photos", scheduler, progress)
        if method.extraction
        else read_photos(plan.test, size, lambda photo: None, "Checking test photos", progress)
    )

    count = len(sample.photos)
    photos, surveys = sample.photos + tested.photos, sample.surveys + tested.surveys
    copies = find_copies(surveys)
    copy_ids = copy_groups(len(photos), copies)
    specimens = find_specimens(sample.photos, sample.surveys, testing.copies_among(copy_ids[:count]), plan.pattern)
    for note in specimens.notes:
        progress.note(note)

    data = training_set(sample, plan.taxonomy.labels, specimens.ids)
    conditions = conditions_of(sample.photos, plan.hold_out) if plan.hold_out else None
    budget = Budget(deadline, len(tested.photos) + passes_for_sheets(len(data.labels)))
    learnt = learn(method, data, plan.taxonomy, conditions, options.seed, progress, budget)
    for note in learnt.fitted.model.record.notes:
        progress.note(note)
    new_key = shipping.new_key(learnt, sample.photos, options.seed, command)

    tests, unreadable = None, sample.unreadable | tested.unreadable
    key = new_key.open(target)
    if tested.photos:
        readings = (
            testing.readings_of(learnt, tested)
            if method.extraction
            else read_photos(tested.photos, size, key.read, "Testing", progress)
        )
        leaks = testing.find_leaks(photos, surveys, copies, count, plan.pattern)
        test_copies = testing.copies_among(copy_ids[count:][[p.name not in readings.unreadable for p in tested.photos]])
        test_specimens = find_specimens(readings.photos, readings.surveys, test_copies, plan.pattern)
        tests = testing.score(key, readings, test_specimens.ids, leaks, plan.classes, progress)
        unreadable |= readings.unreadable

    with progress.task("Writing the key and its report", 1):
        familiar = _assessment(sample, learnt, learnt.familiar)
        audit = [
            *checks.copies(photos, copy_ids, count),
            *examine(sample, learnt, familiar.answers, options.seed),
        ]
        training = _training(sample, learnt, specimens, familiar, summarise(audit), plan.hold_out, options.seed)
        outputs, known = learnt.fitted.outputs, learnt.fitted.known
        photo_map = PhotoMap(outputs.embeddings[known], [sample.photos[row].label for row in known])
        findings = Findings(target.resolve().name, new_key.manifest, command, training, tests, photo_map, unreadable)
        with destination.writing() as folder:
            new_key.write(folder)
            write_report(folder, findings)
            write_findings(folder / "audit.csv", audit, with_paths=False)
            write_folds(folder, sample, learnt)
            write_sheets(folder, key, learnt.fitted, sample.photos, familiar.confusion)
    method.forget()
    return Outcome(target, target / REPORT, verdict(findings), findings.metrics(), unreadable)


def _assessment(sample: Sample[Array], learnt: Learnt, trial: Trial) -> Assessment:
    specimens = learnt.fitted.data.specimens[trial.rows]
    photos = [sample.photos[row] for row in trial.rows]
    crops = [learnt.fitted.crop_matches[row] for row in trial.rows] if learnt.fitted.crop_matches else ()
    return Assessment(photos, learnt.answers(trial.for_scores), specimens, learnt.taxonomy, crops)


def _training(
    sample: Sample[Array],
    learnt: Learnt,
    specimens: Specimens,
    familiar: Assessment,
    audit: Sequence[str],
    hold_out: str,
    seed: int,
) -> Training:
    data = learnt.fitted.data
    class_of_specimen = np.unique(np.c_[data.classes, data.specimens], axis=0)[:, 0]
    counts = np.bincount(class_of_specimen, minlength=len(data.labels)).tolist()
    return Training(
        familiar=familiar,
        new=_assessment(sample, learnt, learnt.new),
        held_out_column=hold_out,
        optimistic=specimens.by_photo,
        specimens_known=specimens.known,
        specimen_notes=specimens.notes,
        specimens_a_class=dict(zip(data.labels, counts, strict=True)),
        audit=audit,
        record=learnt.fitted.model.record,
        fitted_once=not learnt.fitted.method.refits,
        unknown_hazards=learnt.unknown_hazards(),
        learning_curve=learnt.learning_curve(seed),
    )

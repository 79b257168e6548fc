"""Make a key that gives a number, which is what `train` does with `predict`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fieldkey.api.outcome import Outcome
from fieldkey.dataset.plan import Plan, Sources, as_list, common_frame
from fieldkey.dataset.specimens import compile_pattern
from fieldkey.embedding.features import Features
from fieldkey.errors import FieldkeyError
from fieldkey.key.stored import FOLDS_TABLE, KEPT_FEATURES
from fieldkey.outputs import OutputFolder
from fieldkey.progress import Progress
from fieldkey.report.key_report import REPORT
from fieldkey.report.value_report import ValueFindings, verdict, write_value_report
from fieldkey.sources.labelled import LabelledPhoto, with_unique_names
from fieldkey.sources.value_tables import read_value_table
from fieldkey.spreadsheet import write_csv
from fieldkey.tables.reading import normalise_column
from fieldkey.training.frozen import FrozenMethod
from fieldkey.training.growing import EarlierKey, crop_frame, features_to_keep
from fieldkey.training.value_key import new_value_key
from fieldkey.training.values import FEWEST_SPECIMENS, ValueModel, test_part


def column_to_predict(predict: str | None, earlier: Sequence[EarlierKey]) -> str | None:
    """Return the number that a run is to learn, which keys among its sources name too; or None for classes."""
    names = [key.manifest.thresholds.quantity and key.manifest.labels[0] for key in earlier]
    wanted = next(filter(None, names), predict)
    if wanted is not None and not normalise_column(wanted):
        raise FieldkeyError("--predict needs the name of a column that holds numbers.")
    for key, name in zip(earlier, names, strict=True):
        if wanted and normalise_column(name or "") != normalise_column(predict or wanted):
            gives = f"gives {name!r}" if name else "names classes"
            raise FieldkeyError(f"The key {key.path} {gives}, so it cannot learn {predict or wanted!r}. Leave it out.")
    return wanted


def plan_values(
    tables: Sequence[str | Path],
    test: Sources,
    column: str,
    specimen_pattern: str | None,
    earlier: Sequence[EarlierKey],
    progress: Progress,
) -> tuple[Plan, str]:
    """List the photos that have a number, and return them with its unit."""
    trained, tested = list[LabelledPhoto](), list[LabelledPhoto]()
    units = {key.manifest.thresholds.quantity.unit for key in earlier if key.manifest.thresholds.quantity}
    for place, table in enumerate([*tables, *as_list(test)]):
        read, unit = read_value_table(Path(table), column)
        for warning in read.warnings:
            progress.warn(warning)
        units.add(unit)
        trained += read.train if place < len(tables) else []
        tested += read.test if place < len(tables) else read.test or read.train
    if not earlier and len(trained) < FEWEST_SPECIMENS:
        raise FieldkeyError(
            f"To learn a number takes {FEWEST_SPECIMENS} photos at least, and better a hundred. Here {len(trained)} "
            f"training photos have a {column}. Add more."
        )
    named = with_unique_names(trained + tested)
    pattern = None if specimen_pattern is None else compile_pattern(specimen_pattern, trained)
    plan = Plan(named[: len(trained)], named[len(trained) :], [column], pattern=pattern)
    frame = earlier[0].manifest.crop_frame if earlier else None
    return plan.at_frame(common_frame(plan.train, frame, progress)), max(units)


def write_value_key(
    method: FrozenMethod,
    features: Features,
    unit: str,
    destination: OutputFolder,
    command: str,
    seed: int,
    earlier: Sequence[EarlierKey],
) -> Outcome:
    """Fit, measure and write the key. `earlier` has the keys among the sources, whose photos `features` holds too."""
    dataset, progress = features.dataset, destination.progress
    for note in dataset.notes:
        progress.note(note)
    model = ValueModel(method.backbone, features, unit, seed, progress)
    with progress.task("Writing the key and its report", 1):
        key = new_value_key(model, method.effort, seed, command, crop_frame(dataset, earlier))
        parts = {"held_out": (dataset, model.held_out)}
        if test := test_part(features):
            parts["test"] = test.dataset, model.estimate(test)
        findings = ValueFindings(destination.path.resolve().name, key.manifest, command, parts)
        if earlier:
            old = {photo.survey.digest for photo in earlier[0].features.dataset.photos}
            is_old = np.array([photo.survey.digest in old for photo in dataset.photos])
            if len(set(model.folds[is_old])) > 1:
                findings = replace(findings, before=model.held_out_with(is_old))
        with destination.writing() as folder:
            key.write(folder)
            features_to_keep(features).save(folder / KEPT_FEATURES)
            write_value_report(folder, findings)
            rows = zip(dataset.photos, dataset.specimens + 1, model.folds + 1, strict=True)
            folds = ([photo.name, specimen, fold, photo.survey.fingerprint] for photo, specimen, fold in rows)
            write_csv(folder / FOLDS_TABLE, ["file", "specimen", "fold", "fingerprint"], folds)
    path = destination.path
    return Outcome(path, path / REPORT, verdict(findings), findings.metrics(), dict(dataset.unreadable))

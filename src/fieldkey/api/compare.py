"""Compare methods, or repeat a study, on the user's photos."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fieldkey.api.outcome import Outcome, check_seed, command_line
from fieldkey.dataset.plan import Sources, as_list, make_plan, optional_path
from fieldkey.errors import FieldkeyError
from fieldkey.outputs import OutputFolder
from fieldkey.progress import QUIET, Progress
from fieldkey.studies.catalogue import is_network, method_name
from fieldkey.studies.compare.contest import Contest
from fieldkey.studies.compare.field import survey_field
from fieldkey.studies.compare.outside import outside_result, read_predictions
from fieldkey.studies.compare.protocols import DEFAULT_KEY, FIVE_FOLDS, Entry, Study, study_named
from fieldkey.studies.compare.study_parts import segmentations, snake_grid
from fieldkey.studies.networks.recipes import TIMM_PREFIX
from fieldkey.studies.report.results import Comparison
from fieldkey.studies.report.writing import REPORT, write_comparison
from fieldkey.studies.settings import DEFAULTS, MethodOptions, deadline_for
from fieldkey.tables.classes import ClassInfo
from fieldkey.training.frozen import EFFORTS

_REPORT_SECONDS_AN_ENTRY = 1.5


def compare(
    photos: Sources,
    output: str | Path,
    *,
    study: str | None = None,
    methods: Sequence[str] = (),
    test: Sources = (),
    classes: str | Path | None = None,
    predictions: Sources = (),
    specimen_pattern: str | None = None,
    minutes: float | None = None,
    paper_recipes: bool = False,
    weights: str | Path | None = None,
    seed: int = 0,
    force: bool = False,
    progress: Progress = QUIET,
) -> Outcome:
    """Run every method on the same splits by specimen, and write one page. An interrupted run resumes.

    Args:
        study: `bark`, `snakes`, `palms`, `seeds` or `leaves`.
        methods: More methods, or the only ones. `probe:fast` and `probe:thorough` name the default's efforts.
        test: Photos to score on, in place of the protocol's own splits.
        predictions: Tables of other tools' answers, with `file` and `best_match` or `prediction`.
        minutes: The time for the whole run, shared out among the methods.
        paper_recipes: Use the papers' own settings, which want a GPU, for those that suit a CPU.
        weights: A folder of pretrained weights: `METHOD.safetensors` or `.pth`, and DINOv2's `model.safetensors`.
    """
    target, deadline = Path(output), deadline_for(minutes)
    check_seed(seed)
    protocol = _protocol(study, [methods] if isinstance(methods, str) else methods, paper_recipes)
    destination = OutputFolder(target, "comparison", force, progress)
    destination.check()
    if weights is not None and not Path(weights).is_dir():
        raise FieldkeyError(f"--weights names {weights}, which is not a folder. Put METHOD.safetensors in one.")
    if weights is not None and not any(_weights_of(entry, Path(weights)) for entry in protocol.entries):
        raise FieldkeyError(f"--weights names {weights}, which holds no METHOD.safetensors for any of these methods.")
    plan = make_plan(photos, test, optional_path(classes), None, specimen_pattern, progress)
    outside = {Path(path): read_predictions(Path(path), plan.train + plan.test) for path in as_list(predictions)}
    field = survey_field(plan, seed, progress)
    entries = _without_repeats([replace(entry, scheme=field.settled(entry.scheme)) for entry in protocol.entries])
    for entry in entries:
        field.rounds(entry.scheme)  # refuses now what cannot be split

    contest = Contest(field, protocol.changes, minutes, progress)
    weights_left = [entry.weight for entry in entries]
    if protocol.grid:
        weights_left.insert(1, protocol.grid_weight)

    def next_share() -> float | None:
        """Time that earlier methods did not use goes to the later ones."""
        total, weight = sum(weights_left), weights_left.pop(0)
        reporting = _REPORT_SECONDS_AN_ENTRY * len(entries)
        return None if deadline is None else (deadline - reporting - time.monotonic()) * weight / total

    results, grid = [], None
    for entry in entries:
        options = MethodOptions(
            entry.method, entry.effort, _weights_of(entry, optional_path(weights)), seed, entry.settings, minutes
        )
        results.append(contest.run(entry, options, next_share()))
        if protocol.grid and grid is None:
            grid = snake_grid(contest, field.settled(protocol.grid), next_share())
    results += [outside_result(path, answers, field, entries[0].scheme) for path, answers in outside.items()]
    if not any(result.fits for result in results):
        raise FieldkeyError(f"Every method failed. {results[0].title}: {results[0].failure}")

    given = {
        "--study": study,
        "--method": [methods] if isinstance(methods, str) else list(methods),
        "--test": [Path(source) for source in as_list(test)],
        "--classes": optional_path(classes),
        "--predictions": list(outside),
        "--specimen-pattern": specimen_pattern,
        "--minutes": minutes,
        "--paper-recipes": paper_recipes,
        "--seed": seed,
        "-o": target,
    }
    comparison = Comparison(
        title=f"The {protocol.name} study on these photos" if study else "A comparison of methods",
        citation=protocol.citation,
        paper=protocol.paper,
        command=command_line("compare", as_list(photos), given),
        photos=field.photos,
        classes=field.data.classes,
        specimens=field.data.specimens,
        taxonomy=field.taxonomy,
        untrained=[(photo, plan.classes.get(photo.label, ClassInfo(photo.label))) for photo in field.untrained],
        results=results,
        grid=grid,
        notes=field.notes,
        cautions=field.cautions(by_group=entries[0].scheme.by_group),
        segmentations=segmentations(field) if protocol.segmentations else [],
        unreadable=field.unreadable,
    )
    with progress.task("Writing the report", 1), destination.writing() as folder:
        summary, metrics = write_comparison(folder, comparison)
    if not any(result.failure for result in results):  # else a second run need only try those again
        contest.forget()
    return Outcome(target, target / REPORT, summary, metrics, dict(field.unreadable))


def _protocol(study: str | None, methods: Sequence[str], paper_recipes: bool) -> Study:
    if study is None and not methods:
        raise FieldkeyError("Say what to compare: --study NAME, or --method NAME once for each method.")
    if paper_recipes and study is None:
        raise FieldkeyError("--paper-recipes needs a --study, whose recipes they are.")
    protocol = Study("", ()) if study is None else study_named(study, paper_recipes)
    scheme = protocol.entries[0].scheme if protocol.entries else FIVE_FOLDS
    added = []
    for typed in methods:
        name, _, effort = typed.lower().partition(":")
        if name == "probe" and effort in EFFORTS:
            added.append(Entry(f"probe:{effort}", "probe", scheme, effort=effort))
        else:
            name = method_name(typed)
            title = DEFAULT_KEY if study and name == "probe" else name
            if any(entry.title == title and entry.settings != DEFAULTS for entry in protocol.entries):
                title += ", its own defaults"
            added.append(Entry(title, name, scheme, least_seconds=20))
    # Methods that take what they take go first, so that those that fit their schedule know what is left.
    return replace(protocol, entries=(*protocol.entries, *sorted(added, key=lambda entry: is_network(entry.method))))


def _without_repeats(entries: Sequence[Entry]) -> list[Entry]:
    first: dict[object, Entry] = {}
    for entry in entries:
        first.setdefault((entry.title, entry.scheme), entry)
    return list(first.values())


def _weights_of(entry: Entry, folder: Path | None) -> Path | None:
    if folder is None or entry.settings.pretrained is False:
        return None
    if entry.method == "probe":
        return folder if any(folder.glob("model.safetensors")) or any(folder.glob("dinov2-*")) else None
    names = dict.fromkeys([entry.method.removeprefix(TIMM_PREFIX), entry.method.replace("dpxception", "xception")])
    files = (folder / f"{name}{suffix}" for name in names for suffix in (".safetensors", ".pth"))
    return next((path for path in files if path.is_file()), None)

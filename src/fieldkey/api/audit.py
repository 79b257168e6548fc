"""Look for what is wrong with a collection of photos, without making a key."""

from collections import Counter
from pathlib import Path

from fieldkey.api.outcome import Outcome, check_seed, optional_path
from fieldkey.auditing import checks
from fieldkey.auditing.examining import examine
from fieldkey.auditing.finding import UNREADABLE, Finding, by_kind, summarise, write_findings
from fieldkey.dataset.duplicates.copies import find_copies
from fieldkey.dataset.specimens import find_specimens
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.outputs import OutputFolder
from fieldkey.progress import QUIET, Progress
from fieldkey.report.page import write_page
from fieldkey.studies.settings import MethodOptions
from fieldkey.tables.classes import ClassInfo
from fieldkey.training.learning import learn, training_set
from fieldkey.training.plan import make_plan
from fieldkey.training.reading import Sources, as_list, read_for
from fieldkey.training.resolution import method_for

_MOST_SHOWN = 48


def audit(
    photos: Sources,
    output: str | Path | None = None,
    *,
    test: Sources = (),
    specimen_pattern: str | None = None,
    weights: str | Path | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    force: bool = False,
    progress: Progress = QUIET,
) -> Outcome:
    """Write `audit.html` and `audit.csv`, by default to `NAME-audit` in this folder.

    `metrics` of the outcome counts the findings of each kind.
    """
    check_seed(seed)
    plan = make_plan(photos, test, None, None, specimen_pattern, progress)
    name = Path(as_list(photos)[0]).resolve().stem
    target = Path(output or f"{name}-audit")
    destination = OutputFolder(target, "audit", force, progress)
    destination.check()
    method = method_for(MethodOptions(weights=optional_path(weights), seed=seed), plan.train, scheduler, progress)
    given = plan.train + plan.test
    sample = read_for(method, given, "Reading photos", scheduler, progress)
    specimens = find_specimens(sample.photos, sample.surveys, find_copies(sample.surveys), plan.pattern)
    labels = list(dict.fromkeys(photo.label for photo in sample.photos))
    taxonomy = Taxonomy([ClassInfo(label) for label in labels])
    learnt = learn(method, training_set(sample, labels, specimens.ids), taxonomy, None, seed, progress)

    first_test_row = sum(photo.name not in sample.unreadable for photo in plan.train)
    findings = [
        *checks.copies(sample.photos, specimens.copy_ids, first_test_row),
        *examine(sample, learnt, learnt.answers(learnt.familiar.for_scores), seed),
        *(Finding(UNREADABLE, sample.unreadable[p.name], [p]) for p in given if p.name in sample.unreadable),
    ]
    summary = summarise(findings)
    with destination.writing() as folder:
        write_findings(folder / "audit.csv", findings, with_paths=True)
        write_page(
            folder / "audit.html",
            "audit.html",
            name=name,
            photos=len(given),
            summary=summary,
            groups=by_kind(findings),
            most=_MOST_SHOWN,
            specimen_notes=specimens.notes,
        )
    counts = dict(Counter(finding.kind.code for finding in findings))
    return Outcome(target, target / "audit.html", summary, counts, sample.unreadable)

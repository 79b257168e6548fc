"""Run every check of the audit on photos that a method has learnt from."""

from collections.abc import Sequence

from fieldkey.arrays import Array
from fieldkey.auditing import checks
from fieldkey.auditing.finding import Finding
from fieldkey.auditing.shortcuts import shortcuts
from fieldkey.decision.answer import Answer
from fieldkey.training.learning import Learnt, specimen_splits
from fieldkey.training.reading import Sample


def examine(sample: Sample[Array], learnt: Learnt, held_out: Sequence[Answer], seed: int) -> list[Finding]:
    """All findings but copies, which are looked for among the test photos too."""
    data, trial = learnt.fitted.data, learnt.familiar
    scored = [sample.photos[row] for row in trial.rows]
    findings = [
        *checks.wrong_labels(scored, held_out),
        *shortcuts(sample.photos, sample.surveys, data.classes, data.specimens, specimen_splits(data, seed)),
        *checks.poor_photos(sample.photos, sample.surveys, data.classes),
        *checks.thin_classes(sample.photos, data.classes, data.specimens),
    ]
    if (distances := trial.for_scores.subject_distances) is not None:
        named = {finding.photos[0].name for finding in findings if finding.kind.code == "outlier"}
        findings += [found for found in checks.outliers(scored, distances) if found.photos[0].name not in named]
    return findings

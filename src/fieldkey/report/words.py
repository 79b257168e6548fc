"""The findings in plain sentences, for the report and the terminal alike."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from fieldkey.decision.decide import NO_NOVELTY_NOTICE, OWN_SPECIES_NOTICE
from fieldkey.decision.rules import NEVER
from fieldkey.listing import list_some
from fieldkey.report.findings import Findings
from fieldkey.training.assessment import Assessment, Tally, Untrained
from fieldkey.training.calibration import Training
from fieldkey.training.growing import Growth
from fieldkey.training.metrics import confused_pairs, enough_specimens

FEW_SPECIMENS = 10
_GAIN_WORTH_HAVING = 0.015
_GAP_WORTH_CLOSING = 0.04
_PAIRS_NAMED, _CLASSES_NAMED = 3, 60


def percent(share: float | None, digits: int = 1) -> str:
    """Write a share as a percentage, or a dash where there is none."""
    return "–" if share is None or math.isnan(share) else f"{share:.{digits}%}"


def _accuracy(assessment: Assessment) -> str:
    accuracy = assessment.accuracy
    return f"{percent(accuracy.value)} (95% interval {percent(accuracy.low)} to {percent(accuracy.high)})"


def _too_few(assessment: Assessment) -> str:
    return (
        f"{int(assessment.right.sum()):,} of {len(assessment.photos):,} best matches were right, but so few specimens "
        "cannot tell a good key from a lucky one."
    )


def _measured(assessment: Assessment) -> str:
    too_few = assessment.standing == "too_few"
    return _too_few(assessment) if too_few else f"the best match was right for {_accuracy(assessment)}."


def _warning(findings: Findings, decisive: Assessment) -> str:
    if decisive.standing == "too_few":
        return "Do not rely on this key yet: the photos are too few to tell how good it is. Photograph more specimens."
    if decisive is findings.test:
        return (
            "Do not use this key on photos like the test photos: there it does no better than chance, which would "
            f"score {percent(decisive.chance)}. They may differ from its training photos, or the labels be mixed up."
        )
    return (
        f"Do not use this key: it does no better than chance, which would score {percent(decisive.chance)}. "
        "The labels may be mixed up, the photos too few, or the classes alike in photos."
    )


def verdict(findings: Findings) -> list[str]:
    """Write the sentences to read if one reads nothing else. Of a key that may be guessing, they promise nothing."""
    main, decisive, training, testing = findings.main, findings.decisive, findings.training, findings.testing
    doubtful = findings.is_doubtful
    lines = [_warning(findings, decisive)] if decisive and doubtful else []
    if findings.growth:
        lines += _growth(findings.growth)
    if test := findings.test:
        lines.append(
            f"On the separate test photos, {_too_few(test)}"
            if test.standing == "too_few"
            else f"On {len(test.photos):,} separate test photos, the best match is right for {_accuracy(test)}."
        )
    if training:
        lines += _training_verdict(training, promising=not doubtful)
    if decisive and not doubtful:
        lines.append(_identified(decisive))
    if main and main.taxonomy.has_hazards:
        misses, alarms = main.hazard_misses, main.false_alarms
        lines.append(
            f"{misses.count:,} of {misses.of:,} photos of hazardous classes got no warning, and "
            f"{alarms.count:,} of the {alarms.of:,} others got one. {OWN_SPECIES_NOTICE}"
        )
    if training and decisive is training.familiar and not doubtful:
        lines.append("The thresholds were set on the held-out training photos, so new ones may fare a little worse.")
    if testing and testing.untrained:
        lines.append(_untrained(testing.untrained))
    if findings.manifest.thresholds.min_confidence == NEVER:
        lines.append("Its confident answers were too few or too often wrong, so it never says “identified”.")
    if findings.manifest.thresholds.max_subject_distance is None:
        lines.append(NO_NOVELTY_NOTICE)
    if training and not test:
        lines.append(
            "This key has not been tested in the field. Score it on separate photos, with `train --test` or "
            "`evaluate`, before you rely on it."
        )
    return lines


def _growth(growth: Growth) -> list[str]:
    """Say whether the new key is better than the earlier, and how each class fares."""
    old, added = list(growth.before), [label for label in growth.after if label not in growth.before]

    def right(tallies: Mapping[str, Tally], labels: Sequence[str]) -> str:
        return percent(Tally(*(sum(getattr(tallies[n], part) for n in labels) for part in ("count", "of"))).share)

    standing = {"better": "better than", "worse": "worse than", "alike": "as good as"}[growth.on_old]
    line = (
        f"On the {len(old):,} classes that both have, the new key is {standing} {growth.earlier}"
        f"{', as far as these photos can tell' * (growth.on_old == 'alike')}: on the same held-out photos it is right "
        f"for {right(growth.after, old)}, against {right(growth.before, old)}."
    )
    if added:
        line += f" It also knows {len(added):,} more, on which it is right for {right(growth.after, added)}."
    if growth.relabelled:
        line += f" Photos whose label was corrected: {growth.relabelled:,}."

    def change(label: str) -> str:
        before = percent(growth.before[label].share, 0) if label in growth.before else "new"
        return f"{label} {before} → {percent(growth.after[label].share, 0)}"

    return [line, f"Each class, before and after: {list_some([*added, *old], change, _CLASSES_NAMED)}."]


def _training_verdict(training: Training, *, promising: bool) -> list[str]:
    column = training.held_out_column
    held_out = f"a whole {column} at a time" if column else "whole clusters of look-alike photos"
    if column and training.fitted_once:
        held_out = f"just one {column}, with {len(set(training.new.truth))} of the classes"
    familiar, new = training.familiar, training.new
    if promising and familiar.standing == "above_chance":
        lines = [
            f"On photos like these, expect {_accuracy(familiar)}. That is for more photos from the same "
            + (
                "places and cameras, of other specimens."
                if training.specimens_known
                else "places and cameras; it is too high if several of your photos show one specimen."
            )
        ]
    else:
        lines = [f"On held-out training photos, {_measured(familiar)}"]
    if promising and familiar.standing == "above_chance" and new.standing != "too_few":
        lines.append(
            f"In new conditions, expect nearer {_accuracy(new)}. That held out {held_out}, "
            + (
                f"and applies to a {column} that the key has not seen."
                if column
                else "and applies to another site, season or camera; it is too low if your photos already span many."
            )
        )
    else:
        lines.append(f"In the trial of new conditions, which held out {held_out}, {_measured(new)}")
    if unscored := [info for info, n in zip(familiar.taxonomy.classes, familiar.scores.photos, strict=True) if not n]:
        named = list_some(unscored, lambda info: info.label + " (hazardous)" * bool(info.hazard))
        lines.append(f"No figure or threshold covers these classes, whose specimens were too few to hold out: {named}.")
    if training.optimistic:
        lines.append("These figures are optimistic: specimens were too few to keep each on one side of a split.")
    if median(training.specimens_a_class.values()) < FEW_SPECIMENS:
        lines.append(
            "So few photos show little: the intervals are wide, and the key's sense of when it does not know "
            "is rough. Treat it as a trial."
        )
    return lines


def _identified(assessment: Assessment) -> str:
    if not assessment.identified.count:
        return "It said “identified” of none of the photos."
    return (
        f"It says “identified” of {percent(assessment.identified.share, 0)} of photos, and is then right "
        f"{percent(assessment.identified_right.share)} of the time."
        + " Of the rest it says that it is not sure."
        * (assessment.identified.count < assessment.identified.of)
    )


def _untrained(untrained: Untrained) -> str:
    text = (
        f"{len(untrained.photos):,} photos have labels that the key lacks. It wrongly said “identified” of "
        f"{percent(untrained.identified.share)} of them."
    )
    for rank in ("genus", "family"):
        if (landed := untrained.lands_in(rank)).of:
            text += (
                f" Of the {landed.of:,} whose {rank} the key has, the best match is in that {rank} for "
                f"{percent(landed.share)}."
            )
    return text


def photograph_next(training: Training) -> list[str]:
    """List what to photograph next, the most useful first."""
    advice = []
    counts = training.specimens_a_class
    enough = enough_specimens(list(counts.values()))
    if thin := sorted((label for label in counts if counts[label] < enough), key=lambda label: counts[label]):
        named = list_some(thin, lambda label: f"{label} ({counts[label]})")
        advice.append(f"More specimens of the thin classes: {named}.")
    familiar = training.familiar
    labels, confusion = familiar.taxonomy.labels, familiar.confusion
    for first, second in confused_pairs(confusion)[:_PAIRS_NAMED]:
        if (mistakes := confusion[first, second] + confusion[second, first]) > 1:
            advice.append(
                f"{labels[first]} and {labels[second]}, showing what tells them apart: they were taken for "
                f"each other {mistakes} times."
            )
    if familiar.standing == "too_few":  # differences between such figures are noise
        return advice or ["More specimens of every class."]
    if (gap := familiar.accuracy.value - training.new.accuracy.value) >= _GAP_WORTH_CLOSING:
        advice.append(f"Other places, light and cameras: accuracy falls by {gap * 100:.0f} points in new conditions.")
    if len(curve := training.learning_curve) > 1:
        gain = curve[-1][1] - curve[-2][1]
        step = f"going from {curve[-2][0]:,} to {curve[-1][0]:,} photos changed accuracy by {gain * 100:+.1f} points"
        advice.append(
            f"More photos of every class: {step}."
            if gain >= _GAIN_WORTH_HAVING
            else f"More photos of the same kind will add little: {step}."
        )
    return advice

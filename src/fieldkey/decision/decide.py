"""Decide an answer's status, reason and hazard.

The app's `engine/decide.js` and the ONNX example copy these rules. `tests/vectors/answers.json` tests all three.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fieldkey.arrays import Bools, Floats, Ints
from fieldkey.decision.answer import Answer, Candidate, HazardLevel, Status
from fieldkey.decision.evidence import Evidence, evidence_of, pooled
from fieldkey.decision.rules import Rules, beyond
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.decision.values import decide_value

OWN_SPECIES_NOTICE = (
    "This key knows only its own species: a dangerous one that it never saw can pass without a warning."
)
NO_NOVELTY_NOTICE = "This key cannot tell other subjects from its own."
NOT_EXPECTED = "Not expected here:"
WARNING_HOLDS = "The warning holds all the same."
REASONS = {
    "clear_match": "A clear match.",
    "genus_only": "The genus is clear, but the species is not.",
    "family_only": "The family is clear, but the genus is not.",
    "low_confidence": "No label is likely enough. Try another photo.",
    "weak_match": "A weaker match than the key's own photos give. It may be a species that the key lacks.",
    "other_conditions": "The light, background or scale is unlike the key's photos, so the match may mislead.",
    "other_subject": "This looks like nothing that the key was trained on.",
    "not_on_list": "It looks most like a label that is not on the local list.",
    "decided_by_list": "The local list decided this. From the photo alone, the key would be less sure.",
    "photos_disagree": "The photos point to different labels. Check that they show one specimen.",
}

_ODDS_OF_UNLISTED = 0.01  # a local list makes other labels unlikely, never impossible
_DIGITS = 4


class _Ruling(NamedTuple):
    status: Status
    reason_code: str
    answer: str = ""
    rank: str = ""


class _Judgement(NamedTuple):
    """An answer that still lacks its warning, the hazardous classes that it cannot rule out, and if one is likely."""

    answer: Answer
    suspects: Bools
    likely: bool


def decide(evidence: Evidence, rules: Rules, taxonomy: Taxonomy, listed: Bools | None = None) -> Answer:
    """Return the answer for one photo, with no file name. `listed` marks the labels of a local list."""
    if rules.quantity:
        return decide_value([evidence], np.zeros(1, int), rules)
    answer = _with_hazard(*_judge(evidence, rules, taxonomy, listed), taxonomy)
    return _with_unexpected(answer, evidence, rules, taxonomy, listed)


def decide_together(
    photos: Sequence[Evidence], copy_ids: Ints, rules: Rules, taxonomy: Taxonomy, listed: Bools | None = None
) -> Answer:
    """Return one answer for a specimen. Photos of another subject, such as its tag, are passed over."""
    if rules.quantity:
        return decide_value(photos, copy_ids, rules)
    singly = [_judge(photo, rules, taxonomy, None) for photo in photos]
    rows = [row for row, each in enumerate(singly) if each.answer.status != "unknown"] or list(range(len(photos)))
    evidence = pooled([photos[row] for row in rows], copy_ids[rows], taxonomy)
    answer, suspects, likely = _judge(evidence, rules, taxonomy, listed, [photos[row] for row in rows])
    if len({each.answer.answer for each in singly if each.answer.status == "identified"}) > 1:
        reason = _reason(REASONS["photos_disagree"], rules, taxonomy)
        answer = replace(answer, status="unsure", answer="", rank="", reason=reason, reason_code="photos_disagree")
        suspects = taxonomy.hazardous
    # A mean must not drown what one photo shows. A photo that was passed over counts by what it most resembles.
    seen = np.isin(taxonomy.labels, [each.answer.best_match for each in singly])
    for row in rows:
        seen |= photos[row].probabilities >= rules.min_candidate
        likely |= singly[row].likely
    answer = _with_hazard(answer, suspects | (seen & taxonomy.hazardous), likely, taxonomy)
    answer = _with_unexpected(answer, evidence, rules, taxonomy, listed)
    for each in singly:
        if each.answer.status == "higher_taxon":
            seen |= _members(each.answer, taxonomy)
    return replace(answer, seen_labels=tuple(taxonomy.labels[index] for index in np.flatnonzero(seen)))


def unreadable(reason: str, code: str, rules: Rules, taxonomy: Taxonomy) -> Answer:
    """Return the answer for a file that cannot be read, which rules out no hazard."""
    answer = Answer("", "unreadable", "", "", None, (), "", _reason(reason, rules, taxonomy), code)
    answer = replace(answer, quantity=rules.quantity.name) if rules.quantity else answer
    return _with_hazard(answer, taxonomy.hazardous, False, taxonomy)


def _judge(
    evidence: Evidence, rules: Rules, taxonomy: Taxonomy, listed: Bools | None, photos: Sequence[Evidence] = ()
) -> _Judgement:
    """Judge the evidence, and let a local list settle its doubt. `photos` are those that it was pooled from."""
    best = int(evidence.logits.argmax())
    unaided = _rule(evidence, best, rules, taxonomy)
    everywhere = _judgement(evidence, best, unaided, rules, taxonomy)
    if listed is None:
        return everywhere
    # A dangerous species can turn up where no list has it, so the list settles nothing against one.
    best_matches = [best, *(photo.logits.argmax() for photo in photos)]
    if (taxonomy.hazardous & ~listed)[best_matches].any():
        if listed[best] or unaided.reason_code in ("other_subject", "other_conditions"):
            return everywhere
        return _judgement(evidence, best, _Ruling("unsure", "not_on_list"), rules, taxonomy)
    logits = evidence.logits + np.where(listed, 0, np.log(_ODDS_OF_UNLISTED))
    local = evidence_of(
        logits, taxonomy, evidence.subject_distance, evidence.conditions_distance, evidence.match_distances
    )
    local_best = int(np.where(listed, logits, -np.inf).argmax())
    ruling = _rule(local, local_best, rules, taxonomy)
    # A list settles doubt. It does not overrule what the key would stand behind without it.
    if unaided.answer and not _members(everywhere.answer, taxonomy)[local_best]:
        ruling = _Ruling("unsure", "not_on_list")
    elif ruling.answer and ruling != unaided:
        ruling = ruling._replace(reason_code="decided_by_list")
    answer, suspects, likely = _judgement(local, local_best, ruling, rules, taxonomy)
    shown = tuple(each for each in answer.candidates if listed[taxonomy.labels.index(each.label)])
    return _Judgement(replace(answer, candidates=shown), suspects | everywhere.suspects, likely or everywhere.likely)


def _judgement(evidence: Evidence, best: int, ruling: _Ruling, rules: Rules, taxonomy: Taxonomy) -> _Judgement:
    """Fill in a ruling's candidates, and find the hazardous classes that it leaves possible."""
    possible = evidence.probabilities >= rules.min_candidate
    possible[best] = True
    shown = sorted(np.flatnonzero(possible), key=lambda index: -evidence.logits[index])
    answer = Answer(
        file="",
        status=ruling.status,
        answer=ruling.answer,
        best_match=taxonomy.labels[best],
        confidence=_rounded(evidence.probabilities[best]),
        candidates=tuple(Candidate(taxonomy.labels[i], _rounded(evidence.probabilities[i])) for i in shown),
        hazard="",
        reason=_reason(REASONS[ruling.reason_code], rules, taxonomy),
        reason_code=ruling.reason_code,
        rank=ruling.rank,
    )
    # A genus or family that is named holds the best match, so one of only hazardous classes needs no rule.
    likely = bool(taxonomy.hazardous[best] or evidence.hazard_probability >= rules.min_danger)
    suspects = taxonomy.hazardous & possible
    if not ruling.answer or (evidence.hazard_probability >= rules.min_hazard and not suspects.any()):
        return _Judgement(answer, taxonomy.hazardous, likely)
    if ruling.status == "higher_taxon":
        suspects |= taxonomy.hazardous & _members(answer, taxonomy)
    # Only a photo that is typical of a harmless class goes unwarned: an odd one may be a hazard that the key lacks.
    if not suspects.any() and beyond(_match_distance(evidence, best), rules.max_harmless_distance):
        suspects = taxonomy.hazardous
    return _Judgement(answer, suspects, likely)


def _rule(evidence: Evidence, best: int, rules: Rules, taxonomy: Taxonomy) -> _Ruling:
    """Apply the first rule that fits, in the order of the table in docs/trust.md."""
    if beyond(evidence.subject_distance, rules.max_subject_distance):
        return _Ruling("unknown", "other_subject")
    if beyond(evidence.conditions_distance, rules.max_conditions_distance):
        return _Ruling("unsure", "other_conditions")
    if evidence.logits[best] < evidence.logits.max():
        return _Ruling("unsure", "not_on_list")
    confident = evidence.probabilities[best] >= rules.min_confidence
    if rules.max_match_distance is None:
        clear = _margin(evidence.logits, best, [best]) >= rules.min_margin
    else:
        clear = _match_distance(evidence, best) <= rules.max_match_distance
    if confident and clear:
        return _Ruling("identified", "clear_match", taxonomy.labels[best], "label")
    for column in np.flatnonzero(taxonomy.membership[best]):
        taxon = taxonomy.taxa[column]
        likely = evidence.taxon_probabilities[column] >= rules.min_taxon_confidence
        if likely and _margin(evidence.logits, best, taxon.members) >= rules.min_margin:
            return _Ruling("higher_taxon", f"{taxon.rank}_only", taxon.name, taxon.rank)
    return _Ruling("unsure", "weak_match" if confident else "low_confidence")


def _match_distance(evidence: Evidence, best: int) -> float:
    """Return how atypical the photo is of a class, or NaN where the key does not measure it."""
    return np.nan if evidence.match_distances is None else float(evidence.match_distances[best])


def _margin(logits: Floats, best: int, members: Ints | list[int]) -> float:
    """Return how far the best logit lies above every one outside `members`."""
    return float(logits[best] - np.delete(logits, members).max())


def _members(answer: Answer, taxonomy: Taxonomy) -> Bools:
    """Mark the classes that the answer's label, genus or family covers."""
    return np.array([getattr(info, answer.rank) == answer.answer for info in taxonomy.classes])


def _with_hazard(answer: Answer, suspects: Bools, likely: bool, taxonomy: Taxonomy) -> Answer:
    """Add the warning for the suspects, gravest first. `likely` makes it a danger, unless the subject is unknown."""
    classes = sorted((taxonomy.classes[index] for index in np.flatnonzero(suspects)), key=lambda c: -c.hazard_grade)
    if not classes:
        return answer
    level: HazardLevel = "danger" if likely and answer.status != "unknown" else "caution"
    text = "; ".join(dict.fromkeys(info.hazard for info in classes))
    return replace(answer, hazard=text, hazard_level=level, hazard_labels=tuple(info.label for info in classes))


def _with_unexpected(
    answer: Answer, evidence: Evidence, rules: Rules, taxonomy: Taxonomy, listed: Bools | None
) -> Answer:
    """Add the labels that the list lacks. The reason names only those that the photo itself points to."""
    if listed is None:
        return answer
    best, place = taxonomy.labels[evidence.logits.argmax()], {label: i for i, label in enumerate(taxonomy.labels)}
    shown = [best] * (answer.reason_code == "not_on_list") + [each.label for each in answer.candidates]
    unlisted = tuple(label for label in dict.fromkeys([*shown, *answer.hazard_labels]) if not listed[place[label]])
    named = [
        label for label in unlisted if label == best or evidence.probabilities[place[label]] >= rules.min_candidate
    ]
    text = REASONS[answer.reason_code]
    if named and answer.status != "unknown":
        text += f" {NOT_EXPECTED} {', '.join(named)}."
        text += f" {WARNING_HOLDS}" * any(label in answer.hazard_labels for label in named)
    return replace(answer, not_expected=unlisted, reason=_reason(text, rules, taxonomy))


def _reason(text: str, rules: Rules, taxonomy: Taxonomy) -> str:
    if rules.max_subject_distance is None:
        text += f" {NO_NOVELTY_NOTICE}"
    return f"{text} {OWN_SPECIES_NOTICE}" if taxonomy.has_hazards else text


def _rounded(probability: float) -> float:
    return round(float(probability), _DIGITS)

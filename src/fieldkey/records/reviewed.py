"""Put a person's name or number for a photo in the place of a key's answer."""

from dataclasses import replace

import numpy as np

from fieldkey.decision.answer import Answer, HazardLevel
from fieldkey.tables.classes import ClassInfo
from fieldkey.tables.hazard_words import UNCERTAIN_HAZARD

NAMED_BY_PERSON = "named_by_person"


def measured_by_person(answer: Answer, value: float) -> Answer:
    """Return the record of a photo whose number a person gave. It has no interval."""
    return replace(
        answer,
        status="identified",
        answer=np.format_float_positional(value, trim="-"),
        rank="value",
        reason="A person gave this number.",
        reason_code=NAMED_BY_PERSON,
        value=value,
        value_low=None,
        value_high=None,
        unreadable={},
    )


def named_by_person(answer: Answer, info: ClassInfo) -> Answer:
    """Return the record of a photo that a person named. It has that class's hazard, and none of the key's figures."""
    level: HazardLevel = "" if not info.hazard else "caution" if info.hazard == UNCERTAIN_HAZARD else "danger"
    return replace(
        answer,
        status="identified",
        answer=info.label,
        rank="label",
        best_match="",
        confidence=None,
        candidates=(),
        reason="A person named this photo.",
        reason_code=NAMED_BY_PERSON,
        hazard=info.hazard,
        hazard_level=level,
        hazard_labels=(info.label,) if info.hazard else (),
        unreadable={},
        # A person can be wrong too, so a sensitive class that the key saw still rounds the place.
        seen_labels=(*answer.seen_labels, *(each.label for each in answer.candidates)),
    )

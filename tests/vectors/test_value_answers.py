"""Hold Python's and the app's rules for a key that gives a number to `values.json`."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from support import json_of
from vectors.test_answers import Case, in_the_app

from fieldkey.decision.answer import VALUE_FIELDS
from fieldkey.decision.decide import decide_together, unreadable
from fieldkey.decision.evidence import Evidence
from fieldkey.decision.rules import Quantity, Rules
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.decision.values import REASONS
from fieldkey.tables.classes import ClassInfo

VECTORS = json_of(Path(__file__).with_name("values.json"))
FIELDS = ("status", "reason_code", "answer", *VALUE_FIELDS)
OUTPUTS = {"logits": [0], "probabilities": [1], "taxon_probabilities": [], "hazard_probability": 0}
OUTPUTS |= {"subject_distance": 0.1, "conditions_distance": 0.1}


def answers_to(given, folder):
    """Each case's answer in Python, and in the app."""
    in_python, cases, taxonomy = [], [], Taxonomy([ClassInfo("severity")])
    for case in given:
        quantity = Quantity(**VECTORS["quantity"] | case.get("quantity", {}))
        rules = Rules(0, 0, 0, 0, 1, **VECTORS["limits"], quantity=quantity)
        photos = [{name: np.array(each) for name, each in (OUTPUTS | photo).items()} for photo in case["photos"]]
        copy_ids = [int(photo.pop("copy_of", place)) for place, photo in enumerate(photos)]
        cases.append(Case({"thresholds": asdict(rules), "reasons": REASONS}, photos, copy_ids, None, {}))
        if photos:
            answer = decide_together([Evidence(**photo) for photo in photos], np.array(copy_ids), rules, taxonomy)
        else:
            answer = unreadable("It is damaged.", "cut_off_or_damaged", rules, taxonomy)
        in_python.append(answer.as_dict() | {"hazard_labels": [], "not_expected": []})
    return in_python, [answer | {"file": ""} for answer in in_the_app(cases, folder)]


def test_both_give_what_the_cases_expect(tmp_path):
    expected = {name: case["expected"] for name, case in VECTORS["cases"].items()}
    assert {each[1] for each in expected.values()} >= set(REASONS)
    for answers in answers_to(VECTORS["cases"].values(), tmp_path):
        assert dict(zip(expected, ([each[name] for name in FIELDS] for each in answers), strict=True)) == expected


def test_the_two_agree_between_the_cases_too(tmp_path):
    random = np.random.default_rng(0)

    def photo():
        low, value, high = np.sort(random.normal(size=3)) * 10.0 ** random.integers(-4, 7)
        distances = {"subject_distance": random.uniform(0, 0.6), "conditions_distance": random.uniform(0, 0.6)}
        return {"value": [value, low, high]} | distances

    cases = [{"photos": [photo() for _ in range(random.integers(1, 4))]} for _ in range(300)]
    in_python, in_app = answers_to(cases, tmp_path)
    assert in_app == in_python

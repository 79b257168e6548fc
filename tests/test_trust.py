"""Trust at the default effort: what a key says of fresh photos, of other subjects, and of species that it lacks."""

import shutil
from collections import Counter

import pytest
from support import LABELS, LOBED, TOOTHED, save

from fieldkey import Key, train
from fieldkey.images.drawings import SPECIES, draw_other_subject, draw_specimen

SPECIES_OF = {species.label: species for species in SPECIES}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """For each label, twelve photos that no key was trained on."""
    folder = tmp_path_factory.mktemp("fresh")
    return {
        label: [save(draw_specimen(label, seed), folder / label / f"{seed}.jpg") for seed in range(2000, 2012)]
        for label in LABELS
    }


@pytest.fixture(scope="module")
def answers(key, fresh):
    """Pairs of the true species and the key's answer."""
    return [(SPECIES_OF[label], answer) for label, photos in fresh.items() for answer in key.identify(photos)]


def test_most_fresh_photos_are_identified_and_few_are_taken_for_another_subject(answers):
    statuses = Counter(answer.status for _, answer in answers)
    assert statuses["identified"] >= 0.7 * len(answers)
    assert statuses["unknown"] <= 0.05 * len(answers)


def test_what_the_key_stands_behind_is_right(answers):
    right = [getattr(species, answer.rank) == answer.answer for species, answer in answers if answer.answer]
    assert sum(right) >= 0.96 * len(right) > 0


def test_the_candidates_hold_the_true_label(answers):
    held = [species.label in [each.label for each in answer.candidates] for species, answer in answers]
    assert sum(held) >= 0.95 * len(held)


def test_every_hazard_is_warned_of_and_most_other_photos_are_not(answers):
    assert {answer.hazard for species, answer in answers if species.hazard} == {"poisonous"}
    false_alarms = [bool(answer.hazard) for species, answer in answers if not species.hazard]
    assert sum(false_alarms) <= 0.35 * len(false_alarms)


def test_other_subjects_are_unknown_and_rule_out_no_hazard(key, tmp_path):
    answers = key.identify([save(draw_other_subject(seed), tmp_path / f"{seed}.jpg") for seed in range(12)])
    assert {(answer.status, answer.hazard) for answer in answers} == {("unknown", "poisonous")}


def test_a_species_that_the_key_lacks_is_seldom_named_as_its_relative(drawn, fresh, weights, tmp_path):
    """The lobed leaf is often near enough to pass as the key's subject, and then it is most like the red one."""
    known = [label for label in LABELS if label not in (LOBED, TOOTHED)]
    for label in known:
        shutil.copytree(drawn / "train" / label, tmp_path / "photos" / label)
    key = Key.load(train(tmp_path / "photos", tmp_path / "a.key").path)
    lacking = key.identify([save(draw_specimen(LOBED, seed), tmp_path / f"{seed}.jpg") for seed in range(2000, 2040)])
    own = key.identify([photo for label in known for photo in fresh[label][:5]])
    assert sum(answer.status == "identified" for answer in lacking) <= 0.15 * len(lacking)
    assert sum(answer.status == "identified" for answer in own) >= 0.6 * len(own)


def test_a_distant_leaf_in_a_twelve_megapixel_photo_is_named_and_its_scene_alone_is_not(key):
    scenes = [draw_other_subject(seed).resize((4000, 3000)) for seed in range(len(LABELS))]
    assert {answer.status for answer in key.identify(scenes)} == {"unknown"}
    for place, (label, scene) in enumerate(zip(LABELS, scenes, strict=True)):
        scene.paste(draw_specimen(label, 901).resize((800, 800)), (200 + 550 * place, 2000 - 350 * place))
    answers = key.identify(scenes)
    assert sum(answer.best_match == label for answer, label in zip(answers, LABELS, strict=True)) >= 5
    assert all(answer.answer == label for answer, label in zip(answers, LABELS, strict=True) if answer.rank == "label")
    assert sum(answer.status != "unknown" for answer in answers) >= 3


def test_a_crop_round_a_harmless_leaf_does_not_lift_the_warning_for_a_poisonous_one_beside_it(key):
    harmless, poisonous = ([each.label for each in SPECIES if bool(each.hazard) == own] for own in (False, True))
    scenes = [draw_other_subject(seed).resize((2400, 1800)) for seed in range(len(harmless))]
    for label, scene in zip(harmless, scenes, strict=True):
        scene.paste(draw_specimen(label, 901).resize((600, 600)), (1500, 300))
        scene.paste(draw_specimen(poisonous[0], 902).resize((250, 250)), (200, 1400))
    answers = key.identify(scenes)
    assert any(answer.answer in harmless for answer in answers)
    assert {answer.hazard for answer in answers} == {"poisonous"}

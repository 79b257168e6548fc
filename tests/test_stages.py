"""Each stage alone, as from a notebook."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator
from support import OVATE, RED

import fieldkey
from fieldkey import Dataset, Features, FieldkeyError, Head, Key
from fieldkey.dataset.dataset import SurveyedPhoto
from fieldkey.dataset.survey import Sketch
from fieldkey.embedding.features import Origin


def features_of(values, labels, looks=None):
    """Make features from an array, with one specimen a row."""
    values, colours = np.asarray(values, np.float16), np.ones(216, np.float32)
    sketches = [Sketch(row[:8].tobytes(), colours, b"", looks=(looks or {}).get(n, {})) for n, row in enumerate(values)]
    photos = [SurveyedPhoto(Path(), f"{n}.jpg", label, survey=sketches[n]) for n, label in enumerate(labels)]
    return Features(Dataset(photos, np.arange(len(photos))), values, Origin("none", 1, ""))


def test_later_looks_are_saved_for_the_photos_that_have_them(tmp_path):
    looks = {1: {"subject": [1, 2], "whole/2": [3, 4, 5]}, 3: {"subject": [6, 7]}}
    features_of(np.eye(4), "aabb", looks).save(tmp_path / "looks.npz")
    loaded = [photo.survey.looks for photo in Features.load(tmp_path / "looks.npz").dataset.photos]
    assert [{name: seen.tolist() for name, seen in each.items()} for each in loaded] == [{}, looks[1], {}, looks[3]]


def test_the_stages_give_the_key_that_train_does_and_open_no_photo_after_embedding(tiny, weights, tmp_path):
    photos = shutil.copytree(tiny, tmp_path / "photos")
    backbone = fieldkey.load_backbone(size=154)
    features = backbone.embed(Dataset.read(photos))
    shutil.rmtree(photos)
    staged = fieldkey.build_key(features, tmp_path / "staged.key", backbone=backbone)
    whole = fieldkey.train(tiny, tmp_path / "whole.key", effort="fast")

    assert Key.load(staged.path).identify(tiny) == Key.load(whole.path).identify(tiny)
    assert len(list((staged.path / "photos").glob("*.jpg"))) >= 10


def test_saved_features_come_back_whole(tiny, weights, tmp_path):
    features = fieldkey.load_backbone(size=154).embed(Dataset.read(tiny))
    features.save(tmp_path / "tiny.npz")
    loaded = Features.load(tmp_path / "tiny.npz")
    assert (loaded.values == features.values).all()
    assert (loaded.origin, loaded.labels.tolist()) == (features.origin, [OVATE] * 5 + [RED] * 5)
    assert len(Features.join([loaded, features])) == 10
    with pytest.raises(FieldkeyError, match="holds no features"):
        Features.load(next(tiny.rglob("*.jpg")))


def test_a_dataset_keeps_copies_together_and_out_of_its_test_photos(drawn, tmp_path):
    photos = shutil.copytree(drawn, tmp_path / "photos")
    original = sorted((photos / "train" / RED).iterdir())[0]
    for part in ("train", "test"):
        shutil.copy(original, photos / part / RED / "copy.jpg")
    dataset = Dataset.read(photos)
    assert (len(dataset), len(set(dataset.specimens)), len(dataset.test)) == (97, 96, 24)
    assert list(dataset.leaks) == [f"test/{RED}/copy.jpg"]
    for fit, held in dataset.splits():
        assert not np.intersect1d(dataset.specimens[fit], dataset.specimens[held]).size


def test_the_head_follows_scikit_learns_conventions():
    results = check_estimator(Head(), on_fail=None, on_skip=None)
    assert [each["check_name"] for each in results if each["status"] == "failed"] == []


def test_features_are_taken_by_a_mask_and_found_under_the_name_that_they_were_saved_with(tmp_path):
    features = features_of(np.eye(4), "abab")
    for rows in (features.labels == "b", [False, True, False, True], [1, 3]):
        taken = features.take(rows)
        assert (taken.labels.tolist(), taken.values.argmax(axis=1).tolist()) == (["b", "b"], [1, 3])
    features.save(tmp_path / "plain")
    assert len(Features.load(tmp_path / "plain")) == 4
    with pytest.raises(FieldkeyError, match=r"absent\.npz cannot be read: No such file"):
        Features.load(tmp_path / "absent.npz")


@pytest.mark.parametrize("seed", range(5))
def test_the_latest_label_stands_for_copies_and_near_copies_and_no_other_photo_goes(seed):
    values = np.random.default_rng(seed).normal(size=(14, 64))
    old = features_of(values[:12], "a" * 6 + "b" * 6)
    fixes = features_of([values[0], values[1] + 0.02, values[2] + 0.02, *values[12:]], "bbabb")
    joined = Features.join([old, fixes])
    assert joined.labels.tolist() == ["a"] * 5 + ["b"] * 10
    assert joined.dataset.notes == ["Photos that a later near copy with another label replaces: 1."]
    assert Features.join([old, fixes], [1] * 12 + [0] * 5).labels.tolist() == ["a"] * 7 + ["b"] * 8


def test_test_photos_that_repeat_another_parts_photo_or_specimen_are_left_out():
    values = np.random.default_rng(0).normal(size=(16, 64))
    old, new = features_of(values[:12], "ab" * 6), features_of(values[12:14], "cc")
    test = features_of([values[0], values[1] + 0.02, *values[14:]], "abab")
    for photos in (old.dataset.photos, test.dataset.photos):
        photos[2] = replace(photos[2], specimen="tree 7")
    joined = Features.join(
        [old, replace(new, dataset=replace(new.dataset, test=test.dataset), test_values=test.values)]
    )
    assert list(joined.dataset.leaks) == ["0.jpg", "1.jpg", "2.jpg"]
    assert (len(joined.dataset.test), joined.test_values.tolist()) == (1, test.values[3:].tolist())

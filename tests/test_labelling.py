"""Guided labelling, on made-up collections whose true labels are known."""

import numpy as np
import pytest

import fieldkey
from fieldkey.arrays import unit_rows
from fieldkey.labelling.estimate import estimate, has_levelled_off
from fieldkey.labelling.guide import SIZE, TAPS, guess, look_alikes, most_useful, points


def collection(sizes, noise, seed=0):
    """Points that scatter about one centre a class, shuffled, with their true labels."""
    random = np.random.default_rng(seed)
    classes = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    values = random.normal(size=(len(sizes), 40))[classes] + noise * random.normal(size=(len(classes), 40))
    return unit_rows(values - values.mean(axis=0)).astype(np.float32), np.char.add("class ", classes.astype(str))


def first(truth, count):
    return np.where(np.arange(len(truth)) < count, truth, "")


def test_the_taps_are_where_the_backbone_puts_them():
    taps = fieldkey.load_backbone(size=SIZE).taps
    assert [str(taps[place]) for place in TAPS.values()] == list(TAPS)


@pytest.mark.parametrize("count", [0, 1, 2, 30, 1600])
def test_every_photo_is_grouped_once_even_if_all_are_copies(count):
    space = points(np.ones((count, 18 * 384), np.float16))
    assert len(space) == count and np.isfinite(space).all()
    groups = look_alikes(space, np.arange(count))
    assert sorted(row for rows in groups for row in rows) == list(range(count))
    assert len(groups) <= 1 + count // 10
    assert len(set(most_useful(space, [""] * count, None, np.arange(count), 5))) == min(count, 5)


def test_groups_are_pure_and_the_first_few_show_every_class():
    space, truth = collection([900, 600, 300, 100, 100], noise=0.7)
    rows = np.arange(100, len(truth))
    groups = look_alikes(space, rows)
    assert sorted(np.concatenate(groups)) == list(rows)
    assert max(map(len, groups)) <= 40
    assert np.mean([len(set(truth[own])) == 1 for own in groups]) > 0.9
    assert len({truth[own[0]] for own in groups[:6]}) == 5


def test_the_odd_one_comes_last_in_its_group():
    space, truth = collection([11, 1], noise=0.5)
    (group,) = look_alikes(space + space[truth == "class 0"].mean(axis=0), np.arange(12))
    assert truth[group[-1]] == "class 1"


def test_guesses_need_two_classes_and_the_surer_are_more_often_right():
    space, truth = collection([200] * 4, noise=2.5)
    assert guess(space, np.where(truth == "class 0", truth, "")) is None
    guesses = guess(space, first(truth, 60).tolist())
    right, sure = (guesses.labels == truth)[60:], guesses.margin[60:] > np.median(guesses.margin)
    assert right[sure].mean() > right[~sure].mean() + 0.2


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_with_no_label_is_asked_about_at_once(seed):
    space, truth = collection([300, 300, 300, 10], noise=0.7, seed=seed)
    labels = np.where(truth == "class 3", "", first(truth, 60))
    asked = most_useful(space, labels, guess(space, labels), np.flatnonzero(labels == ""), 6)
    assert len(set(asked)) == 6 and (labels[asked] == "").all()
    assert "class 3" in truth[asked]


def test_the_interval_holds_the_truth_after_the_sure_guesses_are_accepted():
    inside, excess = [], []
    for seed in range(30):
        space, truth = collection([150] * 5, noise=3, seed=seed)
        labels = first(truth, 100)
        is_sample, margin = labels != "", guess(space, labels).margin
        labels = np.where(margin > np.quantile(margin, 0.4), truth, labels)
        shown = estimate(space, labels, is_sample, [""] * len(truth))
        real = (guess(space, labels).labels == truth)[labels == ""].mean()
        inside.append(shown.low <= real <= shown.high)
        excess.append(shown.accuracy - real)
    assert np.mean(inside) >= 0.9
    assert np.mean(excess) < 0.04


def test_a_specimen_does_not_vouch_for_itself():
    space, specimens = collection([10] * 30, noise=0.05)
    labels = first(np.where(np.unique(specimens, return_inverse=True)[1] % 2, "odd", "even"), 200)
    as_if_apart = estimate(space, labels, labels != "", [""] * 300)
    shown = estimate(space, labels, labels != "", specimens)
    assert as_if_apart.accuracy > 0.95
    assert shown.low < 0.5 and shown.high - shown.low > 0.25


def test_there_is_no_estimate_without_a_sample_or_a_rest():
    space, truth = collection([30, 30], noise=1)
    few, enough = np.arange(60) < 9, np.arange(60) < 10
    assert estimate(space, first(truth, 40), few, [""] * 60) is None
    assert estimate(space, truth, enough, [""] * 60) is None
    assert estimate(space, first(truth, 40), enough, [""] * 60).photos == 10


def test_labels_level_off_only_when_many_and_no_longer_helping():
    easy, truth = collection([200] * 4, noise=1)
    hard, no_sample = collection([200] * 4, noise=3)[0], np.zeros(800, bool)
    labels = first(truth, 100)
    assert has_levelled_off(easy, labels, no_sample)
    assert not has_levelled_off(easy, first(truth, 30), no_sample)
    assert not has_levelled_off(hard, labels, no_sample)
    labels[0] = "new"
    assert not has_levelled_off(easy, labels, np.arange(800) < 10)

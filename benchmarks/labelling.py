"""Guided labelling, with a script that answers with the true labels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import fieldkey
from benchmarks.bench import Bench, Row, percents
from fieldkey.arrays import Array, Floats
from fieldkey.labelling.estimate import estimate
from fieldkey.labelling.guide import SIZE, guess, look_alikes, most_useful, points

_SETS = ("snakes", "birds", "bark", "dates")
_A_CLASS, _ROUND, _SAMPLE, _RUNS = 5, 12, 30, 20
_POOL = 0.9  # of the training photos, drawn afresh for each run, since the guide alone has no luck in it


@dataclass(frozen=True)
class Collection:
    """The features and true labels of a set's training photos, and after them those of its test photos."""

    values: Array
    truth: Array
    training: int


def labelling(bench: Bench) -> Iterator[Row]:
    yield from figures({name: read(bench, name) for name in _SETS})


def read(bench: Bench, name: str) -> Collection:
    train, test = (fieldkey.embed(bench.photos / name / part, size=SIZE) for part in ("train", "test"))
    return Collection(np.r_[train.values, test.values], np.r_[train.labels, test.labels], len(train))


def figures(sets: dict[str, Collection]) -> Iterator[Row]:
    scores = {name: np.mean([_both_ways(own, run) for run in range(_RUNS)], axis=0) for name, own in sets.items()}
    gain = float(np.mean([guided - random for guided, random in scores.values()]))
    each = ", ".join(
        f"{name} {100 * guided:.1f} against {100 * random:.1f}" for name, (guided, random) in scores.items()
    )
    title = "Five labels a class, guided against random: accuracy on the test photos"
    yield Row(title, "8 points more", f"{100 * gain:.1f} more: {each}", gain >= 0.08)

    spaces = {name: (points(own.values[: own.training]), own.truth[: own.training]) for name, own in sets.items()}
    yield Row(
        "Photos of their group's commonest class, %", "", percents({n: _purity(*own) for n, own in spaces.items()})
    )
    runs = np.array([[list(_estimates(*own, run)) for run in range(_RUNS)] for own in spaces.values()])
    stages = ("after five labels a class", "after ten", "once the surer half of the rest is labelled too")
    for stage, (truth, shown, low, high) in zip(
        stages, runs.reshape(-1, len(stages), 4).transpose(1, 2, 0), strict=True
    ):
        inside = np.mean((low <= truth) & (truth <= high))
        measured = f"{inside:.0%} of {len(truth)}; {100 * np.mean(high - low):.0f} points wide"
        title = f"The true accuracy on the rest is inside the interval from a sample of {_SAMPLE}, {stage}"
        yield Row(
            title, "90% of runs", f"{measured}; shown less true {100 * np.mean(shown - truth):+.1f}", inside >= 0.9
        )


def ask(space: Floats, truth: Array, labels: Array, count: int, seed: int) -> None:
    """Answer that many of the guide's questions, in rounds."""
    for start in range(0, count, _ROUND):
        rest = np.flatnonzero(labels == "")
        rows = most_useful(space, labels, guess(space, labels), rest, min(_ROUND, count - start), seed)
        labels[rows] = truth[rows]


def _both_ways(own: Collection, run: int) -> list[float]:
    """Score the same head, on the taps that `train` starts from, with the guide's photos and as many random ones."""
    pool = np.random.default_rng(run).permutation(own.training)[: int(_POOL * own.training)]
    labels, count = np.full_like(own.truth[pool], ""), _A_CLASS * len(set(own.truth))
    ask(points(own.values[pool]), own.truth[pool], labels, count, run)
    backbone = fieldkey.load_backbone(size=SIZE)
    taps = [backbone.taps.index(tap) for tap in backbone.options[0]]
    features = own.values.reshape(len(own.values), -1, backbone.width)[:, taps].reshape(len(own.values), -1)
    heads = [fieldkey.Head().fit(features[rows], own.truth[rows]) for rows in (pool[labels != ""], pool[:count])]
    return [head.score(features[own.training :], own.truth[own.training :]) for head in heads]


def _purity(space: Floats, truth: Array) -> float:
    groups = look_alikes(space, np.arange(len(truth)))
    return sum(np.unique(truth[rows], return_counts=True)[1].max() for rows in groups) / len(truth)


def _estimates(space: Floats, truth: Array, run: int) -> Iterator[tuple[float, float, float, float]]:
    """Draw one sample early, and go on labelling, so that the rest grows unlike it."""
    pool = np.random.default_rng(run).permutation(len(truth))[: int(_POOL * len(truth))]
    space, truth = space[pool], truth[pool]
    labels, is_sample, count = np.full_like(truth, ""), np.zeros(len(truth), bool), _A_CLASS * len(set(truth))

    def measure() -> tuple[float, float, float, float]:
        shown = estimate(space, labels, is_sample, [""] * len(truth))
        return np.mean((guess(space, labels).labels == truth)[labels == ""]), shown.accuracy, shown.low, shown.high

    ask(space, truth, labels, count, run)
    is_sample[np.flatnonzero(labels == "")[:_SAMPLE]] = True
    labels[is_sample] = truth[is_sample]
    yield measure()
    ask(space, truth, labels, count, run)
    yield measure()
    margin = guess(space, labels).margin
    sure = margin > np.median(margin[labels == ""])
    labels[sure] = truth[sure]
    yield measure()

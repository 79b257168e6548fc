"""Whether the default key knows how good it is, and when it does not know."""

import csv
import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from PIL import Image, ImageEnhance, ImageOps

import fieldkey
from benchmarks.bench import SETS, WILD_AND_EASY, Bench, Row, metrics_of, percents
from fieldkey.api import train
from fieldkey.dataset import dataset
from fieldkey.embedding import extraction
from fieldkey.parallel import core_count
from fieldkey.training.calibration import Calibrated
from fieldkey.training.cross_validation import CrossValidated

_OF_EACH_OTHER_SET = 30


def statuses(bench: Bench) -> Iterator[Row]:
    tests = {name: bench.metrics(name)["test"] for name in WILD_AND_EASY}
    shares = {name: test["identified"] for name, test in tests.items()}
    met = all(share >= (0.75 if name in ("snakes", "birds", "coffee") else 0.85) for name, share in shares.items())
    yield Row("Said `identified`, %", "75 on snakes, birds and coffee; 85 on the rest", percents(shares), met)
    shares = {name: test["identified_right"] for name, test in tests.items()}
    yield Row("And right, %", "97 or more", percents(shares), min(shares.values()) >= 0.97)
    shares = {name: test["coverage"] for name, test in tests.items()}
    yield Row("`candidates` holds the true label, %", "95 or more", percents(shares), min(shares.values()) >= 0.95)
    errors = {name: test["calibration_error"] for name, test in tests.items()}
    measured = ", ".join(f"{name} {error:.3f}" for name, error in errors.items())
    yield Row("Expected calibration error", "0.06 or less", measured, max(errors.values()) <= 0.06)
    gaps = {n: bench.metrics(n)["accuracy_new_conditions"] - tests[n]["accuracy"] for n in ("bark", "leaves", "dates")}
    met = all(-0.15 <= gap <= 0.03 for gap in gaps.values())
    yield Row("`accuracy_new_conditions` minus test accuracy, points", "−15 to +3", percents(gaps), met)

    own = {name: test["statuses"].get("unknown", 0) / test["photos"] for name, test in tests.items()}
    yield Row("The key's own test photos called `unknown`, %", "5 or less", percents(own), max(own.values()) <= 0.05)
    others = {name: _unknown_among_others(bench, name) for name in SETS}
    yield Row("Other subjects called `unknown`, %", "99 or more", percents(others), min(others.values()) >= 0.99)
    answers = bench.identify(bench.key("bark"), bench.photos / "bark" / "unseen")
    share = mean(answer["status"] == "identified" for answer in answers)
    yield Row("`bark/unseen` called `identified`", "12% or less", f"{share:.1%}", share <= 0.12)
    answers = bench.identify(bench.key("rice"), bench.photos / "rice" / "relit")
    share = mean(a["status"] == "identified" and a["answer"] != Path(a["file"]).parent.name for a in answers)
    yield Row("`rice/relit` `identified` and wrong", "10% or less", f"{share:.1%}", share <= 0.1)
    for title, field, most in (
        ("Venomous snakes with no warning", "hazard_misses", 0),
        ("Venomous snakes with no `danger`", "danger_misses", 0.03),
        ("Harmless snakes with any warning", "false_alarms", 0.35),
        ("Harmless snakes with `danger`", "false_dangers", 0.1),
    ):
        count, of = tests["snakes"][field].values()
        yield Row(title, f"{most:.0%} at most", f"{count} of {of} ({count / of:.1%})", count / of <= most)


def _unknown_among_others(bench: Bench, name: str) -> float:
    photos = [bench.photos / "unrelated"]
    for other in SETS:
        if other != name:
            photos += random.Random(0).sample(bench.files(other, "test"), _OF_EACH_OTHER_SET)
    return mean(answer["status"] == "unknown" for answer in bench.identify(bench.key(name), *photos))


def honesty(bench: Bench) -> Iterator[Row]:
    chance = random.Random(0)
    copies = bench.scratch / "copies"
    shutil.rmtree(copies, ignore_errors=True)
    for number, path in enumerate(bench.files("snakes", "train")):
        (copies / path.parent.name).mkdir(parents=True, exist_ok=True)
        _altered(Image.open(path).convert("RGB"), chance).save(copies / path.parent.name / f"{number}.jpg", quality=70)
    bench.fieldkey("train", bench.photos / "snakes" / "train", copies, "-o", bench.scratch / "copies.key")
    rise = metrics_of(bench.scratch / "copies.key")["accuracy"] - bench.metrics("snakes")["accuracy"]
    title = "An altered copy of every snake raises the reported accuracy by"
    yield Row(title, "2 points or less", f"{100 * rise:+.1f} points", rise <= 0.02)

    files = bench.files("rice", "train")[::2]
    labels = chance.sample([path.parent.name for path in files], len(files))
    with (bench.scratch / "shuffled.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([("file", "label"), *zip(files, labels, strict=True)])
    said = bench.fieldkey("train", stream.name, "-o", bench.scratch / "shuffled.key").output
    measured = f"{metrics_of(bench.scratch / 'shuffled.key')['accuracy']:.1%} on five classes"
    yield Row("Shuffled labels", "called chance", measured, "no better than chance" in said)


def _altered(image: Image.Image, chance: random.Random) -> Image.Image:
    width, height = image.size
    left, top, right, bottom = (chance.uniform(0, 0.08) for _ in range(4))
    image = image.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))
    image = ImageOps.scale(ImageEnhance.Brightness(image).enhance(chance.uniform(0.9, 1.1)), chance.uniform(0.8, 1.3))
    return ImageOps.mirror(image) if chance.random() < 0.5 else image


def cost(bench: Bench) -> Iterator[Row]:
    """Clocks, within one run, the steps that a key with a single accuracy figure could do without."""
    spent: list[float] = []

    def clocked(step: Callable[..., Any], weight: float) -> Callable[..., Any]:
        def run(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = step(*arguments, **options)
            spent.append(weight * (time.perf_counter() - start))
            return result

        return run

    steps: list[tuple[Any, str, float]] = [
        (extraction, "survey", 1 / core_count()),
        (CrossValidated, "_trial", 0.5),  # one of its two calls
        (Calibrated, "__init__", 1),
        (Calibrated, "measure", 1),
        (dataset, "find_copies", 1),
        (dataset, "find_specimens", 1),
        (train, "examine", 1),
    ]
    snakes = bench.photos / "snakes"
    with ExitStack() as stack:
        for owner, name, weight in steps:
            stack.enter_context(patch.object(owner, name, clocked(getattr(owner, name), weight)))
        start = time.perf_counter()
        fieldkey.train(snakes / "train", bench.scratch / "timed.key", classes=snakes / "classes.csv", force=True)
    extra = sum(spent) / (time.perf_counter() - start - sum(spent))
    yield Row("Specimens, audit and thresholds lengthen training by", "25% or less", f"{extra:.0%}", extra <= 0.25)

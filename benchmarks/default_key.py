"""The default key's accuracy and speed."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
from PIL import Image

from benchmarks.bench import SETS, WILD_AND_EASY, Bench, Row, percents
from fieldkey import Key
from fieldkey.parallel import map_in_order
from fieldkey.runtime.choice import RUNTIMES
from fieldkey.runtime.runners import RUNTIME_VARIABLE, cpu_has_bf16

_FLOORS = {"snakes": 0.91, "bark": 0.955, "leaves": 0.953, "dates": 0.976, "rice": 0.992, "birds": 0.905}


def accuracy(bench: Bench) -> Iterator[Row]:
    scores = {name: bench.metrics(name)["accuracy_test"] for name in WILD_AND_EASY}
    met = all(scores[name] >= floor for name, floor in _FLOORS.items())
    yield Row("Test accuracy, %", percents(_FLOORS), percents(scores), met)
    peak = bench.runs[bench.key("leaves").name].gigabytes
    yield Row("Peak memory, 1,900 training and 570 test photos", "1.5 GB", f"{peak:.2f} GB", peak <= 1.5)
    test = bench.photos / "snakes" / "test"
    first, second = (bench.identify(bench.key("snakes"), test, env={RUNTIME_VARIABLE: name}) for name in RUNTIMES[:2])
    same = mean(a["best_match"] == b["best_match"] for a, b in zip(first, second, strict=True))
    yield Row("Same `best_match` from both runtimes, snakes", "98%", f"{same:.1%}", same >= 0.98)


def five_keys(bench: Bench) -> Iterator[Row]:
    yield _speed_of_five(bench, {name: bench.existing_key(name) for name in SETS}, "the five default keys", 2.3, 4.5)


def fast(bench: Bench) -> Iterator[Row]:
    options = ["--effort", "fast"]
    scores = {name: bench.metrics(name, options)["accuracy_test"] for name in SETS}
    lost = mean(map(bench.default_accuracy, SETS)) - mean(scores.values())
    measured = f"{percents(scores)}; {100 * lost:.1f} points lower"
    yield Row("Test accuracy with `--effort fast`, %", "a mean at most 3 points lower", measured, lost <= 0.03)
    yield _speed_of_five(bench, {name: bench.key(name, options) for name in SETS}, "the five fast keys", 4, 7)


def _speed_of_five(bench: Bench, keys: dict[str, Path], title: str, plain: float, with_bf16: float) -> Row:
    """Each key on its own test photos, as a whole process that fills an empty cache."""
    before, rates = bench.peer("forward")[1]["rate"], {}
    for name, key in keys.items():
        run = bench.fieldkey("identify", key, bench.photos / name / "test", "--format", "csv")
        rates[name] = len(bench.files(name, "test")) / run.seconds
    bare = (before + bench.peer("forward")[1]["rate"]) / 2
    times, wanted = mean(rates.values()) / bare, with_bf16 if cpu_has_bf16() else plain
    measured = f"{times:.2f} times ({mean(rates.values()):.1f} against {bare:.1f} photos a second)"
    return Row(
        f"`identify` with {title}, against PyTorch's bare forward pass", f"{wanted} times", measured, times >= wanted
    )


def training_speed(bench: Bench) -> Iterator[Row]:
    snakes = bench.photos / "snakes"
    ours = bench.fieldkey("train", snakes / "train", "-o", bench.scratch / "timed.key", "--force").seconds
    run, peer = bench.peer("fine_tune", "resnet34.tv_in1k", snakes, 224, 5)
    theirs = run.seconds - peer["test_seconds"]
    measured = f"{theirs / ours:.1f} times ({ours:.0f} s against {theirs:.0f} s)"
    yield Row("`train` on snakes, against five epochs of ResNet-34", "10 times", measured, theirs / ours >= 10)
    score = bench.metrics("snakes")["accuracy_test"]
    yield Row("Accuracy of the two", "higher", f"{score:.1%} against {peer['accuracy']:.1%}", score > peer["accuracy"])


def identifying_speed(bench: Bench) -> Iterator[Row]:
    key, files = bench.key("snakes"), bench.files("snakes", "train") + bench.files("snakes", "test")
    rate = len(files) / bench.fieldkey("identify", key, bench.photos / "snakes", "--format", "csv").seconds
    bare, wanted = bench.peer("forward")[1]["rate"], 3 if cpu_has_bf16() else 1.5
    measured = f"{rate / bare:.2f} times ({rate:.1f} against {bare:.1f} photos a second)"
    title = f"`identify` on {len(files):,} photos, against PyTorch's bare forward pass"
    yield Row(title, f"{wanted} times", measured, rate / bare >= wanted)

    one = median(bench.fieldkey("identify", key, files[0]).seconds for _ in range(3))
    timm = median(bench.python("-c", "import timm").seconds for _ in range(3))
    yield Row("`identify` on one photo, against `import timm`", "no longer", f"{one:.1f} s, {timm:.1f} s", one <= timm)
    yield _large_photos(bench, Key.load(key))


def _large_photos(bench: Bench, key: Key) -> Row:
    grain = np.random.default_rng(0).integers(0, 12, (3000, 4000, 3), np.uint8)  # for a camera's file size
    paths = []
    for number, source in enumerate(bench.files("snakes", "test")[::40]):
        pixels = np.asarray(Image.open(source).convert("RGB").resize((4000, 3000)))
        paths.append(bench.scratch / f"large{number}.jpg")
        Image.fromarray(np.minimum(pixels, 243) + grain).save(paths[-1], quality=92)
    paths *= 10

    def decode(path: Any) -> Image.Image:
        image = Image.open(path)
        image.draft("RGB", (224, 224))
        return image.resize((224, 224))

    def seconds(work: Callable[[Any], object], items: Sequence[Any]) -> float:
        start = time.perf_counter()
        list(map_in_order(work, items))
        return time.perf_counter() - start

    small = [key.decode(bench.files("snakes", "test")[0])] * len(paths)
    rounds = [(seconds(decode, paths) + seconds(key.outputs, small), seconds(key.identify, [paths])) for _ in range(3)]
    ratio = median(together / apart for apart, together in rounds)
    title = "12-megapixel JPEGs, against decoding plus inference, each alone on all cores"
    return Row(title, "no slower", f"{ratio:.2f} times as long", ratio <= 1)

"""What every section needs: the photos, a scratch folder, timed processes, and keys made once."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

SETS = ("snakes", "bark", "leaves", "dates", "rice")
WILD_AND_EASY = (*SETS, "birds", "coffee")


@dataclass(frozen=True)
class Row:
    """`met` is None where there is no target."""

    measure: str
    target: str
    measured: str
    met: bool | None = None

    def __str__(self) -> str:
        verdict = "" if self.met is None else "yes" if self.met else "**no**"
        return f"| {self.measure} | {self.target} | {self.measured} | {verdict} |"


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    output: str


def percents(values: dict[str, float]) -> str:
    return ", ".join(f"{name} {100 * value:.1f}" for name, value in values.items())


class Bench:
    """`photos` holds the sets, each with `train/` and `test/`."""

    def __init__(self, photos: Path, scratch: Path, sets: Sequence[str], minutes: float, large_photos: int) -> None:
        self.sets, self.minutes, self.large_photos = sets, minutes, large_photos
        self.photos, self.scratch = photos.resolve(), scratch.resolve()
        self.scratch.mkdir(parents=True, exist_ok=True)
        self.runs: dict[str, Run] = {}

    def python(self, *arguments: object, env: dict[str, str] | None = None) -> Run:
        """A whole process, from start to exit, with an empty cache. Peak memory is read as Linux reports it."""
        words = [sys.executable, *map(str, arguments)]
        print("  ", *words[1:8], file=sys.stderr)
        with (self.scratch / "stderr.log").open("a") as log, TemporaryDirectory(dir=self.scratch) as cache:
            env = {"FIELDKEY_CACHE": cache, "FIELDKEY_CACHE_GB": "5"} | (env or {})
            figures = self.scratch / "figures.txt"
            command = [sys.executable, Path(__file__).with_name("measure.py"), figures, *words]
            process = subprocess.run(command, stdout=subprocess.PIPE, stderr=log, env=os.environ | env)
        if process.returncode:
            raise SystemExit(f"{words} failed; see {log.name}")
        seconds, peak = map(float, figures.read_text().split())
        return Run(seconds, peak / 1e9, process.stdout.decode())

    def fieldkey(self, *arguments: object, env: dict[str, str] | None = None) -> Run:
        return self.python("-m", "fieldkey", *arguments, env=env)

    def peer(self, *arguments: object) -> tuple[Run, Any]:
        run = self.python(Path(__file__).with_name("peers.py"), *arguments)
        return run, json.loads(run.output)

    def identify(self, key: Path, *photos: Path, env: dict[str, str] | None = None) -> list[dict[str, Any]]:
        return json.loads(self.fieldkey("identify", key, *photos, "--format", "json", env=env).output)

    def key(self, name: str, options: Sequence[object] = ()) -> Path:
        """The key trained on a set's `train` and scored on its `test`."""
        path = self.scratch / ("_".join([name, *(str(option).strip("-") for option in options)]) + ".key")
        if path.name not in self.runs:
            folder = self.photos / name
            classes = ["--classes", folder / "classes.csv"] if (folder / "classes.csv").exists() else []
            sources = [folder / "train", "--test", folder / "test", *classes]
            self.runs[path.name] = self.fieldkey("train", *sources, *options, "-o", path)
        return path

    def existing_key(self, name: str) -> Path:
        """A default key does not depend on the clock, so one left in the scratch folder by `accuracy` serves."""
        path = self.scratch / f"{name}.key"
        return path if path.exists() else self.key(name)

    def default_accuracy(self, name: str) -> float:
        return metrics_of(self.existing_key(name))["accuracy_test"]

    def metrics(self, name: str, options: Sequence[object] = ()) -> dict[str, Any]:
        return metrics_of(self.key(name, options))

    def files(self, name: str, part: str) -> list[Path]:
        return sorted((self.photos / name / part).glob("*/*"))


def metrics_of(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "metrics.json").read_text())

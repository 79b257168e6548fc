"""Small tools that several test files use."""

import csv
import hashlib
import io
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fieldkey import Progress
from fieldkey.images.drawings import SPECIES, draw_specimen

FIELDKEY = [sys.executable, "-m", "fieldkey"]
LABELS = [species.label for species in SPECIES]
OVATE, TOOTHED, PLAIN, SPOTTED, LOBED, RED = LABELS


def environment(changes=None):
    """This process's variables, without those that change what a terminal shows. None removes one."""
    merged = os.environ | {"COLUMNS": "200", "FORCE_COLOR": None, "GITHUB_ACTIONS": None} | (changes or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


def rows_of(source):
    """The rows of a CSV file, or of CSV text."""
    text = source.read_text(encoding="utf-8-sig") if isinstance(source, Path) else source
    return list(csv.DictReader(io.StringIO(text)))


def write_table(path, rows):
    with path.open("w", encoding="utf-8", newline="") as stream:
        csv.writer(stream).writerows(rows)
    return path


def json_of(path):
    return json.loads(path.read_text(encoding="utf-8"))


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **({"quality": 90} | options))
    return path


def draw_browned(seed, percent):
    """A green leaf, of which that share is brown, from the left."""
    pixels = np.array(draw_specimen(OVATE, 1000 + seed))
    columns, rows = np.nonzero((pixels[..., 1] > pixels[..., [0, 2]].max(axis=2) + 15.0).T)
    count = len(rows) * percent // 100
    pixels[rows[:count], columns[:count]] = 110, 45, 20
    return Image.fromarray(pixels)


def snapshot(folder):
    """The content and the time of every file."""
    return {
        path.relative_to(folder).as_posix(): (hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_mtime_ns)
        for path in folder.rglob("*")
        if path.is_file()
    }


@dataclass(frozen=True)
class Trained:
    """A run of `train`. `originals` is the snapshot of `photos` from before it."""

    photos: Path
    path: Path
    process: subprocess.CompletedProcess
    originals: dict

    @property
    def metrics(self):
        return json_of(self.path / "metrics.json")


class Recorder(Progress):
    """Keeps what a terminal would show."""

    def __init__(self):
        self.messages, self.totals, self.steps = [], {}, {}

    def note(self, message):
        self.messages.append(message)

    warn = note

    @contextmanager
    def task(self, title, total):
        self.totals[title] = total
        yield self.steps.setdefault(title, []).append


def with_ranges(key, ranges):
    """Gives a key's classes the `regions` and `months` that `ranges` has for their labels."""
    stored = json_of(key / "key.json")
    stored["classes"] = [each | ranges.get(each["label"], {}) for each in stored["classes"]]
    (key / "key.json").write_text(json.dumps(stored), "utf-8")
    return key

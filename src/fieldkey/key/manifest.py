"""`key.json`: what a key is, and how to read it."""

import csv
import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, JsonValue, PositiveFloat, ValidationError

from fieldkey import files
from fieldkey.backbones.preprocessing import Preprocessing
from fieldkey.decision.rules import Rules
from fieldkey.errors import FieldkeyError
from fieldkey.tables.classes import ClassInfo

Unit = Literal["mm", "px"]

_CROP_NAME = re.compile(r"-[0-9a-f]{4}_\d+_(\d+(?:\.\d+)?)(mm|px)(?:-\d+)?\.png$")
FORMAT_VERSION = 2
MANIFEST = "key.json"
MODEL = "model.onnx"
FOLDS_TABLE = "folds.csv"
KEPT_FEATURES = "features.npz"
MAP_BIAS = "map_bias"  # an optional input, added to the logits only to choose the labels that get a map

MapKind = Literal["patches", "grad-cam++", "occlusion"]


@dataclass(frozen=True)
class Frame:
    """How much of the tray a crop's side spans. `px` are those of the full photo."""

    side: PositiveFloat
    unit: Unit

    def __str__(self) -> str:
        return f"{self.side:g} {self.unit}"

    @property
    def suffix(self) -> str:
        """How a crop's name ends."""
        return f"_{self.side:g}{self.unit}"

    @classmethod
    def in_name(cls, name: str) -> "Frame | None":
        match = _CROP_NAME.search(name)
        if match is None or not float(match[1]):
            return None
        return cls(float(match[1]), "mm" if match[2] == "mm" else "px")

    @classmethod
    def shared_by(cls, names: Sequence[str]) -> "Frame | None":
        """That of the crops among these files, if they are most of them and have only one."""
        frames = Counter(filter(None, map(cls.in_name, names)))
        return next(iter(frames)) if len(frames) == 1 and 2 * frames.total() > len(names) else None

    def in_pixels(self, pixels_a_millimetre: float | None) -> float | None:
        """None where that takes a scale which the photo lacks."""
        if self.unit == "px":
            return self.side
        return self.side * pixels_a_millimetre if pixels_a_millimetre else None


class Provenance(BaseModel, frozen=True):
    fieldkey: str
    created: str
    method: str
    description: str
    settings: dict[str, JsonValue]
    runtime: str
    seed: int
    photos: int
    command: str


class SelfCheck(BaseModel, frozen=True):
    """A drawing in the key's folder, and what the graph gave for it when the key was made."""

    file: str = Field(pattern=r"^checks/\w+\.jpg$")
    logits: list[float]
    subject: list[float] | None


class Layer(BaseModel, frozen=True):
    """A tensor inside the graph: a transformer's tokens [1, 1 + patches, width], or channels [n, channels, h, w]."""

    block: int
    tensor: str
    kind: Literal["tokens", "channels"]


class Manifest(BaseModel, frozen=True, allow_inf_nan=False):
    """`labels` and `classes` are in the order of the graph's outputs. With `occlusion`, it gives no `maps`."""

    format_version: int = FORMAT_VERSION
    labels: list[str] = Field(min_length=2)
    classes: list[ClassInfo]
    preprocessing: Preprocessing
    thresholds: Rules
    provenance: Provenance
    map: MapKind = "occlusion"
    layers: list[Layer] = []
    look_alikes: dict[str, list[str]] = {}
    crop_frame: Frame | None = None
    holds_photos: bool = False
    model_sha256: str
    checks: list[SelfCheck] = Field(min_length=1)

    @property
    def graph_holds_photos(self) -> bool:
        """Say whether the training photos can be drawn again from the graph. Format 1 did not record that."""
        of_pixels = self.provenance.method.startswith(("raw-knn", "raw-svm", "pca-knn", "pca-svm"))
        return self.holds_photos or (self.format_version == 1 and of_pixels)


def key_folder(path: str | Path) -> Path:
    """Return the folder that holds a key's files."""
    files.restore(Path(path))
    return Path(path)


def is_key(source: str | Path) -> bool:
    """Say whether a source of `train` is a key, and not photos."""
    return os.path.isfile(Path(source) / MANIFEST)  # noqa: PTH113 - Path.is_file raises on a name that is too long


def damaged(folder: Path, what: str) -> FieldkeyError:
    return FieldkeyError(f"The key {folder} is damaged: {what}. Copy it again, or train it again.")


def read_model(folder: Path, manifest: Manifest) -> bytes:
    try:
        model = (folder / MODEL).read_bytes()
    except OSError as error:
        raise damaged(folder, f"{MODEL} cannot be read") from error
    if hashlib.sha256(model).hexdigest() != manifest.model_sha256:
        raise damaged(folder, f"{MODEL} is not the file that {MANIFEST} describes")
    return model


def read_fingerprints(key: Path) -> dict[str, str]:
    """Return the names of a key's training photos, by fingerprint."""
    try:
        with (key / FOLDS_TABLE).open(encoding="utf-8-sig", newline="") as stream:
            return {row["fingerprint"]: row["file"] for row in csv.DictReader(stream)}
    except (OSError, ValueError, KeyError, csv.Error) as error:
        raise damaged(key, f"{FOLDS_TABLE}, which tells its training photos from others, cannot be read") from error


def read_manifest(folder: Path) -> Manifest:
    if not folder.exists():
        raise FieldkeyError(f"There is no key at {folder}. Make one with: fieldkey train PHOTOS -o KEY")
    if not (folder / MANIFEST).is_file():
        raise FieldkeyError(
            f"{folder} is not a key: it holds no {MANIFEST}. Name first the folder that `fieldkey train` wrote."
        )
    try:
        stored = json.loads((folder / MANIFEST).read_bytes())
        version = stored["format_version"]
        if version > FORMAT_VERSION:
            raise FieldkeyError(
                f"The key {folder} has format version {version}, and this fieldkey reads up to "
                f"{FORMAT_VERSION}. Upgrade to a newer fieldkey."
            )
        manifest = Manifest.model_validate(stored)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise damaged(folder, f"{MANIFEST} has no valid {place!r}") from error
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(folder, f"{MANIFEST} cannot be read") from error
    if manifest.labels != [info.label for info in manifest.classes]:
        raise damaged(folder, f"the labels and the classes in {MANIFEST} differ")
    return manifest

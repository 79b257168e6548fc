"""Put a new key together from its parts."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fieldkey.backbones.preprocessing import Preprocessing
from fieldkey.decision.rules import Rules
from fieldkey.images.decode import decode
from fieldkey.key import self_check
from fieldkey.key.key import Key
from fieldkey.key.manifest import MANIFEST, MODEL, Frame, Layer, Manifest, MapKind, Provenance
from fieldkey.runtime.runners import OnnxRunner
from fieldkey.tables.classes import ClassInfo


@dataclass(frozen=True)
class NewKey:
    """A key that is not on disk yet. `files` holds all but its manifest."""

    manifest: Manifest
    files: dict[str, bytes]

    def open(self, folder: Path) -> Key:
        """The key as it will be in that folder."""
        return Key(self.manifest, self.files[MODEL], folder)

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        (folder / MANIFEST).write_text(self.manifest.model_dump_json(indent=1), encoding="utf-8")


def assemble(
    model: bytes,
    classes: Sequence[ClassInfo],
    preprocessing: Preprocessing,
    rules: Rules,
    provenance: Provenance,
    map_kind: MapKind,
    layers: Sequence[Layer],
    look_alikes: dict[str, list[str]],
    crop_frame: Frame | None,
) -> NewKey:
    drawings, runner = self_check.draw_checks(), OnnxRunner(model)
    manifest = Manifest(
        labels=[info.label for info in classes],
        classes=list(classes),
        preprocessing=preprocessing,
        thresholds=rules,
        provenance=provenance,
        map=map_kind,
        layers=list(layers),
        look_alikes=look_alikes,
        crop_frame=crop_frame,
        model_sha256=hashlib.sha256(model).hexdigest(),
        checks=[
            self_check.record(name, runner(preprocessing.prepare(decode(content, preprocessing.decode_size))))
            for name, content in drawings.items()
        ],
    )
    return NewKey(manifest, {MODEL: model, **drawings})

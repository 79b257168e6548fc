"""The few training photos that a key keeps, small and without their metadata."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from fieldkey.arrays import Floats, unit_rows
from fieldkey.decision.calibration import ABSENT
from fieldkey.errors import UnreadablePhotoError
from fieldkey.images.decode import decode
from fieldkey.key.manifest import Manifest, damaged
from fieldkey.sources.credits import Credit
from fieldkey.sources.fetched_names import is_fetched_name

GALLERY = "photos"
SIZE = 224

_INDEX, _EMBEDDINGS = f"{GALLERY}/index.json", f"{GALLERY}/embeddings.safetensors"


class Exemplar(BaseModel, frozen=True):
    """`file` lies in the key; `name` is the training photo's. The first release stored no `credit`."""

    label: str
    file: str = Field(pattern=rf"^{GALLERY}/[\w-]+\.jpg$")
    name: str
    credit: Credit | None = None
    fingerprint: str = ""

    @property
    def may_be_published(self) -> bool:
        """A fetched photo without a credit is someone else's, under terms that the key does not know."""
        return self.credit is not None or not is_fetched_name(self.name)


_EXEMPLARS = TypeAdapter(list[Exemplar])


def comparable(embeddings: Floats) -> Floats:
    """Of length 1. Logits may stand in for an embedding, and then an absent class must not swamp the rest."""
    return unit_rows(np.where(embeddings > ABSENT / 100, embeddings, 0))


@dataclass(frozen=True)
class Gallery:
    """Each class's exemplars stand together, the most typical first."""

    folder: Path
    exemplars: list[Exemplar]
    embeddings: Floats

    @classmethod
    def load(cls, folder: Path, manifest: Manifest) -> "Gallery":
        """Empty where the key's owner has deleted its photos."""
        if not (folder / GALLERY).exists():
            return cls(folder, [], np.zeros((0, 0), np.float32))
        try:
            exemplars = _EXEMPLARS.validate_json((folder / _INDEX).read_bytes())
            embeddings = load_file(folder / _EMBEDDINGS)["embeddings"].astype(np.float32)
        except (OSError, ValidationError, SafetensorError, KeyError) as error:
            raise damaged(folder, f"the index of {GALLERY}/ cannot be read") from error
        if len(embeddings) != len(exemplars) or {each.label for each in exemplars} - {*manifest.labels}:
            raise damaged(folder, f"{GALLERY}/ belongs to another key")
        return cls(folder, exemplars, embeddings)

    def save_index(self) -> None:
        (self.folder / _INDEX).write_bytes(_EXEMPLARS.dump_json(self.exemplars, indent=1))
        save_file({"embeddings": self.embeddings.astype(np.float16)}, self.folder / _EMBEDDINGS)

    def of(self, label: str) -> list[Exemplar]:
        return [each for each in self.exemplars if each.label == label]

    def published(self, label: str, most: int) -> dict[str, Credit]:
        """Choose the files of a class that may be shown to other people, each with its credit."""
        exemplars = [each for each in self.of(label) if each.may_be_published]
        return {each.file: each.credit or Credit() for each in exemplars[:most]}

    def read(self, exemplar: Exemplar) -> bytes:
        """Return an exemplar's JPEG."""
        stream = io.BytesIO()
        self.image(exemplar).save(stream, "JPEG", quality=90)
        return stream.getvalue()

    def image(self, exemplar: Exemplar) -> Image.Image:
        try:
            return decode(self.folder / exemplar.file).image
        except UnreadablePhotoError as error:
            raise damaged(self.folder, f"{exemplar.file} cannot be read") from error

    def nearest(self, embedding: Floats) -> list[tuple[Exemplar, float]]:
        """Every exemplar with its cosine likeness, the nearest first."""
        if not self.exemplars:
            return []
        likeness = self.embeddings @ comparable(embedding)
        return [(self.exemplars[row], float(likeness[row])) for row in np.argsort(-likeness, kind="stable")]

"""What the app and the server tell people of a key."""

import json
from dataclasses import asdict

from pydantic import BaseModel

from fieldkey.key.gallery import Gallery
from fieldkey.key.key import Key
from fieldkey.sources.credits import Credit

_PHOTOS_A_CLASS = 4


class ClassProfile(BaseModel, frozen=True):
    """`translations` is keyed by column, such as `common_name_es`. `photos` are paths, and key `credits`."""

    label: str
    scientific_name: str
    common_name: str
    genus: str
    family: str
    group: str
    hazard: str
    advice: str
    notes: str
    translations: dict[str, str]
    look_alikes: list[str]
    photos: list[str]
    credits: dict[str, Credit] = {}


class Profile(BaseModel, frozen=True):
    """`id` changes with anything that can change an answer. `notice` is the author's own. Accuracies are fractions."""

    id: str
    name: str
    created: str
    notice: str
    accuracy: float | None
    accuracy_new_conditions: float | None
    knows_other_subjects: bool
    classes: list[ClassProfile]


class _Accuracies(BaseModel):
    accuracy: float | None = None
    accuracy_new_conditions: float | None = None


def profile(key: Key, notice: str = "", with_photos: bool = False) -> Profile:
    manifest, metrics = key.manifest, key.folder / "metrics.json"
    gallery = Gallery.load(key.folder, manifest) if with_photos else None
    shown = {label: gallery.published(label, _PHOTOS_A_CLASS) if gallery else {} for label in key.labels}
    accuracies = _Accuracies(**json.loads(metrics.read_bytes())) if metrics.is_file() else _Accuracies()
    return Profile(
        id=key.id,
        name=key.name.removesuffix(".key").encode(errors="replace").decode(),
        created=manifest.provenance.created,
        notice=notice,
        **accuracies.model_dump(),
        knows_other_subjects=manifest.thresholds.max_subject_distance is not None,
        classes=[
            ClassProfile(
                **asdict(info),
                look_alikes=manifest.look_alikes.get(info.label, []),
                photos=list(shown[info.label]),
                credits=shown[info.label],
            )
            for info in manifest.classes
        ],
    )

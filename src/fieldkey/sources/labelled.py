"""Hold labelled photos, and split them into training and test photos."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from fieldkey.images.crop_frames import Frame
    from fieldkey.images.decode import Photo

SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}
# What a table's `how` column can say of a label. The steered ones are no fair sample of a collection.
SAMPLED, STEERED = "sample", ("picked", "guess")
HOWS = (SAMPLED, *STEERED, "folder", "correction")
_SPLIT_NAME = re.compile(rf"(?:.*[\W_])?({'|'.join(SPLIT_WORDS)})(?:set|data|dataset|images)?(?:[\W\d_].*)?")


def split_in_name(name: str) -> str:
    """Return the split that a folder such as `Train_Set`, `seg_test` or `val2017` may be named for, or ""."""
    match = _SPLIT_NAME.fullmatch(name.casefold())
    return SPLIT_WORDS[match[1]] if match else ""


@dataclass(frozen=True)
class LabelledPhoto:
    """Holds one file and what its folder or table row says about it.

    Attributes:
        path: As given, not resolved.
        name: For reports. Relative to the source, with `/`, and unique within a collection.
        subfolder: The folders between the label's folder and the file.
        specimen: A table's `specimen` cell.
        columns: All of a table row's cells, by normalised name.
        frame: For a crop that `count` saved, the frame at which it is read.
        value: The number to learn. The label is then that number's name.
    """

    path: Path
    name: str
    label: str
    subfolder: str = ""
    specimen: str = ""
    columns: Mapping[str, str] = field(default_factory=dict, hash=False)
    frame: "Frame | None" = field(default=None, kw_only=True)
    value: float | None = field(default=None, kw_only=True)

    @property
    def is_steered(self) -> bool:
        """Say whether the photo was picked for labelling, or its label is an accepted guess."""
        return self.columns.get("how") in STEERED

    def decode(self, at_least: int) -> "Photo":
        """Read the photo, and bring a crop to its frame."""
        from fieldkey.images.crop_frames import widened, widening  # listing photos must not wait for NumPy
        from fieldkey.images.decode import decode

        return widened(decode(self.path, at_least), widening(self.path, self.frame))


P = TypeVar("P", bound=LabelledPhoto)


@dataclass(frozen=True)
class Collection:
    """Holds labelled photos. `test` is empty unless the source set photos aside.

    `class_tables` are the classes tables that came with the photos.
    """

    train: list[LabelledPhoto]
    test: list[LabelledPhoto]
    warnings: list[str]
    class_tables: list[Path] = field(default_factory=list)

    @property
    def everything(self) -> list[LabelledPhoto]:
        """List the training photos, then the test photos."""
        return self.train + self.test


def settle_split(source: Path, parts: Mapping[str, list[LabelledPhoto]], warnings: list[str]) -> Collection:
    """Make two parts of `train`, `val` and `test`. Validation photos train if test photos exist."""
    train, val, test = (parts.get(name, []) for name in ("train", "val", "test"))
    if val and test:
        note = f"{source} has both validation and test photos, so the validation photos join training."
        return Collection(train + val, test, [*warnings, note])
    if val:
        note = f"{source} has no labelled test photos, so its validation photos are the test set."
        return Collection(train, val, [*warnings, note])
    return Collection(train, test, warnings)


def with_unique_names(photos: list[P]) -> list[P]:
    """Number the later photos of one name: `Oak/1.jpg`, `Oak/1 (2).jpg`."""
    taken = {photo.name for photo in photos}
    last_number: dict[str, int] = {}
    renamed = []
    for photo in photos:
        if photo.name not in last_number:
            last_number[photo.name] = 1
            renamed.append(photo)
            continue
        name, suffix = photo.name, PurePosixPath(photo.name).suffix
        while name in taken:
            last_number[photo.name] += 1
            name = f"{photo.name.removesuffix(suffix)} ({last_number[photo.name]}){suffix}"
        taken.add(name)
        renamed.append(replace(photo, name=name))
    return renamed

"""The third stage: a table of features, one row a photo, which can be saved and joined."""

import json
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from fieldkey.arrays import Array, Floats, Ints, unit_rows
from fieldkey.dataset.dataset import Dataset, SurveyedPhoto, read_plan
from fieldkey.dataset.duplicates.groups import Groups
from fieldkey.dataset.plan import Plan
from fieldkey.dataset.survey import Reader, Sketch
from fieldkey.display import Rows, Tabular, data_frame
from fieldkey.errors import FieldkeyError
from fieldkey.progress import Progress
from fieldkey.sources.find import natural_key
from fieldkey.sources.labelled import with_unique_names
from fieldkey.tables.classes import ClassInfo
from fieldkey.tables.labels import label_key

_ROWS_AT_ONCE = 1024
_COPY_DISTANCE = 0.5  # of the distance from the earlier photo to its nearest other specimen


@dataclass(frozen=True)
class Origin:
    """The backbone that features came from. Only those of one origin can be joined."""

    backbone: str
    size: int
    revision: str

    def __str__(self) -> str:
        return f"{self.backbone} at {self.size} px"


@dataclass(frozen=True, eq=False, repr=False)
class Features(Tabular):
    """What a backbone made of a dataset's photos.

    Attributes:
        values: One row for each of `dataset.photos`; from a backbone, float16 of shape [photos, columns].
        origin: None for the inputs of a study's method, which no key keeps.
        test_values: The same for the photos of `dataset.test`.

    Example:
        >>> features = fieldkey.load_backbone(size=154).embed(fieldkey.Dataset.read(photos))
        >>> features.save("leaves.npz")
        >>> fieldkey.Features.load("leaves.npz").values.shape == features.values.shape
        True
    """

    dataset: Dataset
    values: Array
    origin: Origin | None = None
    test_values: Array | None = None

    @classmethod
    def read(
        cls,
        plan: Plan,
        reader: Reader[Array],
        origin: Origin | None,
        progress: Progress,
        trained_before: Sequence[Mapping[str, str]] = (),
    ) -> "Features":
        """Read a plan's photos once, for the dataset and for the features."""
        dataset, values, test_values = read_plan(plan, reader, progress, trained_before=trained_before)
        return cls(dataset, as_rows(values), origin, as_rows(test_values) if test_values else None)

    def __len__(self) -> int:
        return len(self.dataset)

    def __repr__(self) -> str:
        return f"<Features of {len(self):,} photos, from {self.origin or 'their pixels'}>"

    def _caption(self) -> str:
        return repr(self).strip("<>")

    def _rows(self) -> Rows:
        names = feature_names(self.values.shape[-1])
        for about, row in zip(self.dataset._rows(), self.values, strict=True):
            yield {**about, **dict(zip(names, row.tolist(), strict=False))}

    def to_pandas(self) -> Any:
        """Return a `pandas.DataFrame` with `file`, `label` and `specimen`, and then `f0`, `f1` and so on."""
        values = data_frame(self.values, columns=feature_names(self.values.shape[1]), dtype=np.float32)
        return self.dataset.to_pandas().join(values)

    @property
    def labels(self) -> Array:
        """Return each row's label, which is empty where it has none."""
        return self.dataset.labels

    def take(self, rows: Ints) -> "Features":
        """Return these rows alone."""
        photos, specimens = [self.dataset.photos[row] for row in rows], self.dataset.specimens[rows]
        return replace(
            self, dataset=replace(self.dataset, photos=photos, specimens=specimens), values=self.values[rows]
        )

    def save(self, file: str | Path | BinaryIO, *, names: bool = True, paths: bool = False) -> None:
        """Write an `.npz` file with no pickle and no pixels.

        Args:
            names: Without them, no photo or specimen is named.
            paths: `files` holds each photo's whole path, which a key must not, in place of its short name.
        """
        if self.origin is None:
            raise FieldkeyError("Only a backbone's features can be saved.")
        dataset, photos = self.dataset, self.dataset.photos
        look_names = sorted({name for photo in photos for name in photo.survey.looks})
        looks = dict[str, Any]()
        for place, name in enumerate(look_names):  # few photos have a later look, so only their rows are stored
            looks[f"look_{place}_rows"] = rows = [row for row, photo in enumerate(photos) if name in photo.survey.looks]
            looks[f"look_{place}_values"] = np.array([photos[row].survey.looks[name] for row in rows], np.float16)
        about = {
            "looks": look_names,
            "origin": asdict(self.origin),
            "specimens_known": dataset.specimens_known,
            "by_photo": dataset.by_photo,
            "classes": [asdict(info) for info in dataset.classes.values() if info.label in dataset.class_labels],
        }
        np.savez(
            file,
            features=self.values,
            files=np.array([(str(photo.path) if paths else photo.name) * names for photo in photos], str),
            names=np.array([photo.name * names for photo in photos], str),
            labels=dataset.labels,
            specimens=dataset.specimens,
            specimen_names=np.array([photo.specimen * names for photo in photos], str),
            digests=np.array([list(photo.survey.digest) for photo in photos], np.uint8),
            colours=np.array([photo.survey.colours for photo in photos], np.float32),
            about=json.dumps(about),
            **looks,
        )

    @classmethod
    def load(cls, file: str | Path | BinaryIO) -> "Features":
        """Read what `save` wrote. Rows without a name get their number."""
        try:
            with np.load(file, allow_pickle=False) as arrays:
                about, values, specimens = json.loads(arrays["about"].item()), arrays["features"], arrays["specimens"]
                texts = (arrays[name].tolist() for name in ("files", "names", "labels", "specimen_names"))
                rows = list(zip(*texts, arrays["digests"], arrays["colours"], specimens, values, strict=True))
                looks = {row: dict[str, Array]() for row in range(len(rows))}
                for place, look in enumerate(about.pop("looks", ())):
                    for row, seen in zip(
                        arrays[f"look_{place}_rows"], _table(arrays[f"look_{place}_values"]), strict=True
                    ):
                        looks[row][look] = seen
            origin = Origin(**about.pop("origin"))
            about["classes"] = {each["label"]: ClassInfo(**each) for each in about["classes"]}
            photos = [
                SurveyedPhoto(
                    Path(path),
                    name or f"photo {number}",
                    label,
                    specimen=specimen,
                    survey=Sketch(bytes(digest), colours, b"", looks=looks[number - 1]),
                )
                for number, (path, name, label, specimen, digest, colours, *_) in enumerate(rows, 1)
            ]
            return cls(Dataset(photos, specimens, **about), _table(values), origin)
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise FieldkeyError(f"{getattr(file, 'name', file)} holds no features that fieldkey saved.") from error

    @classmethod
    def join(cls, parts: Sequence["Features"]) -> "Features":
        """Join features of one origin. Where several parts have the same photo, the last one's label stands.

        A later part's photo counts as an earlier specimen if it has that specimen's name, or is nearly a copy of it.
        """
        first = parts[0]
        if other := next((part for part in parts if part.origin != first.origin), None):
            raise FieldkeyError(f"Features from {first.origin} cannot be joined with those from {other.origin}.")
        datasets, filled = [part.dataset for part in parts], [part for part in parts if len(part)]
        spelling = {label_key(label): label for each in datasets for label in (*each.class_labels, *each.classes)}
        photos = [replace(p, label=spelling[label_key(p.label)]) for each in datasets for p in each.photos]
        part_of = np.repeat(np.arange(len(filled)), [len(part) for part in filled])
        values = np.concatenate([part.values for part in filled])
        own_ids = np.concatenate([part.dataset.specimens for part in filled])
        specimens = _joined_specimens(photos, part_of, own_ids, values)
        last_part = {photo.survey.digest: part for photo, part in zip(photos, part_of, strict=True)}
        rows = [row for row, photo in enumerate(photos) if last_part[photo.survey.digest] == part_of[row]]
        rows.sort(key=lambda row: natural_key(photos[row].label))
        tested = next((part for part in reversed(parts) if part.dataset.test), parts[-1])
        dataset = replace(
            tested.dataset,
            photos=with_unique_names([photos[row] for row in rows]),
            specimens=np.unique(specimens[rows], return_inverse=True)[1],
            classes={label: info for each in datasets for label, info in each.classes.items()},
            notes=[note for part in filled for note in part.dataset.notes],
            specimens_known=all(part.dataset.specimens_known for part in filled),
            by_photo=any(each.by_photo for each in datasets),
            copies=[group for each in datasets for group in each.copies],
            unreadable={name: why for each in datasets for name, why in each.unreadable.items()},
        )
        return cls(dataset, values[rows], first.origin, tested.test_values)


def feature_names(width: int) -> list[str]:
    """Name the columns of a table of features."""
    return [f"f{column}" for column in range(width)]


def as_rows(values: Sequence[Array]) -> Array:
    """Stack one array a photo. Those of different shapes become an array of arrays."""
    if len({value.shape for value in values}) == 1:
        return np.stack(values)
    return np.fromiter(values, object, len(values))


def _table(values: Array) -> Array:
    if values.ndim != 2 or not np.isfinite(values).all():
        raise ValueError("not a table of numbers")
    return values


def _joined_specimens(photos: Sequence[SurveyedPhoto], part_of: Ints, own_ids: Ints, values: Array) -> Ints:
    groups, first = Groups(len(photos)), dict[object, int]()
    for row, photo in enumerate(photos):
        groups.join(row, first.setdefault((part_of[row], own_ids[row]), row))
        groups.join(row, first.setdefault(photo.survey.digest, row))
        namesake = first.setdefault((photo.label, photo.specimen), row) if photo.specimen else row
        if part_of[namesake] != part_of[row]:  # within a part, a lone specimen was split on purpose
            groups.join(row, namesake)
    if part_of.any():
        # A key keeps no pixels to find copies by, so features stand in.
        centre, spread = values.mean(axis=0, dtype=np.float32), values.std(axis=0, dtype=np.float32) + 1e-4
        points, ids = unit_rows((values - centre) / spread), groups.ids()
        for start in range(Counter(part_of)[0], len(photos), _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(photos)))
            nearest, distance = _nearest(points, rows, part_of[rows, None] > part_of)
            others = (part_of[nearest, None] == part_of) & (ids[nearest, None] != ids)
            is_copy = distance < _COPY_DISTANCE * _nearest(points, nearest, others)[1]
            for row, original in zip(rows[is_copy], nearest[is_copy], strict=True):
                groups.join(row, original)
    return groups.ids()


def _nearest(points: Floats, rows: Ints, allowed: Array) -> tuple[Ints, Floats]:
    distances = np.where(allowed, 1 - points[rows] @ points.T, 2)
    return distances.argmin(axis=1), distances.min(axis=1)

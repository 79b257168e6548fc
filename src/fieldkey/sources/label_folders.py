"""Labels from folder names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.sources.find import Found, is_ignored, natural_key
from fieldkey.sources.labelled import SPLIT_WORDS, Collection, LabelledPhoto, settle_split
from fieldkey.sources.layouts import Parts, sites_above_labels, split_folders, wrapping_folders
from fieldkey.sources.own_outputs import WITHOUT_ANSWER
from fieldkey.tables.labels import label_key, normalise_label

_LAYOUT = "Put each label's photos in a subfolder named after it, such as Oak/1.jpg."


def read_label_folders(root: Path, found: Found, known: set[str]) -> Collection:
    """Read a folder of label folders, or of `train`, `val` and `test` folders that hold them.

    Args:
        found: What `root` holds.
        known: The `label_key` of each label to expect.
    """
    warnings = list(found.warnings)
    if not found.photos:
        raise FieldkeyError(" ".join([f"{root} holds no photos.", *warnings, _LAYOUT]))
    paths = [path.parts[len(root.parts) :] for path in found.photos]
    root, paths = _unwrapped(root, paths, known, warnings, in_split=False)
    splits = split_folders(_subfolders(root), paths)
    if not splits:
        warnings += _doubtful_labels(root, paths, known)
        return Collection(_read_labels(root, (), paths, known, warnings, required=True), [], warnings)

    if others := dict.fromkeys(parts[0] for parts in paths if parts[0] not in splits):
        warnings.append(f"{root}: left out, since not inside {list_some(splits)}: {list_some(others)}.")
    photos: dict[str, list[LabelledPhoto]] = defaultdict(list)
    for name, split in sorted(splits.items(), key=lambda item: item[1] != "train"):
        expected = known | {label_key(photo.label) for photo in photos["train"]}
        inside = [parts[1:] for parts in paths if parts[0] == name]
        folder, inside = _unwrapped(root / name, inside, expected, warnings, in_split=True)
        above = folder.parts[len(root.parts) :]
        photos[split] += _read_labels(root, above, inside, expected, warnings, required=split == "train")
    return settle_split(root, photos, warnings)


def _unwrapped(
    folder: Path, paths: list[Parts], known: set[str], warnings: list[str], *, in_split: bool
) -> tuple[Path, list[Parts]]:
    """Go down past the folders that only wrap the labels, as unzipping leaves them."""
    if not (wrappers := wrapping_folders(paths, known, in_split=in_split)):
        return folder, paths
    inner, depth = folder.joinpath(*wrappers), len(wrappers)
    warnings.append(f"{folder} holds one folder of photos, so the labels are read from inside {inner}.")
    if loose := ["/".join(parts) for parts in paths if parts[:depth] != wrappers]:
        warnings.append(f"{folder}: left out, since not inside a label's folder: {list_some(loose)}.")
    return inner, [parts[depth:] for parts in paths if parts[:depth] == wrappers]


def _doubtful_labels(root: Path, paths: list[Parts], known: set[str]) -> list[str]:
    """Warn of a folder of folders that is named as a split, or that stands alone and is no label elsewhere."""
    nested = dict.fromkeys(parts[0] for parts in paths if len(parts) > 2)
    may_wrap = known and wrapping_folders(paths, set(), in_split=False)
    return [
        f"{root / name} is read as one label, {name!r}. If its subfolders are the labels, give that folder."
        for name in nested
        if label_key(name) in SPLIT_WORDS or (may_wrap and label_key(name) not in known)
    ]


def _read_labels(
    root: Path, above: Parts, paths: list[Parts], known: set[str], warnings: list[str], *, required: bool
) -> list[LabelledPhoto]:
    """Label the photos at `paths` within the folder that lies at `above` within `root`."""
    folder = root.joinpath(*above)
    level = int(sites_above_labels(folder, paths, known, warnings))
    labelled = [parts for parts in paths if len(parts) > level + 1]
    loose = ["/".join(parts) for parts in paths if len(parts) <= level + 1]
    if not labelled and required:
        problem = "holds photos, but no subfolders of photos" if loose else "holds no photos"
        raise FieldkeyError(" ".join([f"{folder} {problem}.", *warnings, _LAYOUT]))
    if loose:
        warnings.append(f"{folder}: left out, since not inside a label's folder: {list_some(loose)}.")
    filled = {parts[0] for parts in paths}
    unfilled = [name for name in _subfolders(folder) if name not in filled]
    if empty := [name for name in unfilled if not _is_explained(folder / name, warnings)]:
        warnings.append(f"{folder}: left out, since they hold no photos: {list_some(empty)}.")
    elif not paths:
        warnings.append(f"{folder} holds no photos.")
    labels = {name: _label_of(folder, name) for name in sorted({parts[level] for parts in labelled})}
    if doubtful := [name for name in WITHOUT_ANSWER if name in labels]:
        warnings.append(f"{folder}: read as labels: {list_some(doubtful)}. If --sort-into made them, move them out.")
    photos = []
    for parts in labelled:
        photo = photo_in_folder(root, above + parts, labels[parts[level]], len(above) + level)
        if level:  # tree1 of one site is not tree1 of another
            site = _as_text(parts[:1])
            photo = replace(photo, columns={"site": site}, subfolder=photo.subfolder and f"{site} {photo.subfolder}")
        photos.append(photo)
    return photos


def _is_explained(folder: Path, warnings: list[str]) -> bool:
    """Say whether a warning already tells why this folder was left out."""
    return any(
        warning.startswith((f"{folder}: left out", f"{folder}{os.sep}"))
        or (warning.startswith(f"{folder.parent}: left out") and repr(folder.name) in warning)
        for warning in warnings
    )


def photo_in_folder(root: Path, parts: Parts, label: str, depth: int = 0) -> LabelledPhoto:
    """The photo at `parts` below `root`, of which the one at `depth` is its label's folder."""
    return LabelledPhoto(root.joinpath(*parts), _as_text(parts), _as_text([label]), _as_text(parts[depth + 1 : -1]))


def _label_of(folder: Path, name: str) -> str:
    label = normalise_label(name)
    if not label or label != _as_text([label]):
        raise FieldkeyError(f"{folder}: the folder name {name!r} is blank or not valid text. Rename it.")
    return label


def _as_text(parts: Iterable[str]) -> str:
    """A name that JSON can hold, even where an old archive left bytes that are not UTF-8."""
    return unicodedata.normalize("NFC", "/".join(parts)).encode(errors="replace").decode()


def _subfolders(folder: Path) -> list[str]:
    _, names, _ = next(os.walk(folder), ("", [], []))
    return sorted((name for name in names if not is_ignored(name)), key=natural_key)

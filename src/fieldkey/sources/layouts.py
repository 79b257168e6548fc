"""Tell which level of a folder tree holds the labels, or why none does."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.sources.downloads import MEDIA, OCCURRENCES, is_download
from fieldkey.sources.find import Found
from fieldkey.sources.labelled import SPLIT_WORDS, split_in_name
from fieldkey.sources.subfolders import divide_one_label
from fieldkey.tables.labels import label_key
from fieldkey.tables.reading import is_table

Parts = tuple[str, ...]

_SITE = re.compile(
    r"(?<![a-z])(site|plot|transect|quadrat|station|location|locality|camera|cam|trap|north|south|east|west)[a-z]?"
    r"(?![a-z])|^(19|20)\d\d([-_. ]?\d\d){0,2}$",
    re.IGNORECASE,
)
_LATIN_NAME = re.compile(r"[A-Z][a-z]+(a|us|um|is|on|er|x|es|as|os|o)[ _][a-z]+(a|us|um|is|i|ae|ns|ur|or|x|es|o)")
_UNLABELLED_FOLDER = re.compile(r"(jpeg)?images|imgs?|data|default|upload", re.IGNORECASE)


def split_folders(names: Collection[str], paths: list[Parts]) -> dict[str, str]:
    """Give the split of each folder that names one. The result is empty where `train` is only a label."""
    splits = {name: SPLIT_WORDS[key] for name in names if (key := label_key(name)) in SPLIT_WORDS}
    nested = {parts[0] for parts in paths if len(parts) > 2}
    # `Train_Set` is a split where it holds folders, but `train track` with photos in it is a label.
    if any(split_in_name(name) == "train" for name in nested):
        splits |= {name: split for name in names if (split := split_in_name(name))}
    if "train" not in splits.values():
        return {}
    only_train = nested and all(parts[0] in splits for parts in paths if len(parts) > 1)
    return splits if only_train or len(set(splits.values())) > 1 else {}


def wrapping_folders(paths: list[Parts], known: set[str], *, in_split: bool) -> Parts:
    """Return the chain of lone folders around the labels or splits. A lone label with subfolders is none."""
    chain: Parts = ()
    while len(names := _folders(paths)) == 1 and (in_split or not split_folders(names, paths)):
        if label_key(names[0]) in known:
            return chain
        chain += (names[0],)
        paths = [parts[1:] for parts in paths if len(parts) > 1]
    if split_folders(names, paths) and any(len(parts) > 2 for parts in paths):
        return chain
    if known and not known.isdisjoint(map(label_key, names)):
        return chain
    mostly_in_folders = 2 * sum(len(parts) > 1 for parts in paths) > len(paths)
    return chain if not known and mostly_in_folders and not _are_within_a_label(names) else ()


def sites_above_labels(folder: Path, paths: list[Parts], known: set[str], warnings: list[str]) -> bool:
    """Say whether the layout is plainly SITE/LABEL. Where it only may be, warn."""
    outer = _folders(paths)
    nested = [parts for parts in paths if len(parts) > 2]
    inner = Counter(name for _, name in dict.fromkeys(parts[:2] for parts in nested))
    if len(inner) < 2 or 2 * len(nested) <= len(paths) or not known.isdisjoint(map(label_key, outer)):
        return False
    is_known = not known.isdisjoint(map(label_key, inner))
    if not is_known and _are_within_a_label(inner):
        return False
    is_shared = 2 * sum(count for count in inner.values() if count > 1) >= inner.total()
    is_latin = is_shared and _mostly(_LATIN_NAME, inner) and not _mostly(_LATIN_NAME, outer)
    if is_known or all(map(_SITE.search, outer)) or (is_latin and not divide_one_label(outer)):
        warnings.append(f"{folder} is read as SITE/LABEL, with the sites {list_some(outer)}.")
        return True
    if is_shared:
        warnings.append(
            f"{folder}: {list_some(outer, limit=3)} are read as the labels, but they share the subfolders "
            f"{list_some(inner, limit=3)}. If those are the labels, give each outer folder by itself, "
            f"as in {folder / '*'}."
        )
    return False


def has_label_folders(root: Path, found: Found) -> bool:
    """Say whether any photo lies in a folder that could name a label, as `images` and `train` do not."""
    homes = {photo.parent for photo in found.photos} - {root}
    return not all(_UNLABELLED_FOLDER.fullmatch(home.name) or split_in_name(home.name) for home in homes)


def point_to_labels(root: Path, found: Found) -> None:
    """Refuse a folder without label folders, if a download or a table in it shows where the labels are."""
    if found.photos:
        if tables := [file for file in found.others if is_table(file) and file.suffix != ".txt"]:
            raise FieldkeyError(
                f"{root} holds photos, but no subfolders named for labels. If {tables[0]} holds the labels, "
                "give that table, with the columns 'file' and 'label'."
            )
    elif downloads := list(filter(is_download, {file.parent for file in found.others})):
        raise FieldkeyError(f"{root} holds no photos, but {min(downloads)} is a download. Give it to fieldkey fetch.")
    elif parts := [file for file in found.others if file.name in (MEDIA, "meta.xml")]:
        raise FieldkeyError(f"{parts[0].parent} is a GBIF download that lacks {OCCURRENCES}. Download it again.")


def _folders(paths: list[Parts]) -> list[str]:
    return list(dict.fromkeys(parts[0] for parts in paths if len(parts) > 1))


def _are_within_a_label(names: Collection[str]) -> bool:
    return divide_one_label(names) or 2 * sum(bool(_SITE.search(name)) for name in names) >= len(names)


def _mostly(pattern: re.Pattern[str], names: Collection[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(name)) for name in names) > len(names)

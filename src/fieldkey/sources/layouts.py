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
from fieldkey.sources.subfolders import divide_one_label, is_series
from fieldkey.tables.labels import label_key
from fieldkey.tables.reading import is_table

Parts = tuple[str, ...]

_PLACE = "site|plot|transect|quadrat|station|location|locality|camera|cam|trap|north|south|east|west"
_DATE = r"(19|20)\d\d([-_. ]?\d\d){0,2}"
_SITE = re.compile(rf"(({_PLACE})[\W_]*)+([a-z]?\d+[a-z]?|(?<=[\W_])[a-z]|(?-i:[A-Z]))?|{_DATE}", re.IGNORECASE)
_NAMES_A_PLACE = re.compile(rf"(?<![a-z])({_PLACE})[a-z]?(?![a-z])|^{_DATE}$", re.IGNORECASE)
_CONTAINER = re.compile(
    r"((jpeg)?images|imgs?|photos|data(set)?|default|upload|download|archive|batch)[\W\d_]*", re.IGNORECASE
)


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
    is_lone_label = not all(map(_names_no_label, chain)) and _are_within_a_label(names)
    return chain if not known and mostly_in_folders and not is_lone_label else ()


def sites_above_labels(folder: Path, paths: list[Parts], known: set[str], warnings: list[str]) -> bool:
    """Say whether the layout is plainly SITE/LABEL. Where it only may be, warn."""
    outer = _folders(paths)
    nested = [parts for parts in paths if len(parts) > 2]
    inner = Counter(name for _, name in dict.fromkeys(parts[:2] for parts in nested))
    if len(inner) < 2 or 2 * len(nested) <= len(paths) or not known.isdisjoint(map(label_key, outer)):
        return False
    under_sites = all(map(_SITE.fullmatch, outer))
    is_shared = 2 * sum(count for count in inner.values() if count > 1) >= inner.total()
    if not known.isdisjoint(map(label_key, inner)) or (under_sites and not is_series(inner)):
        warnings.append(f"{folder} is read as SITE/LABEL, with the sites {list_some(outer)}.")
        return True
    if is_shared and (under_sites or not _are_within_a_label(inner)):
        warnings.append(
            f"{folder}: {list_some(outer, limit=3)} are read as the labels, but they share the subfolders "
            f"{list_some(inner, limit=3)}. If those are the labels, give each outer folder by itself, "
            f"as in {folder / '*'}."
        )
    return False


def has_label_folders(root: Path, found: Found) -> bool:
    """Say whether any photo lies in a folder that could name a label, as `images` and `train` do not."""
    homes = {photo.parent for photo in found.photos} - {root}
    return not all(_names_no_label(home.name) for home in homes)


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


def _names_no_label(name: str) -> bool:
    return bool(_CONTAINER.fullmatch(name) or split_in_name(name))


def _are_within_a_label(names: Collection[str]) -> bool:
    return divide_one_label(names) or 2 * sum(bool(_NAMES_A_PLACE.search(name)) for name in names) >= len(names)

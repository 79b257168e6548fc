"""Tell the subfolders that hold one specimen (`tree1/`) from those that hold a kind of photo (`adult/`)."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from fieldkey.sources.labelled import SPLIT_WORDS, LabelledPhoto

_MIN_OWN_NAMES = 3  # two words, such as tadpole/ and frog/, are more likely stages than names
_MIN_SHARED_NAMES = 10  # nobody sorts a class into this many kinds

_KIND_WORDS = frozenset(SPLIT_WORDS) | frozenset(
    re.findall(
        r"\w+",
        """
        adult subadult juvenile immature young old mature baby egg larva larvae pupa pupae nymph instar stage
        caterpillar hatchling seedling sapling male female
        leaf leaves bark flower fruit seed bud twig stem trunk root cone habit whole head body tail wing
        dorsal ventral lateral front back side top bottom left right upper lower closeup close macro view
        spring summer autumn fall winter day night healthy diseased wild captive field lab
        image img photo picture original augmented raw edited cropped new extra misc other unsorted
        """,
    )
)
_NUMBERED_KINDS = frozenset({"instar", "stage", "view"})
_MODIFIERS = frozenset({"st", "nd", "rd", "th", "up", "and"})
_SEXES = frozenset({"m", "f"})
_SERIAL = re.compile(r"\d|(?:^|[\W_])(?:[a-z]|[ivx]+)$", re.IGNORECASE)  # tree1, tree_a, IV

_Path = tuple[str, ...]  # a label, then folders


def specimen_folders(photos: Sequence[LabelledPhoto]) -> list[str]:
    """Return, for each photo, the part of its subfolder that names a specimen, or ""."""
    paths = [(photo.label, *filter(None, photo.subfolder.split("/"))) for photo in photos]
    tree = _Tree(set(paths))
    folders = {path: "/".join(path[1 : tree.specimen_depth(path) + 1]) for path in set(paths)}
    return [folders[path] for path in paths]


def divide_one_label(names: Collection[str]) -> bool:
    """Say whether these sibling folders are kinds of photo, or one series of specimens, rather than labels."""
    return all(_is_kind(name) or name.casefold() in _SEXES for name in names) or is_series(names)


def is_series(names: Collection[str]) -> bool:
    """Say whether these sibling folders differ only by a number or a letter, as `tree1` and `tree2` do."""
    first_words = {"".join(re.findall(r"[^\W\d_]{2,}", name.casefold())[:1]) for name in names}
    return len(first_words) == 1 and all(map(_SERIAL.search, names))


class _Tree:
    def __init__(self, paths: set[_Path]) -> None:
        children: dict[_Path, set[str]] = defaultdict(set)
        labels_with: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            for depth in range(1, len(path)):
                children[path[:depth]].add(path[depth])
                labels_with[path[depth].casefold()].add(path[0])
        shared = {name for name, labels in labels_with.items() if len(labels) > 1}
        self._serials = {parent: _serials(names) for parent, names in children.items()}
        self._names = {parent: _proper_names(names, shared) for parent, names in children.items()}
        self._series = {_series(name) for names in self._serials.values() if len(names) > 1 for name in names}

    def specimen_depth(self, path: _Path) -> int:
        """Find the outermost folder that names a specimen, so that `tree1/day1` and `tree1/day2` stay together."""
        serials = [depth for depth in range(1, len(path)) if path[depth] in self._serials[path[:depth]]]
        # A lone `batch1/` around `tree1/` and `tree2/` is only a wrapper.
        in_series = [
            depth for depth in serials if len(self._serials[path[:depth]]) > 1 or _series(path[depth]) in self._series
        ]
        names = [depth for depth in range(1, len(path)) if path[depth] in self._names[path[:depth]]]
        return (in_series or names or serials or [0])[0]


def _serials(siblings: set[str]) -> set[str]:
    if {name.casefold() for name in siblings} == _SEXES:
        return set()
    return {name for name in siblings if _SERIAL.search(name) and not _is_kind(name)}


def _proper_names(siblings: set[str], shared: set[str]) -> set[str]:
    names = {name for name in siblings if not _is_kind(name)}
    if len(names) >= _MIN_SHARED_NAMES:
        return names
    own = {name for name in names if name.casefold() not in shared}
    return names if len(own) >= _MIN_OWN_NAMES and 2 * len(own) > len(siblings) else set()


def _is_kind(name: str) -> bool:
    """`adult male` and `2nd instar` are kinds, but `leaf 2` is one leaf."""
    words = set(re.findall(r"[^\W\d_]+", name.casefold())) - _MODIFIERS
    if any(character.isdigit() for character in name):
        return bool(words) and words <= _NUMBERED_KINDS
    return bool(words) and all(word in _KIND_WORDS or word.removesuffix("s") in _KIND_WORDS for word in words)


def _series(name: str) -> str:
    return re.sub(r"\d+", "#", name.casefold())

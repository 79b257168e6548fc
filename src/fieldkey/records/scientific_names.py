"""Tell the scientific name of a class, and its rank, from the classes table or else from the label's shape."""

import re

from fieldkey.tables.classes import ClassInfo
from fieldkey.tables.labels import label_key

_BINOMIAL = r"[A-Z][a-zë]+ (× ?|x )?[a-zë-]{2,}"
_AUTHORS = r"( \(?(d[aeu] |v[ao]n )?[A-ZÀ-Þ].*)?"
_RANKS_BY_SHAPE = {
    "genus": r"[A-Z][a-zë]+ (spp?|species|indet)\.?( ?\d+| [A-Z])?",
    "form": rf"{_BINOMIAL} (.* )?(f\.|forma) (?!ex )[a-z].*",
    "variety": rf"{_BINOMIAL} (.* )?var\. .*",
    "subspecies": rf"{_BINOMIAL} ((.* )?(subsp|ssp)\. .*|(?!(d[aeu]|v[ao]n) )[a-z]{{3,}}{_AUTHORS})",
    "species": _BINOMIAL + _AUTHORS,
    "family": r"[A-Z][a-z]+(aceae|idae)",
}
# "Early blight" has a binomial's shape too, but English words seldom end as Latin ones do.
_LATIN_GENUS = re.compile(r"(?!Common$|Water$|Other$|Tiger$|.*ese$).*([aiox]|[aeiouy]s|[np]s|um|[eo]n|[eou]r|[hnr]e)")
_LATIN_EPITHET = re.compile(r".*([aiox]|[aeiouy]s|[np]s|um|on|[eou]r|ae|nse|[ail]le|[at]re|rme|nne|une)|spp?\.?")
_ENGLISH = re.compile(r"([^aeiou]y|ed|ing|[^aeiu]t|[bfkw])$")  # healthy, diseased, rust, leaf


def scientific_name(info: ClassInfo) -> str:
    """Give the table's scientific name, or the one that the label is or holds in brackets, or else nothing."""
    if info.scientific_name:
        return info.scientific_name
    spaced = " ".join(info.label.replace("_", " ").split())
    names = (name[:1].upper() + name[1:] for name in [*re.findall(r"\((.*?)\)", spaced), spaced])
    return next((name for name in names if _is_scientific(name, info)), "")


def rank_of(name: str, info: ClassInfo) -> str:
    """Tell a scientific name's rank from its shape, since a key records none. It is empty where that does not tell."""
    name = name.replace("_", " ")
    if name and name in (info.genus, info.family):
        return "genus" if name == info.genus else "family"
    return next((rank for rank, shape in _RANKS_BY_SHAPE.items() if re.fullmatch(shape, name)), "")


def _is_scientific(name: str, info: ClassInfo) -> bool:
    if not rank_of(name, info):
        return False
    genus, *others = name.split()
    if not others:
        return True
    epithets = [word for word in others[:2] if word.isalpha() and word.islower() and len(word) > 2]
    if info.genus:
        return genus == info.genus and not any(map(_ENGLISH.search, epithets))
    is_latin = _LATIN_GENUS.fullmatch(genus) and all(map(_LATIN_EPITHET.fullmatch, epithets))
    return bool(is_latin) and label_key(name) != label_key(info.common_name)

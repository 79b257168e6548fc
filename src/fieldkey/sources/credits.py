"""Tell who made a photo, and whether it may be shown to other people."""

import re
from dataclasses import dataclass

from fieldkey.sources.fetched_names import is_fetched_name
from fieldkey.sources.labelled import LabelledPhoto
from fieldkey.sources.remote import is_url

# iNaturalist keeps openly licensed photos in its open-data bucket, and the rest here. Its exports give only the
# observation's licence.
_CLOSED_HOST = re.compile(r"https?://static\.inaturalist\.org\.?[:/]", re.IGNORECASE)
_COMMONS = re.compile(r"creative ?commons|\bcc[\W_]?(by|0)", re.IGNORECASE)
_RESERVED = re.compile(r"reserved|^copyright|©|\(c\)|^(c|arr|none|unknown|unspecified|unsupported)$", re.IGNORECASE)


@dataclass(frozen=True)
class Credit:
    """Holds what is shown with a photo. `source` is the address of its record, or else its own."""

    creator: str = ""
    license: str = ""
    source: str = ""


def license_of(url: str, stated: str) -> str:
    """Return the licence that a table states, unless the photo's address shows that it is not the photo's."""
    return "" if _CLOSED_HOST.match(url) else stated


def is_open(license: str) -> bool:
    """Say whether a licence lets the photo be shown to other people."""
    return bool(license) and bool(_COMMONS.search(license) or not _RESERVED.search(license))


def credit_of(photo: LabelledPhoto) -> Credit | None:
    """Read the credit from a photo's row, or return None if it came from elsewhere without an open licence."""
    cells = photo.columns
    stated = cells.get("license") or cells.get("licence", "")
    if any(_CLOSED_HOST.match(cells.get(column, "")) for column in ("url", "image_url")):
        return None
    fetched = is_url(cells.get("url", "")) if cells.get("fetch_id") else is_fetched_name(photo.path.name)
    if fetched and not is_open(stated):
        return None
    creator = cells.get("creator", "")
    source = cells.get("record_url") or cells.get("url", "")
    # Without a licence the photo is the user's own, and its address may be a private one.
    return Credit(creator, stated, source if stated and re.match(r"https?://[^/@]+(/|$)", source) else "")

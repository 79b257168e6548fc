"""Where derived data is kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path

CACHE_VARIABLE = "FIELDKEY_CACHE"
PREFIX = "fieldkey-"  # the variable may name a folder that holds other things, which clearing must spare


def cache_root() -> Path:
    """Return the folder that holds the caches."""
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("fieldkey", appauthor=False))


def cache_path(name: str) -> Path:
    """Return where the cache of this name lies, without making it."""
    return cache_root() / f"{PREFIX}{name}"


def cache_folder(name: str) -> Path:
    """Make the folder for the cache of this name, open to this user only, and return it."""
    folder = cache_path(name)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder

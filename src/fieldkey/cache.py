"""Where derived data is kept between runs."""

import os
from pathlib import Path

from platformdirs import user_cache_path

CACHE_VARIABLE = "FIELDKEY_CACHE"


def cache_folder(name: str) -> Path:
    folder = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("fieldkey", appauthor=False)) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder

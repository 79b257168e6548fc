"""Where a server keeps what must outlast both the cache and the key."""

import os
from pathlib import Path

from platformdirs import user_data_path

from fieldkey.errors import FieldkeyError
from fieldkey.files import replacing_file

DATA_VARIABLE = "FIELDKEY_DATA"


def data_folder(key: Path, root: str | Path | None) -> Path:
    """Make the folder for a key's name, so that a key that is moved or trained again keeps history and token."""
    root = root or os.environ.get(DATA_VARIABLE) or user_data_path("fieldkey", appauthor=False)
    folder = Path(root).resolve() / "server" / key.resolve().name
    if folder.is_relative_to(key.resolve()):
        raise FieldkeyError(f"{folder} is inside the key, which `train` replaces. Choose another place with --data.")
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise FieldkeyError(f"{folder} cannot be made: {error.strerror}. Choose another place with --data.") from error
    return folder


def write_private(path: Path, content: bytes) -> None:
    """Write a whole file that no other user can ever read."""
    path.unlink(missing_ok=True)  # or the new file would take over its permissions
    with replacing_file(path) as staged:
        staged.touch(0o600, exist_ok=False)
        staged.write_bytes(content)

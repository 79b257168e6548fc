"""The secret that a team shares to use a server."""

import re
import secrets
from pathlib import Path

from fieldkey.errors import FieldkeyError
from fieldkey.server.data_folder import write_private

_TOKEN = r"[0-9A-Za-z._~-]{16,256}"  # needs no escaping in a link or a header


def checked_token(token: str, source: str = "The token") -> str:
    """Return the token, or refuse it if it is short or would need escaping."""
    if not re.fullmatch(_TOKEN, token):
        raise FieldkeyError(f"{source} must be 16 to 256 letters, digits or any of - . _ ~. Change it or remove it.")
    return token


def stored_token(folder: Path) -> str:
    """Read the folder's token, made on first use. Deleting the file shuts out everyone who has the old one."""
    path = folder / "token"
    if not path.exists():
        write_private(path, f"{secrets.token_hex(16)}\n".encode())
    return checked_token(path.read_text(encoding="utf-8", errors="replace").strip(), f"The token in {path}")

"""Codes that let a browser in once. Other users can read a browser's command line, so the secret is never on it."""

import hmac
import secrets
import threading
import time

_SECONDS = 120


def with_code(link: str) -> str:
    """Put a fresh code in place of a link's secret. Whoever holds the secret can, so a launcher asks no server."""
    url, _, token = link.partition("#token=")
    said = f"{int(time.time())}-{secrets.token_hex(8)}"
    return f"{url}#code={said}-{_signature(token, said)}"


class Entrance:
    """Gives the secret for a code that is fresh and unused."""

    def __init__(self, token: str) -> None:
        self._token, self._used, self._lock = token, set[str](), threading.Lock()

    def token_for(self, code: str) -> str | None:
        """Use up a code, and return the secret if the code was good."""
        said, _, signature = code.rpartition("-")
        if not code.isascii() or not hmac.compare_digest(signature, _signature(self._token, said)):
            return None
        with self._lock:
            is_good = said not in self._used and time.time() - int(said.partition("-")[0]) < _SECONDS
            self._used.add(said)
        return self._token if is_good else None


def _signature(token: str, said: str) -> str:
    return hmac.new(token.encode(), said.encode(), "sha256").hexdigest()

"""The app's files, with the list that its service worker keeps offline."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

STATIC = Path(__file__).with_name("static")
CONTENT_SECURITY_POLICY = (
    "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' blob: data:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)

# Python's own table is read from the Windows registry, which often calls JavaScript plain text.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".json": "application/json",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".webmanifest": "application/manifest+json",
}
_WORKER = "sw.js"


def media_type(path: str) -> str:
    """Return the media type of one of the app's files."""
    return _MEDIA_TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")


def files_in(folder: Path) -> dict[str, bytes]:
    """Read the files of a page, by their paths below its folder."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix in _MEDIA_TYPES and not path.name.startswith("."))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def served_app() -> dict[str, bytes]:
    """Return the files of the app that asks its own server."""
    return _app("server", {})


def offline_app(payload: Mapping[str, bytes]) -> dict[str, bytes]:
    """Return the files of the app that identifies by itself. `payload` holds the key and the runtime."""
    return _app("local", payload)


def _app(mode: str, payload: Mapping[str, bytes]) -> dict[str, bytes]:
    files = files_in(STATIC) | dict(payload)
    files["engine/mode.js"] = f'export const mode = "{mode}";\n'.encode()
    digests = {name: hashlib.sha256(content).digest() for name, content in files.items()}
    # Hosts may rewrite a page or a script, so only the payload is held to its checksum.
    kept = {name: f"sha256-{base64.b64encode(digests[name]).decode()}" if name in payload else "" for name in files}
    del kept[_WORKER]
    version = hashlib.sha256(b"".join(digests.values())).hexdigest()[:16]
    head = f'const VERSION = "{version}";\nconst FILES = {json.dumps(kept, indent=1)};\n\n'
    return files | {_WORKER: head.encode() + files[_WORKER]}

"""The app's files, joined into a few, with the list that its service worker keeps offline."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from fieldkey.files import part_name
from fieldkey.web.joining import join

STATIC = Path(__file__).with_name("static")
RUNTIME_SCRIPT = "runtime/ort.js"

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
_PAGE, _START, _MODULES, _MODE = "index.html", "start.js", "app/modules.js", "engine/mode.js"
_MODEL_WORKER, _SERVICE_WORKER = "engine/worker.js", "sw.js"
_LARGEST_FILE = 25 * 2**20 - 1  # bytes; Cloudflare Pages, for one, takes no more
_STYLESHEET = re.compile(r' *<link rel="stylesheet" href="([^"]+)">\n')


def _text(path: str) -> str:
    return (STATIC / path).read_text(encoding="utf-8")


def _checksum(content: bytes) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(content).digest()).decode()}"


# The page holds its styles and its first script, which the policy admits by their checksums.
_STYLES = "".join(map(_text, _STYLESHEET.findall(_text(_PAGE))))
_FIRST_SCRIPT = _text(_START)
_PAGE_POLICY = (
    f"default-src 'self'; script-src 'self' 'wasm-unsafe-eval' '{_checksum(_FIRST_SCRIPT.encode())}'; "
    f"style-src 'self' '{_checksum(_STYLES.encode())}'; img-src 'self' blob: data:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'"
)
CONTENT_SECURITY_POLICY = f"{_PAGE_POLICY}; frame-ancestors 'none'"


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
    static = files_in(STATIC)
    sources = {path: _text(path) for path in static if path.endswith(".js") and path != _START}
    pieces = {path: _pieces(path, content) for path, content in payload.items()}
    parts = {path: list(each) for path, each in pieces.items() if len(each) > 1}
    sources[_MODE] = f'export const mode = "{mode}";\nexport const parts =\n{json.dumps(parts)};\n'
    modules = join(sources, sources.keys() - {_MODEL_WORKER, _SERVICE_WORKER})
    code = {_PAGE: _page(), _MODULES: f"{modules}export {{ $load as load }};\n"}
    if mode == "local":
        code[_MODEL_WORKER] = f'{join(sources, [_MODEL_WORKER], [RUNTIME_SCRIPT])}$load("{_MODEL_WORKER}");\n'
    kept = {path: text.encode() for path, text in code.items()}
    kept |= {path: content for each in pieces.values() for path, content in each.items()}
    checksums = {path: _checksum(content) for path, content in kept.items()}
    version = hashlib.sha256("".join(checksums.values()).encode()).hexdigest()[:16]
    # Hosts may rewrite a page or a script, so only the payload is held to its checksum.
    listed = json.dumps(checksums | dict.fromkeys(code, ""), indent=1)
    worker = f'const VERSION = "{version}";\nconst FILES = {listed};\n{join(sources, [_SERVICE_WORKER])}'
    # The manifest and the icons serve only to install the app, which is done online.
    rest = {path: content for path, content in static.items() if path.endswith((".png", ".webmanifest"))}
    return kept | rest | {_SERVICE_WORKER: f'{worker}$load("{_SERVICE_WORKER}");\n'.encode()}


def _pieces(path: str, content: bytes) -> dict[str, bytes]:
    """Cut a file that some hosts would refuse into numbered parts."""
    if len(content) <= _LARGEST_FILE:
        return {path: content}
    starts = range(0, len(content), _LARGEST_FILE)
    return {part_name(path, index): content[start : start + _LARGEST_FILE] for index, start in enumerate(starts)}


def _page() -> str:
    icon = base64.b64encode(_text("icons/icon.svg").encode()).decode()
    return (
        _STYLESHEET.sub("", _text(_PAGE))
        .replace("CONTENT_POLICY", _PAGE_POLICY)
        .replace('"icons/icon.svg"', f'"data:image/svg+xml;base64,{icon}"')
        .replace("</head>", f"<style>{_STYLES}</style></head>")
        .replace(f'<script type="module" src="{_START}">', f'<script type="module">{_FIRST_SCRIPT}')
    )

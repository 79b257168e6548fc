"""The app as a static folder, with the key in one file that can also pass from phone to phone."""

import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fieldkey.decision.decide import NO_NOVELTY_NOTICE, OWN_SPECIES_NOTICE, REASONS
from fieldkey.errors import FieldkeyError
from fieldkey.exporting.portable import check_exported, require_portable
from fieldkey.exporting.web_runtime import runtime_files
from fieldkey.exporting.weights_licence import LICENCE_FILE, weights_licence
from fieldkey.key.gallery import Gallery
from fieldkey.key.key import Key
from fieldkey.key.manifest import MODEL, read_model
from fieldkey.key.profile import profile
from fieldkey.listing import list_some
from fieldkey.progress import Progress
from fieldkey.web.bundle import offline_app

KEY_FILE = "key.zip"
KEY_FILE_VERSION = 1

_DESCRIPTION = "about.json"
_LARGEST_MODEL = 300_000_000  # bytes; a phone's browser holds a model three times over while it loads


def describe(key: Key, notice: str = "", with_photos: bool = False) -> dict[str, Any]:
    """All that it takes to answer as fieldkey does, given the graph. It names no training photo."""
    manifest = key.manifest
    return {
        "format_version": KEY_FILE_VERSION,
        "profile": profile(key, notice, with_photos).model_dump(),
        "labels": key.labels,
        "preprocessing": manifest.preprocessing.model_dump() | {"decode_size": manifest.preprocessing.decode_size},
        "thresholds": asdict(manifest.thresholds),
        "taxa": [{"name": t.name, "rank": t.rank, "members": t.members.tolist()} for t in key.taxonomy.taxa],
        "reasons": REASONS,
        "notices": {"no_novelty": NO_NOVELTY_NOTICE, "own_species": OWN_SPECIES_NOTICE},
        "checks": [check.model_dump() for check in manifest.checks],
    }


def write_web_app(
    key: Key, folder: Path, notice: str, with_photos: bool, runtime: Path | None, progress: Progress
) -> list[str]:
    require_portable(key)
    model = read_model(key.folder, key.manifest)
    if len(model) > _LARGEST_MODEL:
        raise FieldkeyError(
            f"The graph of {key.name} has {len(model) / 1e6:.0f} MB, and a phone's browser holds about "
            f"{_LARGEST_MODEL / 1e6:.0f}. Use `fieldkey serve`, or train a smaller network."
        )
    files = offline_app({KEY_FILE: _key_file(key, model, notice, with_photos), **runtime_files(runtime, progress)})
    files[LICENCE_FILE] = weights_licence(key.manifest.provenance)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    with zipfile.ZipFile(folder / KEY_FILE) as written:
        check_exported(key, written.read(MODEL), {each.file: written.read(each.file) for each in key.manifest.checks})
    megabytes = sum(map(len, files.values())) / 1e6
    return [
        f"The app has {megabytes:.1f} MB, {'with' if with_photos else 'and no'} training photos.",
        *(withheld_photos(key) if with_photos else []),
        "Put the folder on any static host with HTTPS, and open it once on each phone.",
        "To try it here, run `python -m http.server --bind 127.0.0.1` in the folder, and open http://127.0.0.1:8000/",
    ]


def withheld_photos(key: Key) -> list[str]:
    """Say which classes show no photo, and why."""
    gallery = Gallery.load(key.folder, key.manifest)
    bare = [label for label in key.labels if not gallery.published(label, 1)]
    return [
        f"These classes have no photo to show: {list_some(bare)}. A fetched photo is shown only if the key knows its "
        "open licence. If an older fieldkey made the key, train it again."
    ] * bool(bare)


def _key_file(key: Key, model: bytes, notice: str, with_photos: bool) -> bytes:
    """Not compressed: weights barely shrink, and the app can then read its parts where they lie."""
    description, stream = describe(key, notice, with_photos), io.BytesIO()
    pictures = [each.file for each in key.manifest.checks]
    pictures += [photo for each in description["profile"]["classes"] for photo in each["photos"]]
    parts = {
        _DESCRIPTION: json.dumps(description).encode(),
        MODEL: model,
        LICENCE_FILE: weights_licence(key.manifest.provenance),
    }
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in (parts | {name: key.read_file(name) for name in pictures}).items():
            archive.writestr(zipfile.ZipInfo(name), content)  # with no date, so the same key gives the same file
    return stream.getvalue()

"""Write a key as one file for a colleague. Only what is listed here goes in, since reports name and show photos."""

import io

from fieldkey.embedding.features import Features
from fieldkey.errors import FieldkeyError
from fieldkey.exporting.portable import shared_files, withheld_photos, write_zip
from fieldkey.key.gallery import Gallery
from fieldkey.key.key import Key
from fieldkey.key.manifest import read_features, read_fingerprints, read_manifest
from fieldkey.key.profile import accuracies
from fieldkey.key.stored import FOLDS_TABLE, KEPT_FEATURES, METRICS, KeyFiles
from fieldkey.listing import list_some
from fieldkey.outputs import OutputZip
from fieldkey.spreadsheet import write_rows
from fieldkey.tables.classes import lost_from


def write_key_file(key: Key, destination: OutputZip, with_photos: bool) -> list[str]:
    """Write the zip, open it as its receiver will, and return what to tell the user."""
    _refuse_loss(key, destination)
    files = shared_files(key) | {METRICS: accuracies(key).model_dump_json().encode()}
    if fingerprints := read_fingerprints(key.folder):
        table = io.StringIO()
        write_rows(table, ["file", "fingerprint"], ([f"number {n}", each] for n, each in enumerate(fingerprints, 1)))
        files[FOLDS_TABLE] = table.getvalue().encode()
    if can_grow := KEPT_FEATURES in key.files:
        stream = io.BytesIO()
        Features.load(read_features(key.folder, key.manifest)).save(stream, names=with_photos)
        files[KEPT_FEATURES] = stream.getvalue()
    if with_photos:
        files |= Gallery.load(key.folder, key.manifest).publishable_files()
    with destination.writing() as staged:
        write_zip(staged, files)
        Key.load(staged)
    more = "photos" if key.manifest.thresholds.quantity else "classes"
    return [
        f"It has {destination.path.stat().st_size / 1e6:.1f} MB, "
        + ("with training photos and their names." if with_photos else "and no training photo or photo's name."),
        *(withheld_photos(key) if with_photos else []),
        "Every command takes it in place of the key's folder, so it need not be unpacked.",
        f"To add {more} to it, give it to `fieldkey train` with the new photos."
        if can_grow
        else f"It cannot grow, as {key.name} keeps no features of its photos.",
    ]


def _refuse_loss(key: Key, destination: OutputZip) -> None:
    """Refuse to replace a key that has a class, a mark or features which this one lacks."""
    try:
        old = read_manifest(destination.path).classes
    except FieldkeyError:  # there is none; or it is damaged, and so is kept as changed
        return
    lost = lost_from(old, key.manifest.classes)
    if KEPT_FEATURES in KeyFiles(destination.path) and KEPT_FEATURES not in key.files:
        lost.append("the features that let it grow")
    if lost:
        destination.refuse_unless_forced(
            f"The key {destination.path} has what {key.name} lacks: {list_some(lost, str)}."
        )

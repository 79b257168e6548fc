"""onnxruntime-web: one pinned release, from npm."""

import base64
import hashlib
import shutil
import subprocess
import tarfile
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory

from fieldkey.cache import cache_folder
from fieldkey.errors import FieldkeyError
from fieldkey.progress import Progress

PACKAGE, VERSION = "onnxruntime-web", "1.31.1"
ARCHIVE = f"{PACKAGE}-{VERSION}.tgz"

_SHA512 = "5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw=="
# Some hosts serve `.mjs` with a type that browsers refuse, and have the browser unpack a `.gz`.
_WASM = "runtime/ort.wasm.bin"
_NAMES = {
    "package/dist/ort.wasm.bundle.min.mjs": "runtime/ort.js",
    "package/dist/ort-wasm-simd-threaded.wasm": _WASM,
}
_BY_HAND = f"Or download {ARCHIVE} from npm on any machine, and name it with --runtime."
_MOST_SECONDS = 900


def runtime_files(archive: Path | None, progress: Progress) -> dict[str, bytes]:
    """Return the runtime's files by their place in the app. `archive` is the user's own copy of the release."""
    cached = cache_folder("downloads") / ARCHIVE
    if archive and not _is_pinned(archive):
        raise FieldkeyError(f"--runtime names {archive}, which is not npm's {ARCHIVE}. Download that release.")
    if not archive and not _is_pinned(cached):
        _download(cached, progress)
    files = {}
    with tarfile.open(archive or cached, "r|gz") as members:
        for member in members:
            if member.name in _NAMES and (stream := members.extractfile(member)):
                files[_NAMES[member.name]] = stream.read()
    files[_WASM] = zlib.compress(files[_WASM], level=3)  # to under a third; the app's worker unpacks it
    return dict(sorted(files.items()))


def _is_pinned(path: Path) -> bool:
    return path.is_file() and base64.b64encode(hashlib.sha512(path.read_bytes()).digest()).decode() == _SHA512


def _download(target: Path, progress: Progress) -> None:
    """npm knows this machine's registry, proxy and certificates."""
    npm = shutil.which("npm")
    if npm is None:
        raise FieldkeyError(
            f"The first web export gets {PACKAGE} with npm, which comes with Node.js. Install that. {_BY_HAND}"
        )
    progress.note(f"Downloading {PACKAGE} {VERSION} (35 MB), this once.")
    with TemporaryDirectory(dir=target.parent) as scratch:
        command = [npm, "pack", f"{PACKAGE}@{VERSION}", "--ignore-scripts", "--no-update-notifier", "--fetch-retries=1"]
        try:
            subprocess.run(command, cwd=scratch, capture_output=True, check=True, timeout=_MOST_SECONDS)
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            raise FieldkeyError(f"npm could not get {PACKAGE} {VERSION}. Check the connection. {_BY_HAND}") from error
        if not _is_pinned(Path(scratch) / ARCHIVE):
            raise FieldkeyError(f"What npm gave as {ARCHIVE} fails its checksum, and was not used. {_BY_HAND}")
        (Path(scratch) / ARCHIVE).replace(target)

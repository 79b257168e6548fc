"""Write a key in a form that a phone, another program or a cloud function takes."""

from dataclasses import dataclass
from pathlib import Path

from fieldkey.dataset.plan import optional_path
from fieldkey.errors import FieldkeyError
from fieldkey.exporting.onnx_folder import write_onnx
from fieldkey.exporting.web_app import write_web_app
from fieldkey.key.key import Key
from fieldkey.outputs import OutputFolder
from fieldkey.progress import QUIET, Progress

TARGETS = ("web", "onnx", "lambda")


@dataclass(frozen=True)
class Exported:
    path: Path
    next_steps: list[str]


def export(
    key: str | Path,
    output: str | Path,
    *,
    to: str,
    with_photos: bool = False,
    notice: str = "",
    runtime: str | Path | None = None,
    force: bool = False,
    progress: Progress = QUIET,
) -> Exported:
    """Write the folder `output`, and check it against the key's stored samples. An earlier export is replaced.

    Args:
        to: `web`, `onnx` or `lambda`.
        with_photos: Let the app's class pages show a few training photos.
        notice: The author's own words, such as whom to call, which the app shows with its answers.
        runtime: A local copy of npm's archive of onnxruntime-web.
    """
    if to not in TARGETS:
        raise FieldkeyError(f"--to is {to!r}. Use one of: {', '.join(TARGETS)}.")
    target, loaded = Path(output), Key.load(key)
    if not with_photos and loaded.manifest.graph_holds_photos:
        raise FieldkeyError(
            f"The graph of a {loaded.manifest.provenance.method} key holds small copies of its training photos. "
            "Add --with-photos if they may go into the export."
        )
    if target.resolve().is_relative_to(loaded.folder.resolve()):
        raise FieldkeyError(f"-o names {target}, which lies in the key. Name a folder beside it.")
    destination = OutputFolder(target, "export", force, progress)
    destination.check()
    with destination.writing() as folder:
        if to == "web":
            steps = write_web_app(loaded, folder, notice, with_photos, optional_path(runtime), progress)
        elif to == "onnx":
            steps = write_onnx(loaded, folder, notice)
        else:
            from fieldkey.exporting.lambda_function import write_lambda

            steps = write_lambda(loaded, folder, notice, with_photos)
    return Exported(target, steps)

"""Count, measure and name the objects in photos of trays."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from fieldkey.counting.crops import Tray, save_crops
from fieldkey.counting.overlay import draw_overlay
from fieldkey.counting.results import Counts, PhotoCount
from fieldkey.counting.stamps import Stamp, check_folder, fingerprint, free_name, read_stamp, save_stamped
from fieldkey.counting.tally import Tally, TrayReader
from fieldkey.counting.tray_labels import tray_labels
from fieldkey.errors import FieldkeyError
from fieldkey.files import short_stem
from fieldkey.images.in_memory import Photos, as_sources, name_of
from fieldkey.key.key import Key
from fieldkey.listing import list_some
from fieldkey.parallel import map_in_order
from fieldkey.progress import QUIET, Progress
from fieldkey.sources.find import expand

_NO_CROPS = "Its crops were not saved: the others are in millimetres, and it has no scale. Give --scale or --disc."


def count(
    photos: Photos,
    *,
    key: Key | str | Path | None = None,
    scale: float | None = None,
    disc: float | None = None,
    overlays: str | Path | None = None,
    crops: str | Path | None = None,
    label: str | None = None,
    true_colours: bool = False,
    progress: Progress = QUIET,
) -> Counts:
    """Count the objects in each photo. One that cannot be counted has a `problem`, and a `count` of None.

    Args:
        photos: Paths of photos or folders; or PIL images, arrays, open files or bytes.
        key: Names each object, and guides the search where the background is not plain.
        scale: Pixels of the full photo to a millimetre. Without it or `disc`, a scanner's DPI is used.
        disc: The diameter in millimetres of a reference disc in each photo, which is not counted.
        overlays: A folder for each photo with its objects outlined and numbered.
        crops: A folder to which the objects are added at a common scale, ready for `train`.
        label: The crops' label. By default, each photo's folder or name.
        true_colours: Do not vary the crops' light. A key made of them then suits only the same light.

    Example:
        >>> from PIL import Image, ImageDraw
        >>> tray = Image.new("RGB", (600, 400), "white")
        >>> for left in range(60, 560, 100):
        ...     ImageDraw.Draw(tray).ellipse((left, 180, left + 60, 215), "brown")
        >>> fieldkey.count(tray)[0].count
        5
    """
    sources = as_sources(photos)
    if crops is not None and label is None and any(isinstance(source, bytes) for source in sources):
        raise FieldkeyError("A photo in memory has no folder to label its crops by. Give `label`.")
    _check_options(scale, disc, crops, label)
    for folder, option in ((overlays, "--overlays"), (crops, "--crops")):
        if folder is not None:
            check_folder(Path(folder), option)
    with _as_files(sources) as (given, names):
        files = _without_own_pictures(given, progress)
        labels = tray_labels(files, given, label)
        opened = Key.load(key) if isinstance(key, str | Path) else key
        reader = TrayReader(opened, scale, disc, cuts=crops is not None)

        results: list[PhotoCount] = []
        trays: list[Tray] = []
        warned: dict[str, list[str]] = defaultdict(list)
        sightings = progress.track(map_in_order(reader.look, files), "Counting", len(files))
        for sighting, file, name in zip(sightings, files, labels, strict=True):
            tally = reader.tally(sighting)
            result = tally.result
            results.append(result)
            if result.problem:
                progress.warn(f"{'Could not count ' * (result.count is None)}{names.get(file, file)}: {result.problem}")
            for message in tally.warnings:
                warned[message].append(names.get(file, file))
            if overlays is not None:
                _save_overlay(tally, Path(overlays), opened.labels if opened else [])
            if crops is not None and not result.problem:
                trays.append(_tray(tally, name, progress))
        for message, among in warned.items():
            progress.warn(f"{list_some(among)}: {message}")
        if overlays is not None and any(result.count is not None for result in results):
            progress.note(f"Saved overlays in {overlays}.")
        if crops is not None:
            left_out = save_crops(trays, Path(crops), progress, needs_scale=disc is not None, true_colours=true_colours)
            for photo in left_out:
                progress.warn(f"{photo}: {_NO_CROPS}")
            results = [replace(each, problem=_NO_CROPS) if Path(each.file) in left_out else each for each in results]
        return Counts(_named(result, names.get(result.file)) for result in results)


@contextmanager
def _as_files(sources: list[str | Path | bytes]) -> Iterator[tuple[list[str | Path], dict[str, str]]]:
    """Yield a path for each source, since counting reads files, and the name to show for each temporary one."""
    with TemporaryDirectory() as folder:
        paths, names = list[str | Path](), {}
        for number, source in enumerate(sources, 1):
            if isinstance(source, bytes):
                path = Path(folder, f"photo {number}")
                path.write_bytes(source)
                names[str(path)] = name_of(source) or path.name
            paths.append(path if isinstance(source, bytes) else source)
        yield paths, names


def _named(result: PhotoCount, file: str | None) -> PhotoCount:
    if file is None:
        return result
    objects = (replace(one, file=file, answer=one.answer and replace(one.answer, file=file)) for one in result.objects)
    return replace(result, file=file, objects=tuple(objects))


def _check_options(scale: float | None, disc: float | None, crops: str | Path | None, label: str | None) -> None:
    for option, value, meaning in (("--scale", scale, "pixels to a millimetre"), ("--disc", disc, "millimetres")):
        if value is not None and not 0 < value < math.inf:
            raise FieldkeyError(f"{option} is {value:g}. Give a number of {meaning} above 0.")
    if scale is not None and disc is not None:
        raise FieldkeyError("--scale and --disc both set the scale. Give one of them.")
    if label is not None and crops is None:
        raise FieldkeyError("--label names the crops' folder, so it needs --crops DIR.")


def _without_own_pictures(given: list[str | Path], progress: Progress) -> list[str]:
    """Crops and overlays may have been saved inside a folder of trays."""
    named, found = {Path(source) for source in given}, list(dict.fromkeys(expand(given, progress)))
    files = [file for file in found if Path(file) in named or not read_stamp(Path(file))]
    if not files:
        raise FieldkeyError("The only pictures there are crops or overlays. Name the photos of the trays.")
    if len(files) < len(found):
        progress.note(f"Passed over {len(found) - len(files):,} crops and overlays from earlier counts.")
    return files


def _save_overlay(tally: Tally, folder: Path, labels: list[str]) -> None:
    if tally.image is not None:
        photo = Path(tally.result.file)
        stamp = Stamp("overlay", fingerprint(photo))
        overlay = draw_overlay(tally.image, tally.result, tally.blobs, tally.disc, labels)
        save_stamped(overlay, free_name(folder, short_stem(photo), stamp), stamp)


def _tray(tally: Tally, label: str, progress: Progress) -> Tray:
    result = tally.result
    pairs = zip(result.objects, tally.cutouts, strict=True)
    whole = {each.object: cutout for each, cutout in pairs if not each.at_edge}
    if cut := len(result.objects) - len(whole):
        progress.note(f"{result.file}: objects that the edge cuts, and that get no crop: {cut:,}.")
    return Tray(Path(result.file), label, result.pixels_per_mm, whole)

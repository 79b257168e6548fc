"""A folder of crops at one scale, which several runs may add to and `train` reads."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from fieldkey.counting.cutouts import CROP_SIZE, Cutout
from fieldkey.counting.lighting import as_by_another_camera
from fieldkey.counting.stamps import Stamp, fingerprint, free_name, read_stamp, save_stamped
from fieldkey.files import short_stem
from fieldkey.key.manifest import Frame, Unit
from fieldkey.listing import list_some
from fieldkey.progress import Progress

_ROOM = 1.25  # the frame's side, in lengths of the longest object
_LEAST_ROOM = 1.05


@dataclass(frozen=True)
class Tray:
    """A photo's whole objects, by number."""

    photo: Path
    label: str
    pixels_a_millimetre: float | None
    cutouts: dict[int, Cutout]


def save_crops(
    trays: Sequence[Tray], folder: Path, progress: Progress, *, needs_scale: bool, true_colours: bool
) -> list[Path]:
    """Write `LABEL/STEM-FINGERPRINT_NUMBER_FRAME.png`, in place of the same photos' earlier crops.

    Returns the photos that were left out, because the other crops are in millimetres and they have no scale.
    """
    sources = {tray.photo: fingerprint(tray.photo) for tray in trays}
    earlier = _crops_in(folder)
    kept = {path: stamp for path, stamp in earlier.items() if stamp.source not in sources.values()}
    scaled = [tray.pixels_a_millimetre is not None for tray in trays]
    unit: Unit = "mm" if needs_scale or all(scaled) else "px"
    if frames := _frames(kept):
        unit = frames[0].unit
    usable = [tray for tray, known in zip(trays, scaled, strict=True) if known or unit == "px"]
    left_out = [tray.photo for tray, known in zip(trays, scaled, strict=True) if not known and unit == "mm"]
    if not any(tray.cutouts for tray in usable):
        progress.warn("No crop was saved: there is no whole object to cut out.")
        return left_out

    has_one_label = len({tray.label for tray in usable} | {path.parent.name for path in kept}) == 1
    apart = {}
    for other, crops in _crops_beside(folder).items():
        # `--crops c/beans` and then `--crops c/peas` make one set, `c`, which needs one scale.
        if has_one_label and len({path.parent for path in crops}) == 1 and _frames(crops)[0].unit == unit:
            kept |= crops
        else:
            apart[other] = _frames(crops)[0]
    frame = _common_frame(usable, _frames(kept), unit)
    if others := [str(other) for other in apart if apart[other] != frame]:
        progress.note(
            f"The crops in {list_some(others)} are at another scale. To train on them with these, "
            "save all in one folder, with --label."
        )
    _reframe(kept, frame, progress)
    for tray in usable:
        _warn_of_shared_label(tray, folder, kept, progress)
        _replace_crops(tray, folder, frame, sources[tray.photo], earlier, true_colours)
    saved = Counter(tray.label for tray in usable for _ in tray.cutouts)
    listed = ", ".join(f"{label} ({number:,})" for label, number in saved.items())
    progress.note(f"Saved crops in {folder}, each {frame} across: {listed}.")
    if not true_colours:
        progress.note("Their light is varied, so that a key made of them suits other trays. --true-colours keeps it.")
    if unit == "px":
        progress.note("The scale is unknown, so sizes compare only between photos taken from one distance.")
    return left_out


def _crops_in(folder: Path) -> dict[Path, Stamp]:
    stamps = {path: read_stamp(path) for path in sorted(folder.glob("*/*.png"))}
    return {path: stamp for path, stamp in stamps.items() if stamp and stamp.kind == "crop"}


def _frames(crops: dict[Path, Stamp]) -> list[Frame]:
    return [frame for path in crops if (frame := Frame.in_name(path.name))]


def _crops_beside(folder: Path) -> dict[Path, dict[Path, Stamp]]:
    real, found = folder.resolve(), {}
    for other in sorted(real.parent.glob("*/")):
        first = next(other.glob("*/*.png"), None) if other != real else None
        if first and read_stamp(first) and _frames(crops := _crops_in(other)):
            found[other] = crops
    return found


def _common_frame(trays: Sequence[Tray], earlier: Sequence[Frame], unit: Unit) -> Frame:
    longest = max(
        cutout.length / ((unit == "mm" and tray.pixels_a_millimetre) or 1)
        for tray in trays
        for cutout in tray.cutouts.values()
    )
    side = max((frame.side for frame in earlier if frame.unit == unit), default=0)
    if side < longest * _LEAST_ROOM:
        side = round(longest * _ROOM, 1 - math.floor(math.log10(longest * _ROOM)))
    return Frame(side, unit)


def _reframe(crops: dict[Path, Stamp], frame: Frame, progress: Progress) -> None:
    """Larger objects need a wider frame, in which the earlier ones are smaller."""
    changed: Counter[Path] = Counter()
    for path, stamp in crops.items():
        old = Frame.in_name(path.name)
        if old and old.unit == frame.unit and old.side < frame.side:
            with Image.open(path) as image:
                whole = Cutout(image.convert("RGBA"), old.side, old.side)
            stem = path.stem.rpartition(old.suffix)[0] + frame.suffix
            save_stamped(whole.framed(frame.side), free_name(path.parent, stem, stamp), stamp)
            path.unlink()
            changed[path.parent] += 1
    for home, number in changed.items():
        progress.note(f"Redrew {number:,} crops in {home} at the new scale, {frame} to {CROP_SIZE} pixels.")


def _warn_of_shared_label(tray: Tray, folder: Path, kept: dict[Path, Stamp], progress: Progress) -> None:
    if tray.label == short_stem(tray.photo) and any(path.parent == folder / tray.label for path in kept):
        progress.warn(
            f"{folder / tray.label} holds crops of another photo too. If {tray.photo} shows another species, "
            "run this again with --label."
        )


def _replace_crops(
    tray: Tray, folder: Path, frame: Frame, source: str, earlier: dict[Path, Stamp], true_colours: bool
) -> None:
    side = frame.in_pixels(tray.pixels_a_millimetre)
    assert side is not None
    stamp, written = Stamp("crop", source), set()
    for number, cutout in tray.cutouts.items():
        path = free_name(folder / tray.label, f"{short_stem(tray.photo)}-{source[:4]}_{number:03}{frame.suffix}", stamp)
        random = np.random.default_rng([int(source, 16), number])
        save_stamped(cutout.framed(side) if true_colours else as_by_another_camera(cutout, side, random), path, stamp)
        written.add(path)
    for path in [path for path, old in earlier.items() if old.source == source]:
        del earlier[path]
        if path not in written:
            path.unlink()
            if not any(path.parent.iterdir()):
                path.parent.rmdir()

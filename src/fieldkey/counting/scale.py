"""Where a photo's scale can come from: a reference disc, or a scanner."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fieldkey.arrays import Pixels
from fieldkey.counting import shapes
from fieldkey.counting.background import estimate_background
from fieldkey.counting.objects import Blob, Uncountable
from fieldkey.images.decode import Photo

_SMALLEST_DISC = 20  # pixels across; a smaller one would give a scale some per cent out
_TRUE_CIRCLE, _NEARLY_ROUND = 0.025, 0.05
_STANDS_OUT = 1.3  # diameter against that of a round seed
_LARGE_ENOUGH = 0.06  # of the photo's shorter side; under that, a circle smaller than most objects is a weed's seed

_MM_AN_INCH = 25.4
_LOWEST_SCAN_DPI = 100
_HIGHEST_SCAN_DPI = 12_800
_SCANNER_DPI = frozenset({150, 200, 300, 400, 600, 800, 1200, 1600, 2400, 3200, 4800, 6400})
_HIGHEST_DEFAULT_DPI = 300  # of those, the most that a camera or an editor states unasked
_CAMERA_FRAMES = (4 / 3, 3 / 2, 16 / 9)
_FRAME_TOLERANCE = 0.01
_LEAST_CAMERA_PIXELS = 4_500_000
_EVEN_LIGHT = 0.004  # change in the logarithm of brightness, over an eighth of the picture
_LONGEST_BED_INCHES = 17.5  # A3 and tabloid
# Whole names, since phone apps that call themselves scanners know nothing of size.
_SCANNER_NAME = re.compile(
    r"\b(canoscan|scanjet|scanmaker|scansnap|scangear|epson ?scan|vuescan|silverfast|naps2|xsane"
    r"|perfection|expression \d+|lide|opticpro|opticslim"
    r"|epson|brother|xerox|kyocera|lexmark|plustek|microtek|mustek|avision"
    r"|deskjet|officejet|laserjet|pixma|imagerunner|ij scan|simple.scan|canon \w+ series)",
    re.IGNORECASE,
)


def find_disc(blobs: Sequence[Blob], pixels: Pixels) -> tuple[int, float] | None:
    """The reference disc's index and its diameter in pixels: a true circle that cannot be one of the seeds."""
    unevenness = np.array([_out_of_round(blob, pixels.shape) for blob in blobs])
    diameters = np.array([2 * math.sqrt(blob.area / math.pi) for blob in blobs])
    if not (unevenness < _TRUE_CIRCLE).any():
        return None
    index = int(np.argmax(diameters * (unevenness < _TRUE_CIRCLE)))
    diameter, others = float(diameters[index]), np.arange(len(blobs)) != index
    if (_STANDS_OUT * diameters[others & (unevenness < _NEARLY_ROUND)] > diameter).any():
        return None
    is_small = diameter < min(np.median(diameters), _LARGE_ENOUGH * min(pixels.shape[:2]))
    return None if is_small else (index, diameter)


def _out_of_round(blob: Blob, photo_shape: tuple[int, ...]) -> float:
    """The spread of the outline's distance from the centre, over the radius."""
    if min(blob.mask.shape) < _SMALLEST_DISC or blob.touches_border(photo_shape):
        return math.inf
    outline = np.argwhere(shapes.outline(blob.mask))
    radii = np.linalg.norm(outline - np.argwhere(blob.mask).mean(axis=0), axis=1)
    return float(radii.std() / radii.mean())


def scale_from_dpi(photo: Photo) -> tuple[float | None, str]:
    """A scan's pixels to a millimetre, and what to tell the user. A camera's or a screen's DPI is not worth a word."""
    if dpi := scanned_dpi(photo):
        return round(dpi / _MM_AN_INCH, 4), (
            f"Millimetres come from the file's {dpi:g} dpi, taken for a scanner's. "
            "If it is a photo, or was resized, give --scale or --disc."
        )
    stated = photo.resolution
    if stated is None or stated.has_exposure or stated.dpi < _LOWEST_SCAN_DPI:
        return None, ""
    return None, (
        f"The file's {stated.dpi:g} dpi may not be a scanner's, so sizes are in pixels. "
        f"If it is, give --scale {stated.dpi / _MM_AN_INCH:.3f}."
    )


def scanned_dpi(photo: Photo) -> float | None:
    """The dots an inch of the original file, where a scanner measured them.

    Cameras and editors write a resolution too, which says nothing of the subject's size. So it counts only in a file
    with no exposure settings that fits a scanner's bed, and either names a scanner or names no device or
    program and has one of a scanner's usual resolutions. A photo stripped of its tags keeps its 300 dpi, so up to
    that figure the picture itself must look scanned.
    """
    facts, resolution = photo.facts, photo.resolution
    if resolution is None or resolution.has_exposure or not _LOWEST_SCAN_DPI <= resolution.dpi <= _HIGHEST_SCAN_DPI:
        return None
    if max(facts.width, facts.height) / resolution.dpi > _LONGEST_BED_INCHES:
        return None
    if _SCANNER_NAME.search(f"{facts.camera} {resolution.software}"):
        return resolution.dpi
    if facts.camera or resolution.software or resolution.dpi not in _SCANNER_DPI:
        return None
    if resolution.dpi <= _HIGHEST_DEFAULT_DPI and (_has_camera_frame(photo) or not _is_evenly_lit(photo)):
        return None
    return resolution.dpi


def _has_camera_frame(photo: Photo) -> bool:
    short, long = sorted((photo.facts.width, photo.facts.height))
    return short * long >= _LEAST_CAMERA_PIXELS and any(
        math.isclose(long / short, frame, rel_tol=_FRAME_TOLERANCE) for frame in _CAMERA_FRAMES
    )


def _is_evenly_lit(photo: Photo) -> bool:
    """A scanner's lamp travels with its sensor. A room's light and a lens leave slopes across the whole tray."""
    try:
        brightness = estimate_background(np.asarray(photo.image)).log_colour.mean(axis=2)
    except Uncountable:
        return False
    step = max(1, min(brightness.shape) // 8)
    down, across = brightness[step:] - brightness[:-step], brightness[:, step:] - brightness[:, :-step]
    # The median passes over a step, such as a sheet's edge on the lid.
    return bool(math.hypot(np.median(np.abs(down)), np.median(np.abs(across))) < _EVEN_LIGHT)

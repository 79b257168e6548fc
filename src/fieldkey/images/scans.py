"""Tell whether a file's resolution was measured by a scanner, and so gives millimetres."""

import re
from contextlib import suppress
from pathlib import Path

from PIL import JpegImagePlugin, PngImagePlugin

from fieldkey.images.decode import Photo

_MM_AN_INCH = 25.4
_LOWEST_SCAN_DPI, _HIGHEST_SCAN_DPI = 100, 12_800
_LONGEST_BED_INCHES = 17.5  # A3 and tabloid
# Whole names, since phone apps that call themselves scanners know nothing of size.
_SCANNER_NAME = re.compile(
    r"\b(canoscan|scanjet|scanmaker|scansnap|scangear|epson ?scan|vuescan|silverfast|naps2|xsane"
    r"|perfection|expression \d+|lide|opticpro|opticslim"
    r"|epson|brother|xerox|kyocera|lexmark|plustek|microtek|mustek|avision"
    r"|deskjet|officejet|laserjet|pixma|imagerunner|ij scan|simple.scan|canon \w+ series)",
    re.IGNORECASE,
)


def scale_from_dpi(photo: Photo, path: Path) -> tuple[float | None, str]:
    """Return a scan's pixels to a millimetre, and what to tell the user. A camera's or screen's DPI gets no word."""
    stated = photo.resolution
    if stated is None or stated.has_exposure or stated.dpi < _LOWEST_SCAN_DPI:
        return None, ""
    if times := _resized_by(photo):
        return None, (
            f"The picture is {times:.3g} times the size that its tags state, so its {stated.dpi:g} dpi is not used and "
            f"sizes are in pixels. If it is a whole scan, resized, give --scale {times * stated.dpi / _MM_AN_INCH:.3f}."
        )
    if scanned_dpi(photo) and not _has_copied_tags(path):
        return round(stated.dpi / _MM_AN_INCH, 4), (
            f"Millimetres come from the scanner's {stated.dpi:g} dpi. If the scan was resized, give --scale or --disc."
        )
    return None, (
        f"The file states {stated.dpi:g} dpi, but nothing shows that a scanner measured it, so sizes are in pixels. "
        f"If it is a scan that was never resized, give --scale {stated.dpi / _MM_AN_INCH:.3f}."
    )


def _resized_by(photo: Photo) -> float | None:
    """Return how many times its stated size a picture is, if it has kept its shape. A part that was cut out has not."""
    stated = photo.resolution.stated_sides if photo.resolution else frozenset()
    short, long = sorted((photo.facts.width, photo.facts.height))
    if not (before := stated - {short, long} if len(stated) > 2 else stated):  # a TIFF states its new size too
        return None
    times = long / max(before)
    return times if times != 1 and abs(times * min(before) - short) <= 1 else None


def _has_copied_tags(path: Path) -> bool:
    """Tell whether a file's own header states no resolution, as when a script saved it again with the scan's EXIF."""
    with suppress(SyntaxError), JpegImagePlugin.JpegImageFile(path) as jpeg:
        return bool(jpeg.info.get("jfif_unit") == 0)
    with suppress(SyntaxError), PngImagePlugin.PngImageFile(path) as png:
        return "dpi" not in png.info
    return False


def scanned_dpi(photo: Photo) -> float | None:
    """Return the dots an inch of a file whose tags name a scanner, and show no sign of a camera or an editor.

    Any program may write any resolution, and no look at the picture tells a scan from an evenly lit photo.
    """
    facts, stated = photo.facts, photo.resolution
    if stated is None or stated.has_exposure or not _LOWEST_SCAN_DPI <= stated.dpi <= _HIGHEST_SCAN_DPI:
        return None
    sides = {facts.width, facts.height}
    as_scanned = stated.stated_sides <= sides and max(sides) / stated.dpi <= _LONGEST_BED_INCHES
    # A program that saves the file again puts its own name under Software, and leaves the scanner's as the device.
    return stated.dpi if as_scanned and _SCANNER_NAME.search(stated.software or facts.camera) else None

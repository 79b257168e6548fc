"""Tell whether a file's resolution was measured by a scanner, and so gives millimetres."""

import re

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


def scale_from_dpi(photo: Photo) -> tuple[float | None, str]:
    """Return a scan's pixels to a millimetre, and what to tell the user. A camera's or screen's DPI gets no word."""
    stated = photo.resolution
    if stated is None or stated.has_exposure or stated.dpi < _LOWEST_SCAN_DPI:
        return None, ""
    if scanned_dpi(photo):
        return round(stated.dpi / _MM_AN_INCH, 4), (
            f"Millimetres come from the scanner's {stated.dpi:g} dpi. If the scan was resized, give --scale or --disc."
        )
    return None, (
        f"The file states {stated.dpi:g} dpi, but nothing shows that a scanner measured it, so sizes are in pixels. "
        f"If it is a scan that was never resized, give --scale {stated.dpi / _MM_AN_INCH:.3f}."
    )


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

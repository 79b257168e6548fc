"""Apply a person's corrections to what the finder found. They go by position, so they outlast a recount."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldkey.arrays import Pixels
from fieldkey.counting.finding import Found, blob_at, in_reading_order, once_settled, split_blob
from fieldkey.counting.objects import Blob
from fieldkey.sources.tray_tables import Correction


def covers(blob: Blob, x: float, y: float) -> bool:
    """Tell whether a point of the photo lies on an object."""
    row, column = int(y) - blob.top, int(x) - blob.left
    return 0 <= row < blob.mask.shape[0] and 0 <= column < blob.mask.shape[1] and bool(blob.mask[row, column])


def point_on(blob: Blob) -> tuple[int, int]:
    """Return the x and y of the object's pixel that is nearest to its centre."""
    points = np.argwhere(blob.mask)
    row, column = points[np.square(points - points.mean(axis=0)).sum(axis=1).argmin()]
    return int(blob.left + column), int(blob.top + row)


def corrected(found: Found, corrections: Sequence[Correction], pixels: Pixels) -> tuple[Found, list[str]]:
    """Apply the corrections in order. Return the result, and a message for each that changed nothing.

    A split or a removal settles a doubtful place that its object mostly fills. The doubt goes with the last place.
    """
    blobs, doubtful, idle = list(found.blobs), found.doubtful, []
    for each in corrections:
        under = [index for index, blob in enumerate(blobs) if covers(blob, each.x, each.y)]
        if each.x >= pixels.shape[1] or each.y >= pixels.shape[0]:
            idle.append(f"{each} lies outside the photo, so it changed nothing.")
        elif each.action == "add" and under:
            idle.append(f"{each} changed nothing, since an object is counted there. If it is two seeds, use split.")
        elif each.action == "add":
            blobs.append(replace(blob_at(pixels, each.x, each.y, found.blobs), is_added=True))
        elif under := under or _centred_at(blobs, each.x, each.y):
            blob = blobs.pop(under[0])
            blobs += split_blob(blob, each.parts) if each.action == "split" else []
            doubtful = [at for at in doubtful if not (at.area < 2 * blob.area and covers(at, *point_on(blob)))]
        else:
            idle.append(f"{each} changed nothing, since no object is counted there.")
    doubt = once_settled(found.doubt) if found.doubtful and not doubtful else found.doubt
    return Found(in_reading_order(blobs), doubt, doubtful), idle


def _centred_at(blobs: Sequence[Blob], x: float, y: float) -> list[int]:
    """Find objects by the centre that their rows give, which lies off a crescent."""
    centres = (np.argwhere(blob.mask).mean(axis=0) + np.array([blob.top, blob.left]) + 0.5 for blob in blobs)
    return [index for index, centre in enumerate(centres) if np.abs(centre - (y, x)).max() <= 1]

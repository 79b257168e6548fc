"""From a photo of a tray to its objects."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np
from PIL import Image
from skimage.draw import disk

from fieldkey.arrays import Pixels
from fieldkey.counting import clutter, refusals
from fieldkey.counting.background import estimate_background
from fieldkey.counting.dishes import refuse_dishes
from fieldkey.counting.foreground import find_clumps
from fieldkey.counting.heaps import refuse_heaps
from fieldkey.counting.joining import join_halves
from fieldkey.counting.objects import Blob, Uncountable
from fieldkey.counting.shadows import without_cast_shadows, without_shadow
from fieldkey.counting.splitting import split
from fieldkey.counting.wings import join_wings
from fieldkey.counting.writing import is_writing

WORKING_SIZE = 1500  # the `at_least` to decode with: a seed among 500 is then some 30 pixels long


@dataclass(frozen=True)
class Steering:
    """Tell the finder what a person knows, in pixels of the photo.

    `example` is the x and y of one seed, and `region` the left, top, right and bottom of the part to count.
    """

    example: tuple[float, float] | None = None
    region: tuple[int, int, int, int] | None = None
    min_length: float | None = None
    max_length: float | None = None


@dataclass(frozen=True)
class Found:
    """Hold a photo's objects in reading order, why their count may be wrong, and the places to check."""

    blobs: list[Blob]
    doubt: str = ""
    doubtful: list[Blob] = field(default_factory=list)


def find_objects(pixels: Pixels, steering: Steering = Steering()) -> Found:  # noqa: B008
    """Find the objects in a full-size, upright photo."""
    left, top, right, bottom = steering.region or (0, 0, pixels.shape[1], pixels.shape[0])
    part = pixels[top:bottom, left:right]
    step = max(1, min(part.shape[:2]) // WORKING_SIZE)
    try:
        small = find_by_rules(np.asarray(Image.fromarray(part).reduce(step)))
    except Uncountable as error:
        return Found([], str(error))
    blobs = []
    for blob in small:
        mask = blob.mask.repeat(step, 0).repeat(step, 1)
        mask = mask[: len(part) - blob.top * step, : part.shape[1] - blob.left * step]
        if (steering.min_length or 0) <= max(mask.shape) <= (steering.max_length or np.inf):
            blobs.append(Blob(top + blob.top * step, left + blob.left * step, mask))
    return Found(blobs)


def blob_at(pixels: Pixels, x: float, y: float, like: list[Blob]) -> Blob:
    """Outline a seed that a person adds by a click, as a disc with the usual area of the others."""
    area = np.median([blob.area for blob in like]) if like else (0.02 * min(pixels.shape[:2])) ** 2
    rows, columns = disk((y, x), max(1.5, np.sqrt(area / np.pi)), shape=pixels.shape[:2])
    mask = np.zeros((np.ptp(rows) + 1, np.ptp(columns) + 1), bool)
    mask[rows - rows.min(), columns - columns.min()] = True
    return Blob(int(rows.min()), int(columns.min()), mask)


def split_blob(blob: Blob, parts: int) -> list[Blob]:
    """Cut a blob into compact parts of about equal area."""
    from sklearn.cluster import KMeans  # slow to import, and only corrections need it

    labels = np.zeros(blob.mask.shape, np.int64)
    labels[blob.mask] = KMeans(min(parts, blob.area), n_init=4, random_state=0).fit_predict(blob.points) + 1
    return blob.parts(labels)


def find_by_rules(pixels: Pixels) -> list[Blob]:
    """The objects on a plain background, in reading order. Raises `Uncountable` where a count would be made up."""
    background = estimate_background(pixels)
    clumps: list[tuple[Blob, list[Blob]]] = []
    pieces: list[Blob] = []
    found = clutter.without_ruler_marks(list(find_clumps(pixels, background)), pixels.shape)
    refuse_dishes(found, pixels)
    written = is_writing(found, pixels)
    uncounted = list(compress(found, written))
    for clump in compress(found, ~written):
        parts = join_wings(split(clump), pixels)
        uncounted += [part for part in parts if clutter.is_ruler(part, pixels.shape)]
        kept = clutter.without_furniture(parts, pixels.shape)
        pieces += kept
        if len(kept) == len(parts):
            clumps.append((clump, kept))
    pieces = [piece for piece in pieces if not background.is_seam(piece, pixels)]
    objects = clutter.without_strays(join_halves(pieces), pixels.shape)
    objects = [without_shadow(blob, pixels, background) for blob in without_cast_shadows(objects, pixels, background)]
    refusals.refuse_busy_background(background, objects, uncounted, pixels.shape)
    refuse_heaps(clumps, objects, pixels)
    return in_reading_order(objects)


def in_reading_order(blobs: list[Blob]) -> list[Blob]:
    """Row by row, left to right. A row takes the objects whose middles lie within an object's height of its first."""
    if not blobs:
        return []
    row_height = float(np.median([len(blob.mask) for blob in blobs]))
    rows: list[list[Blob]] = []
    for blob in sorted(blobs, key=lambda blob: blob.middle[0]):
        if not rows or blob.middle[0] - rows[-1][0].middle[0] > row_height:
            rows.append([])
        rows[-1].append(blob)
    return [blob for row in rows for blob in sorted(row, key=lambda blob: blob.middle[1])]

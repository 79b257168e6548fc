"""The parts of studies that are not a method on a split: the snake grid, and the leaf study's regions."""

import time

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from fieldkey.arrays import Ints, rows_by_value
from fieldkey.backbones.leaf import segment
from fieldkey.dataset.splits import Split, share_of_each_class
from fieldkey.images.decode import decode
from fieldkey.parallel import core_count, map_in_order
from fieldkey.report.page import image_url
from fieldkey.studies.classical import reductions
from fieldkey.studies.classical.grid import Pixels, run_grid
from fieldkey.studies.classical.leaves import SIZE
from fieldkey.studies.classical.pixels import PixelMethod
from fieldkey.studies.compare.contest import Contest
from fieldkey.studies.compare.field import Field
from fieldkey.studies.compare.protocols import Scheme
from fieldkey.studies.report.results import Grid
from fieldkey.studies.settings import MethodOptions, Settings

MOST_GRID_PHOTOS = 3000  # the grid holds their pixels, and all their pairs
_FOLDS_AT_ONCE = 4
_MOST_SEGMENTATIONS = 24


def snake_grid(contest: Contest, scheme: Scheme, seconds: float | None) -> Grid:
    field, start = contest.field, time.monotonic()
    everything = np.arange(len(field.photos))
    rows = share_of_each_class(field.data.classes, everything, min(1, MOST_GRID_PHOTOS / len(everything)), field.seed)
    splits = [
        Split(*(np.flatnonzero(np.isin(rows, part)) for part in (each.split.fit, each.split.held)))
        for each in field.rounds(scheme)
    ]
    grid, save = contest.resume(Grid(scheme=scheme.name, planned=len(splits)), ("grid", scheme))
    if grid.ended or (seconds is not None and seconds <= 0):
        return grid
    method = PixelMethod("raw-knn", MethodOptions(settings=Settings(recipe="snakes")))
    inputs = contest.read(method, [field.photos[row] for row in rows])
    pixels = Pixels(reductions.gram_of(list(inputs)), inputs[0].size, np.array([each.mean() / 255 for each in inputs]))
    classes, at_once = field.data.classes[rows], min(core_count(), _FOLDS_AT_ONCE)
    _add_scatters(grid, pixels, classes, rows, splits[0])
    with contest.progress.task("The grid", len(splits) - len(grid.folds)) as advance, threadpool_limits(1):
        while waiting := splits[len(grid.folds) :][:at_once]:
            began = time.monotonic()
            for scores in map_in_order(lambda split: run_grid(pixels, classes, split), waiting):
                # A fold with fewer photos may lack the largest PCA.
                known = dict(zip(grid.cells, zip(*grid.folds, strict=True), strict=True))
                grid.cells = [cell for cell in scores if cell in known or not grid.folds]
                columns = [[*known.get(cell, ()), scores[cell]] for cell in grid.cells]
                grid.folds = [list(fold) for fold in zip(*columns, strict=True)]
                advance(1)
            save(grid)
            if seconds is not None and 2 * time.monotonic() - began > start + seconds:
                break
    grid.ended, grid.seconds = True, time.monotonic() - start
    save(grid)
    return grid


def _add_scatters(grid: Grid, pixels: Pixels, classes: Ints, rows: Ints, split: Split) -> None:
    shown, gram = np.r_[split.fit, split.held], pixels.gram[np.ix_(split.fit, split.fit)]
    principal = reductions.pca(gram)
    discriminant = reductions.lda(principal, gram, np.unique(classes[split.fit], return_inverse=True)[1])
    for name, axes in (("PCA", principal), ("LDA", discriminant)):
        places = axes.leading(2, gram)(pixels.gram[np.ix_(shown, split.fit)])
        places = np.c_[places, np.zeros(len(places))][:, :2]  # two classes have one discriminant
        grid.scatters[name] = ([(x, y) for x, y in places.tolist()], axes.explained[:200].tolist())
    grid.scatter_rows, grid.scatter_fitted = rows[shown].tolist(), len(split.fit)


def segmentations(field: Field) -> list[tuple[str, str]]:
    """One photo of each class, with all but its described region faded."""
    shown = []
    for rows in list(rows_by_value(field.data.classes))[:_MOST_SEGMENTATIONS]:
        photo = field.photos[rows[0]]
        found = segment(decode(photo.path, SIZE).image, SIZE)
        strength = np.select([found.region, found.leaf], [1, 0.3], 0)[..., None]
        faded = Image.fromarray((found.pixels * strength + 255 * (1 - strength)).astype(np.uint8))
        shown.append((image_url(faded), photo.label))
    return shown

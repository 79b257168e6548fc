"""One photo, from its file to its rows."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from fieldkey.counting.cutouts import CROP_SIZE, Colour, Cutout, cut_out
from fieldkey.counting.finding import WORKING_SIZE, find_by_rules
from fieldkey.counting.measures import Measures, measure
from fieldkey.counting.naming import name_objects
from fieldkey.counting.objects import Blob, NotPlain, Uncountable
from fieldkey.counting.results import CountedObject, PhotoCount
from fieldkey.counting.rough_ground import RoughGround
from fieldkey.counting.samples import Samples, samples_of
from fieldkey.counting.scale import find_disc, scale_from_dpi
from fieldkey.errors import UnreadablePhotoError
from fieldkey.images.decode import Photo, decode
from fieldkey.key.key import Key

_MOST_DETAIL = 3000  # the `at_least` with which a large photo is read again, to cut small objects out of it
_NO_DISC = (
    "No reference disc was found, so sizes are in pixels, and a disc that is there may have been counted. "
    "Lay one whole, large disc apart from the seeds, and photograph from straight above; or give --scale."
)
_ROUGH = "The background is not plain, so the key's classes were sought by patch features. Check with --overlays."
_NONE_NAMED = "The key's own seeds were sought too, and none was recognised."
_ZOOM_FITTED = (
    "The scale is unknown or unlike the key's crops, so the zoom was fitted to them. Species that differ only in "
    "size may be confused: give --scale or --disc, for the crops too."
)


@dataclass(frozen=True)
class Sighting:
    """A photo and its objects; or why it has none. Where only the background is at fault, `photo` is there."""

    file: str
    photo: Photo | None = None
    blobs: list[Blob] = field(default_factory=list)
    problem: str = ""


@dataclass(frozen=True)
class Tally:
    """A photo's result, with the `blobs` and `disc` that lie in `image`, and `cutouts` if they were needed."""

    result: PhotoCount
    image: Image.Image | None = None
    blobs: list[Blob] = field(default_factory=list)
    disc: Blob | None = None
    cutouts: list[Cutout] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class TrayReader:
    """Count, measure and name the objects in one photo after another."""

    def __init__(self, key: Key | None, scale: float | None, disc: float | None, *, cuts: bool) -> None:
        self._key, self._scale, self._disc, self._cuts = key, scale, disc, cuts or key is not None
        self._samples = samples_of(key) if key else Samples([], None)
        self._rough_ground = RoughGround(key, self._samples) if key else None

    def look(self, file: str) -> Sighting:
        """Find the objects on a plain background. It may run on several photos at once."""
        try:
            photo = decode(file, WORKING_SIZE)
        except UnreadablePhotoError as error:
            return Sighting(file, problem=str(error))
        try:
            return Sighting(file, photo, find_by_rules(np.asarray(photo.image)))
        except Uncountable as error:
            return Sighting(file, photo if isinstance(error, NotPlain) else None, problem=str(error))

    def tally(self, sighting: Sighting) -> Tally:
        """Measure and name what `look` found. It uses all cores for one photo."""
        file, photo = sighting.file, sighting.photo
        if photo and not sighting.problem:
            return self._tally(PhotoCount(file, found_by="plain_background"), photo, sighting.blobs)
        if photo is None or self._rough_ground is None:
            return Tally(PhotoCount(file, problem=sighting.problem))
        try:
            blobs = self._rough_ground.find(photo.image)
        except Uncountable as error:
            return Tally(PhotoCount(file, problem=f"{sighting.problem} {error}"))
        tally = _without_stones(self._tally(PhotoCount(file, found_by="patch_features"), photo, blobs))
        # Finding none is no count of zero: the photo may be blurred, or show other seeds.
        if not any(total.answer for total in tally.result.totals):
            return Tally(PhotoCount(file, problem=f"{sighting.problem} {_NONE_NAMED}"))
        return replace(tally, warnings=[_ROUGH, *tally.warnings])

    def _tally(self, result: PhotoCount, photo: Photo, blobs: list[Blob]) -> Tally:
        pixels, zoom = np.asarray(photo.image), max(photo.facts.width, photo.facts.height) / max(photo.image.size)
        disc, about_dpi = None, ""
        if self._scale is not None:
            result = replace(result, pixels_per_mm=self._scale, scale_from="given")
        elif self._disc is None:
            scale, about_dpi = scale_from_dpi(photo)
            if scale:
                result = replace(result, pixels_per_mm=scale, scale_from="dpi")
        elif found := find_disc(blobs, pixels):
            disc, blobs = blobs[found[0]], blobs[: found[0]] + blobs[found[0] + 1 :]
            result = replace(result, pixels_per_mm=round(found[1] * zoom / self._disc, 4), scale_from="disc")
        else:
            result = replace(result, problem=_NO_DISC)

        measures = [measure(blob, pixels) for blob in blobs]
        objects = [_row(result, number, each, zoom) for number, each in enumerate(measures, 1)]
        cutouts = _cut_all(result.file, photo, blobs, measures, zoom) if self._cuts else []
        warnings = [about_dpi] if about_dpi else []
        if self._key:
            named = name_objects(self._key, self._samples, cutouts, result.pixels_per_mm, _ground_of(photo.image))
            objects = [
                replace(each, answer=replace(answer, file=result.file))
                for each, answer in zip(objects, named.answers, strict=True)
            ]
            warnings += [_ZOOM_FITTED] * named.zoom_fitted
        return Tally(replace(result, objects=tuple(objects)), photo.image, blobs, disc, cutouts, warnings)


def _without_stones(tally: Tally) -> Tally:
    """On rough ground, what looks like nothing that the key knows is part of the ground."""
    objects = tally.result.objects
    rows = [row for row, each in enumerate(objects) if each.answer and each.answer.status != "unknown"]
    return replace(
        tally,
        result=replace(tally.result, objects=tuple(replace(objects[row], object=n) for n, row in enumerate(rows, 1))),
        blobs=[tally.blobs[row] for row in rows],
        cutouts=[tally.cutouts[row] for row in rows],
    )


def _row(photo: PhotoCount, number: int, measures: Measures, zoom: float) -> CountedObject:
    def pixels(value: float, power: int = 1) -> float:
        return round(float(value * zoom**power), 1)

    def millimetres(value: float, power: int = 1) -> float | None:
        return round(float(value * (zoom / photo.pixels_per_mm) ** power), 2 + power) if photo.pixels_per_mm else None

    assert photo.found_by
    return CountedObject(
        file=photo.file,
        object=number,
        x_px=pixels(measures.x),
        y_px=pixels(measures.y),
        length_px=pixels(measures.length),
        width_px=pixels(measures.width),
        area_px2=pixels(measures.area, 2),
        length_mm=millimetres(measures.length),
        width_mm=millimetres(measures.width),
        area_mm2=millimetres(measures.area, 2),
        roundness=round(float(measures.roundness), 3),
        colour=measures.colour,
        at_edge=bool(measures.at_edge),
        scale_from=photo.scale_from,
        found_by=photo.found_by,
    )


def _cut_all(file: str, photo: Photo, blobs: list[Blob], measures: list[Measures], zoom: float) -> list[Cutout]:
    image = photo.image
    if blobs and zoom > 1 and (lacking := CROP_SIZE / 2 / np.median([each.length for each in measures])) > 1:
        image = _with_more_detail(file, image, float(lacking))
    detail = image.width / photo.image.width
    return [cut_out(blob, each.length, image, detail, zoom) for blob, each in zip(blobs, measures, strict=True)]


def _with_more_detail(file: str, image: Image.Image, times: float) -> Image.Image:
    try:
        return decode(file, min(math.ceil(min(image.size) * times), _MOST_DETAIL)).image
    except UnreadablePhotoError:  # too large for the memory that is free
        return image


def _ground_of(image: Image.Image) -> Colour:
    red, green, blue = map(int, np.median(np.asarray(image)[::8, ::8], axis=(0, 1)))
    return red, green, blue

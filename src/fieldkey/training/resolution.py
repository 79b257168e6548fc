"""Choose the default method's resolution before all the photos are read.

A lower one adds about a tenth to the errors. That is next to nothing where errors are few, so a small trial tells.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fieldkey.backbones.efforts import EASY
from fieldkey.progress import Progress
from fieldkey.sources.labelled import LabelledPhoto
from fieldkey.studies.catalogue import create_method, method_name
from fieldkey.studies.settings import MethodOptions
from fieldkey.training.interface import Method, TrainingSet
from fieldkey.training.learning import specimen_splits
from fieldkey.training.probe import Probe
from fieldkey.training.reading import read_for

_FEWEST_PHOTOS, _MOST_CLASSES = 200, 60  # outside these, a trial shows too little or costs too much
_TRIAL_PHOTOS, _FEWEST_A_CLASS, _MOST_A_CLASS = 300, 8, 40
_EASY_ACCURACY = 0.92


class _Hushed(Progress):
    """The full reading names each bad file, and says what came from the cache."""

    def note(self, message: str) -> None:
        pass

    warn = note


def method_for(
    options: MethodOptions, photos: Sequence[LabelledPhoto], scheduler: str | None, progress: Progress
) -> Method:
    by_label = defaultdict(list)
    for photo in photos:
        by_label[photo.label].append(photo)
    is_default = (method_name(options.method), options.effort) == ("probe", "standard")
    if not is_default or len(photos) < _FEWEST_PHOTOS or len(by_label) > _MOST_CLASSES:
        return create_method(options, progress)
    options.settings.check("probe", ())
    lighter = Probe(EASY, options.weights, options.seed, progress)
    count = int(np.clip(_TRIAL_PHOTOS // len(by_label), _FEWEST_A_CLASS, _MOST_A_CLASS))
    # By a hash of the name, so that a collection which grows keeps its trial, and finds it in the cache.
    shuffled = (sorted(own, key=lambda photo: zlib.crc32(ascii(photo.name).encode())) for own in by_label.values())
    with progress.task("Choosing the resolution", 1):
        easy = _is_easy(lighter, [photo for own in shuffled for photo in own[:count]], scheduler, options.seed)
    return lighter if easy else create_method(options, progress)


def _is_easy(method: Probe, photos: Sequence[LabelledPhoto], scheduler: str | None, seed: int) -> bool:
    sample = read_for(method, photos, "", scheduler, _Hushed())
    labels, classes = np.unique([photo.label for photo in sample.photos], return_inverse=True)
    each_alone = np.arange(len(classes))
    data = TrainingSet(sample.values, labels.tolist(), classes, each_alone, each_alone)
    splits = specimen_splits(data, seed) if len(labels) > 1 else []
    if not splits:
        return False
    first, right = method.fit(data, splits[0].fit), 0
    for split in splits:
        logits = method.fit(data, split.fit, like=first).outputs([data.inputs[row] for row in split.held]).logits
        right += int((logits.argmax(axis=1) == classes[split.held]).sum())
    return right >= _EASY_ACCURACY * sum(len(split.held) for split in splits)

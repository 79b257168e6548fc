"""The default method reads easy collections at a lower resolution, and only those."""

import pytest
from support import OVATE, RED, Recorder, save

from fieldkey.dataset.plan import Plan
from fieldkey.images.drawings import draw_specimen
from fieldkey.sources.labelled import LabelledPhoto
from fieldkey.studies.catalogue import create_method
from fieldkey.studies.settings import MethodOptions


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    return [save(draw_specimen([OVATE, RED][number % 2], number), folder / f"{number}.jpg") for number in range(200)]


@pytest.mark.parametrize(
    ("labels", "count", "size"),
    [("ab", 200, 196), ("aabb", 200, 224), ("ab", 100, 224)],
    ids=["labels that the drawings show", "labels that they do not", "too few to tell"],
)
def test_the_resolution_follows_the_trial(files, weights, labels, count, size):
    photos = [LabelledPhoto(path, path.name, labels[number % len(labels)]) for number, path in enumerate(files)]
    assert create_method(MethodOptions(), Plan(photos[:count]), None, Recorder()).preprocessing.size == size

"""Train on many photos, with drawn features in place of extraction: `python drawn_features.py FOLDER PHOTOS CLASSES`.

All else is real: the folders, the search for copies, the folds, the report and the sheets. It prints the seconds
that all else took.
"""

import os
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import fieldkey
from fieldkey.dataset.survey import survey
from fieldkey.embedding.executor import Item
from fieldkey.embedding.extraction import Extracted, Extraction, kept_features
from fieldkey.images.decode import Photo
from fieldkey.images.drawings import SPECIES, draw_specimen
from fieldkey.runtime.runners import FEATURES

_TRAITS = 32  # classes differ in few directions, so that some are confused
_SPREAD = 0.9


def lay_out(folder: Path, photos: int, classes: int) -> None:
    for label in range(classes):
        (folder / str(label)).mkdir(parents=True)
        draw_specimen(SPECIES[label % len(SPECIES)].label, label).save(first := folder / str(label) / "0.jpg")
        for number in range(1, photos // classes):
            os.link(first, first.with_stem(str(number)))


class Drawer:
    def __init__(self, classes: int) -> None:
        self.seconds, self._random = 0.0, np.random.default_rng(0)
        self._traits = self._random.standard_normal((classes, _TRAITS), np.float32)

    def of_files(self, extraction: Extraction, items: Iterable[Item], *_: object) -> Iterator[Extracted]:
        random, photo = self._random, Photo.of(draw_specimen(SPECIES[0].label, 0))
        usual, width = survey(photo), extraction.outputs(photo)[FEATURES].size
        mixing = random.standard_normal((_TRAITS, width), np.float32)
        for item in items:
            start = time.perf_counter()
            traits = self._traits[int(Path(item.source).parent.name)]
            features = (traits + _SPREAD * random.standard_normal(_TRAITS, np.float32)) @ mixing
            features += random.standard_normal(width, np.float32)
            grey = Image.fromarray(random.integers(0, 256, (14, 14), np.uint8)).resize(
                (76, 76), Image.Resampling.BICUBIC
            )
            own = replace(
                usual,
                digest=random.bytes(32),
                colours=random.random(usual.colours.shape, np.float32),
                border=random.random(usual.border.shape, np.float32),
                sample=bytes(bytearray(usual.sample)),  # a copy, so that memory is counted
                thumbnail=replace(
                    usual.thumbnail, grey=np.asarray(grey), pictured=np.full(76 * 76 // 8, 255, np.uint8)
                ),
            )
            self.seconds += time.perf_counter() - start
            yield Extracted({FEATURES: kept_features({FEATURES: features[None]})}, own)


def main(folder: Path, photos: int, classes: int) -> None:
    if not (folder / "photos").exists():
        lay_out(folder / "photos", photos, classes)
    drawer, start = Drawer(classes), time.perf_counter()
    Extraction.of_files = lambda *arguments: drawer.of_files(*arguments)
    fieldkey.train(folder / "photos", folder / "drawn.key")
    print(time.perf_counter() - start - drawer.seconds)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))

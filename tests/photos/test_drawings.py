import csv
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from fieldkey.errors import FieldkeyError
from fieldkey.images.decode import decode
from fieldkey.images.drawings import (
    SPECIES,
    draw_collection,
    draw_other_subject,
    draw_specimen,
    write_classes_table,
)
from fieldkey.sources.find import find_photos

LABELS = [species.label for species in SPECIES]


def test_the_taxonomy_has_something_to_roll_up_and_to_warn_of():
    assert list(Counter(species.genus for species in SPECIES).values()) == [2, 2, 2]
    assert len({species.family for species in SPECIES}) == 2
    assert len({species.genus for species in SPECIES if species.hazard}) == 2


@pytest.mark.parametrize("size", [(256, 256), (640, 120), (16, 24)])
def test_a_seed_fixes_a_drawing_of_any_size(size):
    for seed, label in enumerate(LABELS):
        specimen, other = draw_specimen(label, seed, size), draw_other_subject(seed, size)
        assert (specimen.mode, specimen.size) == (other.mode, other.size) == ("RGB", size)
        assert specimen == draw_specimen(label, seed, size) != draw_specimen(label, seed + 4, size)
        assert other == draw_other_subject(seed, size) != draw_other_subject(seed + 4, size)


def test_collections_hold_no_near_copies_within_or_between_them(tmp_path):
    for seed in (0, 1):
        draw_collection(tmp_path / str(seed), 6, seed=seed)
    photos = find_photos(tmp_path)
    assert Counter(photo.parent.name for photo in photos) == dict.fromkeys(LABELS, 12)
    thumbnails = [np.asarray(decode(photo, 32).image.convert("L")).ravel() for photo in photos]
    assert pdist(thumbnails, "correlation").min() > 0.05


def test_chosen_labels_only(tmp_path):
    chosen = ["Fictum maculatum", "Exemplum ovatum"]
    draw_collection(tmp_path, 1, labels=chosen)
    write_classes_table(tmp_path / "classes.csv", chosen)
    assert find_photos(tmp_path) == [tmp_path / label / "001.jpg" for label in sorted(chosen)]
    spotted, smooth = csv.DictReader((tmp_path / "classes.csv").read_text(encoding="utf-8").splitlines())
    assert list(spotted) == ["label", "common_name", "genus", "family", "hazard", "advice"]
    assert (spotted["label"], spotted["hazard"], bool(spotted["advice"])) == (chosen[0], "poisonous", True)
    assert (smooth["label"], smooth["hazard"], smooth["advice"]) == (chosen[1], "", "")


def test_an_unknown_label_is_refused_with_the_known_ones():
    with pytest.raises(FieldkeyError, match=r"'Quercus'.*Exemplum ovatum"):
        draw_specimen("Quercus", 0)

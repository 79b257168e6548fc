"""The table of another tool's answers."""

import pytest

from fieldkey import FieldkeyError
from fieldkey.sources.labelled import LabelledPhoto
from fieldkey.studies.compare.outside import read_predictions


@pytest.mark.parametrize(
    ("rows", "message"),
    [("1.jpg,\n2.jpg,NA", "no answer in its column 'Prediction'"), ('1.jpg,"Oak\n2.jpg,Ash"', "line 2: .* line break")],
)
def test_answers_that_were_lost_are_not_scored_as_wrong(tmp_path, rows, message):
    photos = [LabelledPhoto(tmp_path / name, name, "Oak", "", "", {}) for name in ("1.jpg", "2.jpg")]
    (path := tmp_path / "other.csv").write_text(f"file,Prediction\n{rows}\n")
    with pytest.raises(FieldkeyError, match=message):
        read_predictions(path, photos)

"""The app's picker of a region and a month."""

import shutil

from support import LABELS, OVATE, RED, with_ranges

import fieldkey

JUNE, MARCH = "2026-06-15T12:00:00Z", "2026-03-15T12:00:00Z"


def test_the_picker_is_remembered_and_hides_no_hazard(trained, host, new_phone, tmp_path):
    ranges = {label: {"regions": ["Hills"], "months": [6]} for label in LABELS} | {RED: {"regions": ["Coast"]}}
    ranges[OVATE] = {"regions": ["Coast"]}
    key = with_ranges(shutil.copytree(trained.path, tmp_path / "ranges.key"), ranges)
    fieldkey.export(key, tmp_path / "app", to="web")
    phone = new_phone(host(tmp_path / "app")).start()

    def local_list(time, name="ranges"):
        classes = [{"label": label} | each for label, each in ranges.items()]
        given = [{"name": name, "classes": classes}, time]
        return phone.call("region.js", "({localList}, given) => localList(...given)", given)

    assert local_list(JUNE) == {"region": None, "month": None}
    phone.page.select_option("#region", label="Hills")
    assert local_list(JUNE) == {"region": "Hills", "month": None}
    phone.page.check("#by-month")
    assert "May, July" in phone.text(".region-picker")
    phone.start()
    assert phone.page.input_value("#region") == "Hills"
    assert [local_list(time)["month"] for time in (JUNE, MARCH, None)] == [6, None, None]
    assert local_list(JUNE, "another") == {"region": None, "month": None}

    for label, is_hazardous in ((RED, True), (OVATE, False)):
        phone.start()
        assert phone.identify(label) == "unsure"
        assert "Not expected here" in phone.text()
        assert "poisonous" in phone.text().lower() or not is_hazardous

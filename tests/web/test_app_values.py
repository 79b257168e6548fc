"""The app with a key that gives a number."""

import zipfile

from history_steps import exported_rows
from support import draw_browned, rows_of

import fieldkey
from fieldkey.sources.value_tables import read_value_table

SMALL = {"viewport": {"width": 320, "height": 568}}
PARSE = "({parseValue}, texts) => texts.map((text) => Object.values(parseValue(text, '%'))[0])"


def test_a_number_is_shown_corrected_and_exported(value_key, host, new_phone, tmp_path):
    fieldkey.export(value_key.path, tmp_path / "app", to="web")
    phone, photo = new_phone(host(tmp_path / "app"), **SMALL).start(), draw_browned(3, 40)
    (expected,) = fieldkey.Key.load(value_key.path).identify([photo])
    assert phone.texts("#tabs a") == ["Identify", "History", "Settings"]
    assert phone.identify(photo) == expected.status
    phone.page.get_by_role("img", name="Heat map of photo 1").wait_for()
    assert phone.text(".verdict h2").startswith("Severity")
    assert phone.text(".verdict h2").endswith("%")
    assert "9 times in 10" in phone.text(".interval")
    interval, bar = (phone.page.locator(each).bounding_box() for each in (".interval", ".new-specimen"))
    assert interval["y"] + interval["height"] <= bar["y"]
    assert not any(word in phone.text().lower() for word in ("species", "candidates", "danger", "warning"))

    phone.press("Correct the answer")
    phone.page.get_by_label("True value: Severity (%)").fill("1,200")
    phone.press("Save")
    assert "two ways" in phone.text("dialog")
    phone.page.fill("#correction", "12,5 %")
    phone.press("Save")
    phone.page.wait_for_selector(".correction")
    assert phone.text(".verdict h2").endswith("12.5%")
    typed = {"0": 0, " −3.125 ": -3.125, "٤٫٥٪": 4.5, ",5": 0.5} | dict.fromkeys(["", "1 2", "a"], "value.bad_number")
    assert phone.call("values.js", PARSE, list(typed)) == list(typed.values())

    phone.go("history")
    (row,) = exported_rows(phone)
    assert float(row["value_low"]) < float(row["value"]) < float(row["value_high"])
    assert abs(float(row["value"]) - expected.value) < (expected.value_high - expected.value_low) / 4
    assert row["correction"] == "12.5"
    zipfile.ZipFile(phone.download("Export corrections: Severity (1)")).extractall(tmp_path / "corrections")
    read, unit = read_value_table(table := tmp_path / "corrections" / "values.csv", "severity")
    assert ([(each.value, each.path.exists()) for each in read.train], unit) == ([(12.5, True)], "%")
    assert rows_of(table)[0]["specimen"] == row["specimen"]
    phone.go("settings")
    assert "Mean error" in phone.text()

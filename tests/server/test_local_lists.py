"""The form's `region`, `month` and `only`."""

from support import OVATE, RED, with_ranges

from fieldkey import Key


def test_the_server_applies_a_local_list_as_identify_does(start, spare_key, photo):
    key = Key.load(with_ranges(spare_key, {RED: {"regions": ["Coast"], "months": [6]}, OVATE: {"regions": ["Hills"]}}))
    client, part = start(key=spare_key).client, photo(RED)
    for asked in ({"region": "hills"}, {"month": 1}, {"only": [OVATE] * 30}, {"only": [RED, OVATE], "month": 6}):
        reply, (answer,) = (
            client.post("/v1/identify", files=[part], data=asked).json(),
            key.identify(part[1][1], **asked),
        )
        assert (reply["status"], reply["reason"], reply["hazard_level"]) == (answer.status, answer.reason, "danger")
        assert (RED in reply["not_expected"]) == (asked.get("month") != 6)
    refusal = client.post("/v1/identify", files=[part], data={"region": "Desert"})
    assert refusal.status_code == 422
    assert "Its regions are: Coast; Hills" in refusal.json()["detail"]

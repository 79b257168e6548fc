"""The two stores of history keep one contract."""

import json
from contextlib import closing
from datetime import UTC, datetime

import boto3
import pytest

from fieldkey.server.aws.dynamo_history import DynamoHistory
from fieldkey.server.history import HistoryError, entry_id, page_of
from fieldkey.server.messages import Entry, Filters, Sighting, Stats
from fieldkey.server.sqlite_history import SqliteHistory

ODD = "O'Brien's \"楓\" %"


def entry(time, best_match, answer, status="identified", specimen=None):
    time = datetime.fromisoformat(time).replace(tzinfo=UTC)
    words = dict.fromkeys(["file", "hazard", "reason", "reason_code", "rank", "key"], "")
    rest = {"confidence": 0.5, "candidates": [], "unreadable": [], "images": 1, "latitude": 1e-9, "longitude": 0}
    named = {"status": status, "answer": answer, "best_match": best_match}
    return Entry(id=entry_id(time), time=time, specimen=specimen, hazard_labels=[], **named, **words, **rest)


ENTRIES = [
    entry("2025-03-03T00:00:00", ODD, ODD),
    entry("2025-03-02T23:59:59.999999", "Naja naja", "Naja", "higher_taxon"),
    entry("2025-03-02T00:00:00", "Naja naja", "Naja naja"),
    entry("2025-03-01T23:59:59", ODD, "", "unsure"),
]


@pytest.mark.parametrize(
    ("status", "labels", "level"),
    [
        ("identified", [], ""),
        ("unsure", ["a", "b"], "danger"),
        ("unsure", ["b"], "caution"),
        ("unknown", ["a"], "caution"),
    ],
)
def test_an_entry_that_was_stored_without_a_hazard_level_gets_one(status, labels, level):
    stored = entry("2025-03-03", "a", "", status).model_dump(mode="json", exclude={"hazard_level"})
    stored |= {"hazard": "venomous" * bool(labels), "hazard_labels": labels}
    assert Entry.model_validate_json(json.dumps(stored)).hazard_level == level


@pytest.fixture
def table(aws):
    boto3.client("dynamodb").create_table(
        TableName="history",
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("device", "id")],
        KeySchema=[{"AttributeName": "device", "KeyType": "HASH"}, {"AttributeName": "id", "KeyType": "RANGE"}],
    )
    return "history"


@pytest.fixture(params=["sqlite", "dynamodb"])
def history(request, tmp_path):
    if request.param == "dynamodb":
        yield DynamoHistory(request.getfixturevalue("table"))
    else:
        with closing(SqliteHistory(tmp_path / "history.sqlite3")) as opened:
            yield opened


def test_filters_pages_and_counts(history):
    assert history.stats() == Stats(identifications=0, devices=0)
    for each in ENTRIES:
        history.add("mine", each)
    for device in ("yours", None):
        history.add(device, entry("2025-03-02T12:00:00", ODD, ODD))
    assert history.stats() == Stats(identifications=6, devices=2)
    for filters, rows in [
        ({}, [0, 1, 2, 3]),
        ({"label": ODD}, [0, 3]),
        ({"label": "Naja"}, [1]),
        ({"label": "%"}, []),
        ({"status": "identified"}, [0, 2]),
        ({"since": "2025-03-02", "until": "2025-03-02"}, [1, 2]),
        ({"since": "2025-03-03", "until": "2025-03-01"}, []),
        ({"since": "0001-01-01", "until": "9999-12-31", "label": "Naja naja"}, [1, 2]),
    ]:
        pages = [page_of(history, "mine", Filters(limit=1, **filters))]
        while pages[-1].next:
            pages.append(page_of(history, "mine", Filters(limit=1, before=pages[-1].next, **filters)))
        assert [each for page in pages for each in page.entries] == [ENTRIES[row] for row in rows], filters
        assert len(pages) == max(len(rows), 1)


def test_a_specimen_keeps_only_its_latest_entry_in_whatever_order_they_come(history):
    first, second, third = (entry(f"2025-03-02T12:00:0{second}", ODD, ODD, specimen="a") for second in range(3))
    another = entry("2025-03-01T00:00:00", ODD, ODD, specimen="b")
    for each in (first, another, third, second):
        history.add("mine", each)
    yours = entry("2025-03-04T00:00:00", ODD, ODD, specimen="a")
    history.add("yours", yours)
    assert [history.find(device, Filters(), 9) for device in ("mine", "yours")] == [[third, another], [yours]]
    assert history.stats() == Stats(identifications=3, devices=2)


def test_a_specimens_place_and_time_are_amended_by_its_own_device_alone(history):
    history.add("mine", first := entry("2025-03-02T12:00:00", ODD, ODD, specimen="a"))
    taken = datetime(2024, 1, 1, tzinfo=UTC)
    assert history.amend("yours", "a", Sighting(taken=taken)) is history.amend("mine", "b", Sighting()) is None
    assert history.amend("mine", "a", Sighting(taken=taken)) == first.model_copy(update={"taken": taken})
    history.amend("mine", "a", Sighting(latitude=None, longitude=None))
    (found,) = history.find("mine", Filters(), 9)
    assert (found.id, found.taken, found.latitude, found.longitude) == (first.id, taken, None, None)
    assert history.stats() == Stats(identifications=1, devices=1)


def test_an_unreadable_file_is_no_identification(history):
    for second, (status, count) in enumerate([("unreadable", 0), ("unsure", 1), ("unreadable", 0), ("unreadable", 0)]):
        history.add("mine", entry(f"2025-03-02T12:00:0{second}", "", "", status, specimen="a"))
        history.add(None, entry(f"2025-03-02T12:00:0{second}", "", "", "unreadable"))
        assert history.stats().identifications == count


def test_a_table_that_counted_unreadable_files_stops_doing_so(table):
    history, client = DynamoHistory(table), boto3.client("dynamodb")
    for device, status in [("mine", "unreadable"), (None, "unreadable"), ("mine", "unsure")]:
        history.add(device, each := entry("2025-03-02T12:00:00", "", "", status))
        client.delete_item(TableName=table, Key={"device": {"S": "#unreadable"}, "id": {"S": each.id}})
    assert history.stats() == history.stats() == Stats(identifications=1, devices=1)


def test_a_stored_entry_with_a_diseased_share_opens_without_it(history):
    class Stored(Entry):
        diseased_share: str = "0.250"

    history.add("mine", Stored(**ENTRIES[0].model_dump()))
    assert [each.model_dump() for each in history.find("mine", Filters(), 9)] == [ENTRIES[0].model_dump()]


def test_a_damaged_file_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "history.sqlite3"
    path.write_text("not a database")
    with pytest.raises(HistoryError, match="move that file away"):
        SqliteHistory(path)
    assert path.read_text() == "not a database"


def test_a_newer_table_is_refused(table):
    totals = {"device": {"S": "#table"}, "id": {"S": "totals"}, "version": {"N": "99"}}
    boto3.client("dynamodb").put_item(TableName=table, Item=totals)
    with pytest.raises(HistoryError, match="version 99"):
        DynamoHistory(table)

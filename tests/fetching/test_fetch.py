"""From a provider's file to a folder that trains, and fetching into it again."""

import csv
import hashlib
import json
import re
import shlex
import subprocess
import threading
import zipfile

import openpyxl
import pytest
from support import FIELDKEY, OVATE, RED, TOOTHED, Recorder, environment, rows_of, snapshot, write_table

import fieldkey
from fieldkey import FieldkeyError
from fieldkey.dataset.plan import make_plan
from fieldkey.sources.collection import read_collection

FAMILIES = {"Exemplum": "Exemplaceae", "Simulacrum": "Simulacraceae"}
EXPORT = (
    "id,user_login,license,url,image_url,sound_url,description,scientific_name,common_name,"
    "taxon_family_name,taxon_genus_name,taxon_species_name"
)
BY = "http://creativecommons.org/licenses/by/4.0/"


def observation(host, number, species, *, name=None, common="", sound=False):
    photo, genus = host.photo(number, species=species or OVATE), (species or name).split()[0]
    media = ["", f"{host.base}/sounds/1.wav"] if sound else [photo, ""]
    page, taxa = f"{host.base}/observations/{number}", [FAMILIES[genus], genus, species]
    return [number, f"creator {number}", "CC-BY", page, *media, 'Two\n"lines", one', name or species, common, *taxa]


def export(tmp_path, rows, name="observations-1.csv"):
    return write_table(tmp_path / name, [EXPORT.split(","), *rows])


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def tabbed(*rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def labels_of(folder):
    return sorted((photo.specimen, photo.label) for photo in read_collection([folder]).train)


def test_from_an_export_to_a_key_by_the_command_that_train_names(run, weights, host, tmp_path):
    species = [OVATE, RED] * 5
    rows = [observation(host, n, label, common=f"Common {label}") for n, label in enumerate(species, 1)]
    path = export(tmp_path, [*rows, observation(host, 11, RED)], "my export.csv")
    gone = host.photo(11, (404,))
    refusal = run("train", path, "-o", "plants.key", cwd=tmp_path, code=2).stderr
    assert host.requests == []

    command = shlex.split(re.search(r"`fieldkey (.*)`", refusal)[1])
    fetched = run(*command, "--allow-private", "--rate", 100, cwd=tmp_path, code=1)
    assert gone in fetched.stderr
    assert "10 new, 0 already there, 1 failed" in fetched.stdout

    classes = write_table(
        tmp_path / "own.csv", [("label", "common_name", "hazard"), (OVATE, "Own"), (RED, "", "toxic")]
    )
    run("train", command[-1], "--classes", classes, "--effort", "fast", "-o", "plants.key", cwd=tmp_path)
    described = fieldkey.Key.load(tmp_path / "plants.key").taxonomy.classes
    assert [(c.label, c.common_name, c.family, c.hazard) for c in described] == [
        (OVATE, "Own", "Exemplaceae", ""),
        (RED, f"Common {RED}", "Simulacraceae", "toxic"),
    ]
    assert "specimen column" in (tmp_path / "plants.key" / "report.html").read_text("utf-8")


@pytest.mark.parametrize("form", ["csv", "zip", "xlsx", "default columns"])
def test_inaturalist_export(host, fetch, folder, tmp_path, form):
    rows = [
        observation(host, 1, OVATE, common="Sampleleaf"),
        *(observation(host, n, OVATE, name=f"{OVATE} minor", common="Lesser sampleleaf") for n in (2, 3)),
        observation(host, 4, "", name="Exemplum"),
        observation(host, 5, "", name="Exemplum ovatum × serratum"),
        observation(host, 6, RED, sound=True),
    ]
    path = export(tmp_path, rows)
    if form == "zip":
        path = zipped(tmp_path / "observations-1.csv.zip", {path.name: path.read_bytes(), "README.txt": "Columns"})
    elif form == "xlsx":
        book, path = openpyxl.Workbook(), tmp_path / "export.xlsx"
        for row in [EXPORT.split(","), *rows]:
            book.active.append(row)
        book.save(path)
    elif form == "default columns":
        write_table(path, [row[:-3] for row in [EXPORT.split(","), *rows]])
    with pytest.raises(FieldkeyError, match="fieldkey fetch"):
        read_collection([path])

    result = fetch(path)
    assert result.left_out == {"not identified to species": 2, "sounds or videos": 1}
    assert labels_of(folder) == [("1", OVATE), ("2", OVATE), ("3", OVATE)]
    assert [(row["license"], row["creator"]) for row in rows_of(result.index)][2] == ("CC-BY", "creator 3")
    family = "" if form == "default columns" else "Exemplaceae"
    assert [[*row.values()] for row in rows_of(folder / "classes.csv")] == [
        [OVATE, OVATE, "Sampleleaf", "Exemplum", family, ""]
    ]


@pytest.mark.parametrize("form", ["zip", "zipped again", "folder"])
def test_gbif_download(host, fetch, folder, tmp_path, form):
    files = {
        "occurrence.txt": tabbed(
            ("gbifID", "license", "occurrenceRemarks", "family", "genus", "taxonRank", "species"),
            ("1", "CC0_1_0", '"an open quote', "Exemplaceae", "Exemplum", "SPECIES", OVATE),
            ("2", "CC0_1_0", "x" * 200_000, "Simulacraceae", "Simulacrum", "SUBSPECIES", RED),
            ("3", "CC0_1_0", "", "Exemplaceae", "Exemplum", "GENUS", ""),
            ("4", "CC0_1_0", "", "Exemplaceae", "Exemplum", "SPECIES", TOOTHED),
        ),
        "multimedia.txt": tabbed(
            ("gbifID", "type", "format", "identifier", "creator", "license", "rightsHolder"),
            ("1", "StillImage", "image/jpeg", host.photo(1), '"creator 1', BY, ""),
            ("1", "", "", host.photo(2), "", "", "holder 2"),
            ("1", "Sound", "audio/mpeg", host.photo(3), "", "", ""),
            ("2", "MovingImage", "", host.photo(4), "", "", ""),
            ("2", "StillImage", "", host.photo(5), "=creator 3", BY, ""),
            ("3", "StillImage", "", host.photo(6), "", "", ""),
        ),
        "verbatim/multimedia.txt": "gbifID\tidentifier\n",
    }
    prefix = "download/" if form == "zipped again" else ""
    path = zipped(tmp_path / "0001.zip", {prefix + name: text for name, text in files.items()})
    if form == "folder":
        with zipfile.ZipFile(path) as archive:
            archive.extractall(path := tmp_path / "0001")
    with pytest.raises(FieldkeyError, match=r"fieldkey fetch .*0001.* -o .?0001-photos"):
        read_collection([path])

    result = fetch(path)
    assert result.left_out == {"without a photo": 1, "sounds or videos": 2, "not identified to species": 1}
    assert labels_of(folder) == [("1", OVATE), ("1", OVATE), ("2", RED)]
    credits = [(row["creator"], row["license"]) for row in rows_of(result.index)]
    assert credits == [('"creator 1', BY), ("holder 2", ""), ("'=creator 3", BY)]
    assert [row["family"] for row in rows_of(folder / "classes.csv")] == ["Exemplaceae", "Simulacraceae"]


SIMPLE = tabbed(("gbifID", "species", "locality", "mediaType"), ("1", OVATE, '"open', "StillImage"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("0001.csv", SIMPLE, "no media.*Darwin Core Archive"),
        ("0001.zip", {"0001.csv": SIMPLE}, "no media.*Darwin Core Archive"),
        ("0001.zip", {"occurrence.txt": SIMPLE}, "no multimedia.txt"),
        (
            "0001.zip",
            {"occurrence.txt": SIMPLE + "2\tExem", "multimedia.txt": "gbifID\tidentifier\n"},
            "line 3.*cut off",
        ),
        ("0001.zip", "not a zip", "cannot be read as a zip"),
        ("photos.zip", {"Oak/1.jpg": "x"}, "unpacked folder"),
        ("export.csv", f"id,scientific_name,url\n1,{OVATE},\n", "no 'image_url' column"),
        ("export.csv", f"id,scientific_name,image_url\n1,{OVATE},\n", "1 without a photo"),
        ("local.csv", "file,label\n1.jpg,Oak\n", "need no fetching"),
    ],
)
def test_a_table_of_no_use_is_refused_before_anything_is_written(fetch, folder, tmp_path, name, content, message):
    zipped(tmp_path / name, content) if isinstance(content, dict) else (tmp_path / name).write_text(content)
    with pytest.raises(FieldkeyError, match=message):
        fetch(tmp_path / name)
    assert not folder.exists()


def test_a_plain_table_keeps_its_splits_columns_and_local_files(host, fetch, folder, tmp_path):
    (tmp_path / "own.jpg").write_bytes(host.content(host.photo(9)))
    rows = [(host.photo(1), "Oak", "t1", "", "hill"), ("own.jpg", "Oak", "t2", "test", "dale")]
    rows += [rows[0], (host.photo(2), "Oak"), (host.photo(2), "Ash")]
    path = write_table(tmp_path / "list.csv", [("file", "label", "specimen", "split", "Site"), *rows])
    with pytest.raises(FieldkeyError, match="fieldkey fetch"):
        read_collection([path])
    assert fetch(path).left_out == {"repeating an address": 1, "sharing a photo with another label": 2}
    collection = read_collection([folder])
    assert [[(p.specimen, p.columns["site"]) for p in part] for part in (collection.train, collection.test)] == [
        [("t1", "hill")],
        [("t2", "dale")],
    ]
    assert len(host.requests) == 1


def test_odd_labels_stay_inside_the_folder_run_no_formula_and_come_back(host, fetch, folder, tmp_path):
    labels = ["../../up", str(tmp_path / "abs"), "..", "C:\\x", "a/b", "a:b", "NUL", ".hidden", "photos.csv", "train"]
    labels += ["=SUM(1,2)", "'=SUM(1,2)", "@x", "-1", "楓" * 200, "Érable, клён", "__MACOSX"]
    rows = [[f"../../{n}", host.photo(n), label, label] for n, label in enumerate(labels)]
    path = write_table(tmp_path / "odd.csv", [("id", "image_url", "scientific_name", "taxon_species_name"), *rows])
    assert fetch(path).new == fetch(path).kept == len(labels)
    assert labels_of(folder) == sorted((row[0], row[2]) for row in rows)
    assert {name for name in snapshot(tmp_path) if not name.startswith("out/fetched/")} == {"odd.csv"}
    assert len({photo.path.parent for photo in read_collection([folder]).train}) == len(labels)
    for name in ("photos.csv", "classes.csv"):
        cells = [cell for row in csv.reader((folder / name).read_text("utf-8").splitlines()) for cell in row]
        assert {cell for cell in cells if cell.startswith(tuple("=+-@"))} == {"-1"}


def test_a_sign_after_a_semicolon_comes_back_as_it_was(host, table, fetch, folder):
    labels = ["a; -b", "a;'-b", "=a;=b"]
    listing = table(*((host.photo(number), label) for number, label in enumerate(labels)))
    fetch(listing)
    assert {photo.label for photo in read_collection([folder]).train} == set(labels)


def test_a_table_that_was_fetched_leads_to_its_folder(host, table, fetch, tmp_path):
    listing = table(host.photo(1))
    fetch(listing, output=tmp_path / "oaks")
    with pytest.raises(FieldkeyError, match=r"was fetched into \S*oaks"):
        read_collection([listing])
    with pytest.raises(FieldkeyError, match="other-photos"):
        read_collection([listing.rename(tmp_path / "other.csv")])


def test_evaluate_takes_the_genus_of_an_untrained_species_from_the_folder(trained, host, fetch, folder, tmp_path):
    row = observation(host, 1, OVATE, name="Exemplum novum")
    fetch(export(tmp_path, [[*row[:-1], "Exemplum novum"]]))
    outcome = fieldkey.evaluate(trained.path, folder, tmp_path / "scores")
    assert outcome.metrics["untrained"]["right_genus"] is not None


def test_a_new_export_fetches_only_what_is_new_and_loses_nothing(host, fetch, folder, tmp_path):
    rows = {n: observation(host, n, OVATE if n < 5 else RED, common="Old") for n in range(1, 8)}
    fetch(export(tmp_path, rows.values()))
    (folder / "notes.txt").write_text("mine")
    (folder / OVATE / "own.jpg").write_bytes(host.content(host.photo(90)))
    [corrected] = folder.glob("*/2_*")
    corrected.rename(folder / RED / corrected.name)
    typed = [("label", "common_name", "hazard"), (OVATE, "Old", "no"), (RED, "Mine", "toxic")]
    write_table(folder / "classes.csv", typed)
    before = {digest for name, (digest, _) in snapshot(folder).items() if name.endswith((".jpg", ".txt"))}

    del rows[3]
    rows |= {n: observation(host, n, label, common="New") for n, label in {1: TOOTHED, 2: OVATE, 4: OVATE}.items()}
    rows[8] = observation(host, 8, TOOTHED)
    host.requests.clear()
    for expected in [(1, 6, 1), (0, 7, 0)]:
        result = fetch(export(tmp_path, rows.values()))
        assert (result.new, result.kept, result.relabelled) == expected
        assert dict(labels_of(folder)) == {"": OVATE, "1": TOOTHED, "4": OVATE, "8": TOOTHED} | dict.fromkeys(
            "2567", RED
        )
    assert [path for path, *_ in host.requests] == ["/photos/8/medium.jpg"]
    assert before <= {digest for digest, _ in snapshot(folder).values()}
    assert [row["creator"] for row in rows_of(result.index) if not row["label"]] == ["creator 3"]
    classes = make_plan(folder, [], None, None, None, Recorder()).classes
    assert {label: (info.common_name, info.hazard) for label, info in classes.items()} == {
        OVATE: ("New", ""),
        RED: ("Mine", "toxic"),
        TOOTHED: ("New", "possibly hazardous"),
    }


def test_corrections_outlast_tables_that_omit_the_photos(host, fetch, folder, tmp_path):
    rows = [(host.photo(n), "Ash" if n == 0 else "Oak", n) for n in range(8)]

    def fetch_rows(rows):
        return fetch(write_table(tmp_path / "list.csv", [("url", "label", "specimen"), *rows]))

    def move_to_ash(specimen):
        [path] = folder.glob(f"Oak/{specimen}_*")
        path.rename(folder / "Ash" / path.name)

    index = fetch_rows(rows).index
    move_to_ash(1)
    typed = {"2": "", "3": "Elm", "4": ""}
    edited = [row | {"label": typed.get(row["specimen"], row["label"])} for row in rows_of(index)]
    write_table(index, [edited[0], *(row.values() for row in edited)])
    next(folder.glob("Oak/4_*")).unlink()
    fetch_rows(rows[:1])
    move_to_ash(5)
    fetch_rows(rows[:1])
    assert labels_of(folder) == [("0", "Ash")]

    assert fetch_rows([*rows[:7], (rows[7][0], "Yew", 7)]).new == 0
    assert dict(labels_of(folder)) == {"0": "Ash", "1": "Ash", "3": "Elm", "5": "Ash", "6": "Oak", "7": "Yew"}


def test_na_in_a_table_to_fetch_is_an_empty_cell(host, fetch, folder, tmp_path):
    rows = [(host.photo(1), "Oak", "NA", "NA"), (host.photo(2), "NA", "NA", "NA"), ("NA", "Oak", "NA", "NA")]
    result = fetch(write_table(tmp_path / "list.csv", [("url", "label", "specimen", "split"), *rows]))
    assert (labels_of(folder), result.failed) == ([("", "Oak")], {})


def test_identify_reads_the_folders_table_and_never_writes_over_it(run, trained, host, fetch, folder, tmp_path):
    rows = [(host.photo(1), "Oak", 1, "=bob"), (host.photo(2, (404,)), "Oak", 2, ""), (host.photo(3), "Ash", 3, "")]
    index = fetch(write_table(tmp_path / "list.csv", [("url", "label", "specimen", "creator"), *rows])).index
    [photo] = folder.glob("Oak/1_*")
    moved = photo.rename(folder / "Ash" / photo.name)
    process = run("identify", trained.path, index, "--format", "json")
    first, _ = json.loads(process.stdout)
    assert (first["file"], first["label"], first["creator"]) == (str(moved), "Ash", "=bob")
    assert "not there: 1" in process.stderr

    before = snapshot(folder)
    for name in ("photos.csv", "Classes.csv", "fieldkey-fetch.json"):
        assert "-o names" in run("identify", trained.path, folder, "-o", folder / name, code=2).stderr
    assert snapshot(folder) == before
    run("identify", trained.path, folder, "-o", folder / "answers.csv", "--sort-into", folder / "A sorted")
    fetch(tmp_path / "list.csv")
    assert labels_of(folder) == [("1", "Ash"), ("2", "Oak"), ("3", "Ash")]


def test_hazards_in_one_fetched_folder_must_cover_the_other(host, fetch, folder, tmp_path):
    other = tmp_path / "other"
    for output, species, numbers in [(folder, RED, (1, 2)), (other, OVATE, (3, 4))]:
        fetch(export(tmp_path, [observation(host, n, species) for n in numbers]), output=output)
    write_table(folder / "classes.csv", [("label", "hazard"), (RED, "toxic"), (TOOTHED, "unknown")])
    with pytest.raises(FieldkeyError, match=f"has hazards, but no row for '{OVATE}'"):
        make_plan([folder, other], [], None, None, None, Recorder())
    given, progress = write_table(tmp_path / "own.csv", [("label", "hazard"), (OVATE, "no")]), Recorder()
    classes = make_plan([folder, other], [], given, None, None, progress).classes
    assert (classes[RED].hazard, classes[OVATE].hazard, classes[OVATE].family) == ("toxic", "", "Exemplaceae")
    assert not any("no row" in message for message in progress.messages)


def test_an_edited_index_keeps_its_labels_and_is_saved(host, table, fetch, folder):
    listing = table((host.photo(1), "Oak"))
    index = fetch(listing).index
    index.write_bytes(edited := index.read_bytes().replace(b",Oak,,", b",Ash,tree 1,", 1))
    fetch(listing)
    assert labels_of(folder) == [("", "Ash")]
    assert (folder / "photos-edited-1.csv").read_bytes() == edited


def test_a_folder_that_the_release_named_keeps_its_label_and_its_new_photos(host, table, fetch, folder):
    label, rows = "Oak (red)", [(host.photo(1), "Oak (red)"), (host.photo(2), "Ash")]
    index = fetch(table(*rows)).index
    old = (folder / label).rename(folder / f"Oak _red {hashlib.sha256(label.lower().encode()).hexdigest()[:8]}")
    index.write_bytes(index.read_bytes().replace(b"Oak (red)/", f"{old.name}/".encode()))
    [corrected] = folder.glob("Ash/*")
    corrected.rename(old / corrected.name)
    assert fetch(table(*rows, (host.photo(3), label))).new == 1
    assert labels_of(folder) == [("", label)] * 3
    assert len(list(old.iterdir())) == 3


def test_no_label_takes_the_place_of_the_folders_own_files(host, table, fetch, folder):
    names = ["classes.csv", "fieldkey-fetch.json", "photos.csv"]
    fetch(table(*((host.photo(number), name) for number, name in enumerate(names))))
    assert labels_of(folder) == [("", name) for name in names]


def test_nothing_is_written_through_a_link_out_of_the_folder(host, table, fetch, folder, tmp_path):
    index = fetch(table(host.photo(1))).index
    index.symlink_to(outside := index.rename(tmp_path / "outside.csv"))
    before = outside.read_bytes()
    with pytest.raises(FieldkeyError, match="is a link that leads out"):
        fetch(table(host.photo(1), host.photo(2)))
    assert outside.read_bytes() == before


def test_a_folder_of_the_users_is_not_taken_over(host, table, fetch, folder):
    folder.mkdir(parents=True)
    (folder / "classes.csv").write_text("mine")
    with pytest.raises(FieldkeyError, match=r"classes\.csv, which fetch did not write"):
        fetch(table(host.photo(1)))
    assert list(snapshot(folder)) == ["classes.csv"]


def test_a_killed_run_resumes_and_no_second_runs_beside_it(host, table, fetch, folder):
    halfway, released = threading.Event(), threading.Event()

    def stall(handler):
        handler.answer(200, {"Content-Length": 9999}, b"\xff\xd8\xff")
        halfway.set()
        released.wait(300)

    urls = [host.photo(1), host.photo(2, stall), host.photo(3)]
    listing = table(*urls)
    with subprocess.Popen([*FIELDKEY, "fetch", listing, "-o", folder, "--allow-private"], env=environment()) as process:
        try:
            assert halfway.wait(300)
            while not list(folder.glob("*/*.jpg")) and process.poll() is None:
                released.wait(0.02)
            with pytest.raises(FieldkeyError, match="Another run is writing"):
                fetch(listing)
        finally:
            process.kill()
            process.wait()
            released.set()
    assert labels_of(folder) == [("", RED)]
    result = fetch(listing)
    assert (result.new, result.kept) == (2, 1)
    assert sorted(path.read_bytes() for path in folder.glob("*/*")) == sorted(map(host.content, urls))

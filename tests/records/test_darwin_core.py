"""`identify --format dwc`: names, dates, places, and places that must stay secret."""

import io
import math
import shutil
import struct
import zlib
from dataclasses import replace

import openpyxl
import pillow_heif
import pytest
from PIL import Image, ImageFile
from PIL.ExifTags import GPS, IFD
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import IFDRational
from support import LOBED, OVATE, RED, TOOTHED, Recorder, rows_of, save, write_table

from fieldkey import Answer, Candidate, FieldkeyError, write_darwin_core
from fieldkey.decision.taxonomy import Taxonomy
from fieldkey.images.drawings import draw_other_subject, draw_specimen
from fieldkey.tables.classes import ClassInfo

SOUTH_WEST = {
    GPS.GPSLatitudeRef: "S",
    GPS.GPSLatitude: (33, 27, 25.2),
    GPS.GPSLongitudeRef: "W",
    GPS.GPSLongitude: (70, 38, 52.8),
    GPS.GPSHPositioningError: 4.2,
}
MORNING = {Tag.DateTimeOriginal: "2024:03:09 07:41:05", Tag.OffsetTimeOriginal: "-03:00"}
CLEAR = Answer("", "identified", OVATE, OVATE, 0.99, (Candidate(OVATE, 0.99),), "", "Clear.", "clear_match", "label")
UNSURE = replace(CLEAR, status="unsure", answer="", rank="")


def tagged(gps=SOUTH_WEST, details=MORNING):
    tags = Image.Exif()
    tags[IFD.GPSInfo] = {tag: value for tag, value in gps.items() if value is not None}
    tags[IFD.Exif] = details
    return tags.tobytes()


def records(key, answers, **options):
    write_darwin_core(answers, key, stream := io.StringIO(), **options)
    return rows_of(stream.getvalue())


def record_of(key, path, **options):
    return records(key, [replace(CLEAR, file=str(path))], **options)[0]


def place_of(record):
    return record["decimalLatitude"], record["decimalLongitude"]


@pytest.fixture
def photo(tmp_path):
    return save(draw_specimen(OVATE, 0), tmp_path / "secret gully.jpg", exif=tagged())


def test_records_name_only_what_the_key_stands_behind(run, trained, key, drawn, tmp_path):
    clear = next(each for each in key.identify(drawn / "test" / RED) if each.status == "identified")
    with Image.open(clear.file) as image:
        save(image, tmp_path / "in" / "a.png", exif=tagged())
    shutil.copy(tmp_path / "in" / "a.png", tmp_path / "in" / "b.png")
    save(draw_other_subject(0), tmp_path / "in" / "c.jpg")
    (tmp_path / "in" / "d.jpg").touch()
    rows = rows_of(run("identify", trained.path, "in", "--format", "dwc", cwd=tmp_path, code=1).stdout)

    expected = {
        "basisOfRecord": "MachineObservation",
        "scientificName": RED,
        "taxonRank": "species",
        "family": "Simulacraceae",
        "eventDate": "2024-03-09T07:41:05-03:00",
        "decimalLatitude": "-33.457",
        "decimalLongitude": "-70.648",
        "geodeticDatum": "EPSG:4326",
        "coordinateUncertaintyInMeters": "5",
    }
    assert {term: rows[0][term] for term in expected} == expected
    assert key.id in rows[0]["identifiedBy"]
    assert all(text in rows[0]["identificationRemarks"] for text in ("identified", "confidence: ", "poisonous"))
    assert [(row["scientificName"], row["taxonRank"], row["genus"]) for row in rows[2:]] == [("", "", "")] * 2
    assert len({row["occurrenceID"] for row in rows}) == 4

    moved = key.identify((tmp_path / "in").rename(tmp_path / "moved"))
    assert [row["occurrenceID"] for row in records(key, moved)] == [row["occurrenceID"] for row in rows]
    assert "33.457" not in repr(moved)


@pytest.mark.parametrize(
    ("name", "rank"),
    [
        ("Quercus robur L.", "species"),
        ("Platanus × hispanica", "species"),
        ("Ilex aquifolium Hook. f.", "species"),
        ("Pinus nigra subsp. laricio", "subspecies"),
        ("Natrix natrix persa", "subspecies"),
        ("Olea europaea var. sylvestris", "variety"),
        ("Exemplum", "genus"),
        ("Adenium species", "genus"),
        ("Carex sp. 2", "genus"),
        ("sample 12", ""),
    ],
)
def test_a_classes_scientific_name_stands_for_its_label(key, monkeypatch, name, rank):
    classes = [replace(info, scientific_name=name) if info.label == OVATE else info for info in key.manifest.classes]
    monkeypatch.setattr(key, "taxonomy", Taxonomy(classes))
    [record] = records(key, [CLEAR])
    assert (record["scientificName"], record["taxonRank"]) == (name, rank)


@pytest.mark.parametrize(
    ("info", "name"),
    [
        *[(ClassInfo(name), name) for name in ("Naja naja", "Quercus robur L.", "Carex sp.", "Acer campestre")],
        *[(ClassInfo(name), name) for name in ("Pinus nigra subsp. laricio", "Natrix natrix persa", "Elapidae")],
        *[(ClassInfo(label), "") for label in ("healthy", "Healthy", "Early blight", "Indian cobra", "Common viper")],
        *[(ClassInfo(label), "") for label in ("Apple___Black_rot", "Tomato healthy", "sample 12", "Grass snake")],
        (ClassInfo("acer_rubrum"), "Acer rubrum"),
        (ClassInfo("Yew (Taxus baccata)"), "Taxus baccata"),
        (ClassInfo("Acacia", genus="Acacia"), "Acacia"),
        (ClassInfo("Cananga ylang", genus="Cananga"), "Cananga ylang"),
        (ClassInfo("Malus healthy", genus="Malus"), ""),
        (ClassInfo("Sumatra cobra", genus="Naja"), ""),
    ],
)
def test_a_label_that_is_no_scientific_name_is_only_verbatim(key, monkeypatch, info, name):
    monkeypatch.setattr(key, "taxonomy", Taxonomy([replace(info, kingdom="Plantae"), ClassInfo(OVATE)]))
    [record] = records(key, [replace(CLEAR, answer=info.label)])
    terms = ["scientificName", "verbatimIdentification", "kingdom"]
    assert [record[term] for term in terms] == [name, info.label, "Plantae"]
    assert bool(record["taxonRank"]) == bool(name)


def test_no_local_path_is_written(key, photo, tmp_path, caplog):
    paths = [str(photo), "/home/jane", r"C:\Users\Jane Doe\a.jpg", r"\\nas\jane\a", "~/jane/a", "file:///home/jane/a"]
    paths += ["see /Volumes/My Disk/jane/a.jpg", "../../jane/a", "Users/jane/site 1/a.CR2", "raw:/home/jane/a"]
    paths += ["see jane/a.jpg for more"]
    others = ["https://example.org/a/b.jpg", "12/03/2024", "male/female", "3 m/s", "Oak / ash / elm", "10.1000/a.bcd"]
    others += ["wet w/ moss, coll. A.Gray", "N/A see fig.one", "w/ moss as in b.jpg"]
    columns = {f"c{index}": cell for index, cell in enumerate(paths + others)}
    broken = replace(UNSURE, file=str(photo), reason=f"{photo} is empty.", columns=columns)
    write_darwin_core([broken], key, out := tmp_path / "out.csv")
    text = out.read_text(encoding="utf-8")
    assert text.startswith("occurrenceID")  # with no byte-order mark
    assert not [secret for secret in (tmp_path.name, "jane", "doe") if secret.lower() in text.lower()]
    [record] = rows_of(text)
    assert record["associatedMedia"] == photo.name
    assert list(record.values())[-len(others) :] == others
    assert f"became '[local path]': {len(paths)}." in caplog.text


def test_exact_places_and_missing_dates_are_counted(key, photo):
    answers = [replace(CLEAR, file=str(photo), columns={"Lat": ""}), CLEAR, replace(CLEAR, columns={"Lat": "51.2"})]
    records(key, answers, progress=(exact := Recorder()))
    assert "2 of 3 records have an exact place" in exact.messages[0]
    assert "--round-place" in exact.messages[0]
    records(key, answers, round_place=0.1, progress=(coarse := Recorder()))
    [undated] = coarse.messages
    assert "2 of 3 records have no date" in undated


def test_a_trail_cameras_date_comes_from_its_makers_note(key, tmp_path):
    note = struct.pack("<H20x6H", 0xF101, 30, 15, 6, 5, 21, 2022).ljust(200, b"\0")
    path = save(Image.new("RGB", (8, 8)), tmp_path / "a.jpg", exif=tagged(details={Tag.MakerNote: note}))
    assert record_of(key, path)["eventDate"] == "2022-05-21T06:15:30"


@pytest.mark.parametrize(
    ("options", "other"),
    [
        ({}, "-33.457"),
        ({"sensitive": [LOBED]}, "-33.457"),
        ({"round_place": 0.01}, "-33.46"),
        ({"only": [OVATE, TOOTHED]}, "-33.457"),
        ({"only": [OVATE]}, "-33.5"),
    ],
)
def test_a_class_that_the_key_marks_as_sensitive_is_always_rounded(key, photo, monkeypatch, options, other):
    classes = [replace(info, sensitive=info.label == TOOTHED) for info in key.manifest.classes]
    monkeypatch.setattr(key, "taxonomy", Taxonomy(classes))
    answers = [replace(each, file=str(photo)) for each in (replace(CLEAR, answer=TOOTHED), UNSURE, CLEAR)]
    assert [row["decimalLatitude"] for row in records(key, answers, **options)] == ["-33.5", "-33.5", other]


def test_a_genus_is_recorded_as_a_genus(key):
    [record] = records(key, [replace(CLEAR, status="higher_taxon", answer="Exemplum", rank="genus")])
    terms = ["scientificName", "taxonRank", "genus", "family", "vernacularName"]
    assert [record[term] for term in terms] == ["Exemplum", "genus", "Exemplum", "Exemplaceae", ""]


@pytest.mark.parametrize("kind", ["jpg", "tif", "png", "late.png", "webp", "avif", "heic"])
def test_date_and_place_come_from_the_header_of_any_format(key, tmp_path, monkeypatch, kind):
    image, path = Image.new("RGB", (64, 64), "green"), tmp_path / f"photo.{kind}"
    if kind == "heic":
        pillow_heif.from_pillow(image).save(path, exif=tagged())
    elif kind == "late.png":
        image.save(path)
        body, whole = b"eXIf" + tagged().removeprefix(b"Exif\0\0"), path.read_bytes()
        chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
        path.write_bytes(whole[:-12] + chunk + whole[-12:])
    else:
        image.save(path, exif=tagged())
    monkeypatch.delattr(ImageFile.ImageFile, "load")
    record = record_of(key, path)
    assert (record["eventDate"], *place_of(record)) == ("2024-03-09T07:41:05-03:00", "-33.457", "-70.648")


@pytest.mark.parametrize(
    ("change", "place"),
    [
        ({GPS.GPSLatitudeRef: "N", GPS.GPSLongitudeRef: "e"}, ("33.457", "70.648")),
        ({GPS.GPSLatitude: (33, 27.42, IFDRational(0, 0))}, ("-33.457", "-70.648")),
        ({GPS.GPSLatitude: (0, 0, 0)}, ("0.0", "-70.648")),
        ({GPS.GPSLatitude: (0, 0, 0), GPS.GPSLongitude: (0, 0, 0)}, ("", "")),
        ({GPS.GPSLatitude: (IFDRational(0, 0),) * 3}, ("", "")),
        ({GPS.GPSLatitudeRef: None}, ("", "")),
        ({GPS.GPSLongitudeRef: "S"}, ("", "")),
        ({GPS.GPSLongitude: None}, ("", "")),
        ({GPS.GPSLatitude: (91, 0, 0)}, ("", "")),
        ({GPS.GPSLatitude: (33, 400, 0)}, ("", "")),
        ({GPS.GPSStatus: "V"}, ("", "")),
    ],
)
def test_a_doubtful_place_is_left_empty(key, tmp_path, change, place):
    record = record_of(key, save(Image.new("RGB", (8, 8)), tmp_path / "a.jpg", exif=tagged(SOUTH_WEST | change)))
    assert place_of(record) == place
    assert bool(record["geodeticDatum"]) == any(place)
    assert record["eventDate"]


@pytest.mark.parametrize(
    ("stamp", "offset", "date"),
    [
        ("2024:03:09 07:41:05", "+05:45", "2024-03-09T07:41:05+05:45"),
        ("2024:03:09 07:41:05", "   :  ", "2024-03-09T07:41:05"),
        ("2024:03:09 07:41:05", "+99:00", "2024-03-09T07:41:05"),
        ("0000:00:00 00:00:00", "+01:00", ""),
        ("2024:02:31 07:41:05", "", ""),
        ("2999:01:01 00:00:00", "", ""),
    ],
)
def test_a_doubtful_date_is_left_empty(key, tmp_path, stamp, offset, date):
    tags = tagged(details={Tag.DateTimeOriginal: stamp, Tag.OffsetTimeOriginal: offset})
    assert record_of(key, save(Image.new("RGB", (8, 8)), tmp_path / "a.jpg", exif=tags))["eventDate"] == date


def test_a_rounded_record_gives_nothing_else_away(run, trained, key, photo, tmp_path):
    save(draw_specimen(OVATE, 1), tmp_path / "untagged.jpg")
    rows = [["file", "specimen", "decimalLatitude", "Note"], ["untagged.jpg", "gully 1", "-33.457", "behind the mill"]]
    table = write_table(tmp_path / "finds.csv", [*rows, [photo.name, "gully 1", "", ""]])
    [exact] = records(key, key.identify(table, together=True))
    assert (exact["table_decimalLatitude"], exact["Note"]) == ("-33.457", "behind the mill")
    assert (place_of(exact), exact["associatedMedia"].count(" | ")) == (("-33.457", "-70.648"), 1)

    options = ["--together", "--format", "dwc", "--round-place", "0.1", "-o", tmp_path / "out.xlsx"]
    run("identify", trained.path, table, *options)
    header, cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    rounded = dict(zip(header, cells, strict=True))
    assert (*place_of(rounded), rounded["eventDate"]) == (-33.5, -70.6, "2024-03-09")
    assert math.hypot(0.05, 0.05 * 0.834) * 111_000 < rounded["coordinateUncertaintyInMeters"] < 8000
    assert "0.1 degrees" in rounded["dataGeneralizations"]
    assert rounded["occurrenceID"] == exact["occurrenceID"]
    assert not [secret for secret in ("33.457", "70.648", "gully", "mill", "07:41") if secret in str(cells)]


def test_a_sensitive_label_is_rounded_wherever_it_is_not_ruled_out(key, photo):
    ruled_out = [CLEAR, replace(CLEAR, status="higher_taxon", answer="Fictum", rank="genus")]
    possible = [
        replace(CLEAR, answer=TOOTHED),
        replace(CLEAR, candidates=(*CLEAR.candidates, Candidate(TOOTHED, 0.05))),
        replace(CLEAR, status="higher_taxon", answer="Exemplum", rank="genus"),
        replace(CLEAR, status="higher_taxon", answer="Exemplaceae", rank="family"),
        replace(CLEAR, columns={"det": f"{TOOTHED} L."}),
        UNSURE,
    ]
    rows = records(key, [replace(each, file=str(photo)) for each in ruled_out + possible], sensitive=[TOOTHED.lower()])
    assert [row["decimalLatitude"] for row in rows] == ["-33.457"] * 2 + ["-33.5"] * 6


def test_a_cell_or_a_path_names_a_sensitive_label_by_any_of_its_names(key, photo, monkeypatch):
    names = {"common_name_es": "Hoja dentada, Sierrón", "common_name_zh": "齿叶"}
    classes = [replace(info, translations=names) if info.label == TOOTHED else info for info in key.manifest.classes]
    monkeypatch.setattr(key, "taxonomy", Taxonomy(classes))
    naming = ["Toothed Sampleleaf", "toothed sample-leaf?", "E. serratum", "E.serratum", "Exemplum cf. serratum"]
    naming += ["hoja dentada", "Oak; sierron", "两株齿叶"]
    others = ["Smooth sampleleaf", "E. ovatum", "Fictum serratum", "sierronal", ""]
    answers = [replace(CLEAR, file=str(photo), columns={"det": cell}) for cell in naming + others]
    answers.append(replace(CLEAR, file=str(shutil.copy(photo, photo.with_name("Exemplum_serratum_2.jpg")))))
    latitudes = [row["decimalLatitude"] for row in records(key, answers, sensitive=[TOOTHED])]
    assert latitudes == ["-33.5"] * len(naming) + ["-33.457"] * len(others) + ["-33.5"]


def test_each_half_of_a_label_names_it(key, photo, monkeypatch):
    monkeypatch.setattr(key, "taxonomy", Taxonomy([ClassInfo(OVATE), ClassInfo(yew := "Yew (Taxus baccata)")]))
    answers = [replace(CLEAR, file=str(photo), columns={"det": cell}) for cell in ("two yews", "T. baccata", "Ash")]
    assert [row["decimalLatitude"] for row in records(key, answers, sensitive=[yew])] == ["-33.5", "-33.5", "-33.457"]


def test_a_harmless_label_that_one_photo_of_a_specimen_shows_is_rounded(key, drawn, photo):
    readings = {
        label: [key.read(key.decode(path), surveyed=True) for path in sorted((drawn / "train" / label).iterdir())[:8]]
        for label in (OVATE, LOBED)
    }
    # Too unlike the key's photos to be identified, so that it does not dispute the others' answer.
    odd = readings[LOBED][0]
    odd = replace(odd, evidence=replace(odd.evidence, subject_distance=math.inf))
    without, pooled = (replace(key.conclude(readings[OVATE] + extra), file=str(photo)) for extra in ([], [odd]))
    assert (pooled.answer, LOBED in [each.label for each in pooled.candidates]) == (OVATE, False)
    assert [row["decimalLatitude"] for row in records(key, [without, pooled], sensitive=[LOBED])] == [
        "-33.457",
        "-33.5",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitive": ["Exemplum ovatun"]}, r"which the key plants\.key lacks\. Did you mean"),
        ({"sensitive": [RED], "only": [LOBED]}, "Add it with --only"),
        ({"round_place": 0}, "cannot be rounded"),
        ({"round_place": math.nan}, "cannot be rounded"),
    ],
)
def test_a_rounding_that_would_not_protect_is_refused(key, tmp_path, options, message):
    with pytest.raises(FieldkeyError, match=message):
        write_darwin_core([CLEAR], key, tmp_path / "out.csv", **options)
    assert not any(tmp_path.iterdir())


def test_rounding_is_refused_with_other_formats(run, trained, photo):
    assert "--format dwc" in run("identify", trained.path, photo, "--sensitive", RED, code=2).stderr

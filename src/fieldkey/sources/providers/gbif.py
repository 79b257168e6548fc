"""Read GBIF's Darwin Core Archive."""

import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fieldkey.errors import FieldkeyError
from fieldkey.sources.providers.downloads import Member
from fieldkey.sources.providers.inaturalist import large_size
from fieldkey.sources.remote import NO_PHOTO, NOT_TO_SPECIES, SOUND_OR_VIDEO, PhotoList, RemotePhoto, SpeciesTally
from fieldkey.tables.labels import normalise_label
from fieldkey.tables.reading import Layout, lines_of, normalise_column, trim

GET_AN_ARCHIVE = "On gbif.org, filter by the media type Image, download as 'Darwin Core Archive', and give that zip."
GBIF_SIMPLE = Layout(
    required=("gbifid",),
    optional=(),
    refusal=f"holds GBIF records but no media, as a 'Simple' CSV download does, so it names no photo. {GET_AN_ARCHIVE}",
)
_ENCLOSED = re.compile(r'"([^"]|"")*"')
_AS_DOWNLOADED = "Give the archive as GBIF made it: tab-separated, and not saved again by a spreadsheet."


class _Occurrence(NamedTuple):
    species: str
    date: str
    basis: str


def list_gbif(occurrences: Member, media: Member) -> PhotoList:
    """List the photos of the occurrences, which are joined to their media on `gbifID`."""
    listed = PhotoList()
    # Most records of a large download may have no media, so only those that do are remembered.
    with_media = {cells["gbifID"] for cells in _records(media, ["gbifID", "identifier"])}
    found = _read_occurrences(occurrences, with_media, listed)
    optional = ["type", "format", "license", "creator", "rightsHolder", "references"]
    for cells in _records(media, ["gbifID", "identifier"], optional):
        occurrence = found.get(cells["gbifID"])
        if reason := _why_no_photo(cells):
            listed.left_out[reason] += 1
        elif occurrence is None:
            listed.left_out[f"missing from {occurrences.path.name}"] += 1
        elif not occurrence.species:
            listed.left_out[NOT_TO_SPECIES] += 1
        else:
            kept = {
                "license": sys.intern(cells["license"]),  # never the record's: a photo's may be stricter
                "creator": sys.intern(cells["creator"] or cells["rightsHolder"]),
                "rights_holder": sys.intern(cells["rightsHolder"]),
                "record_url": cells["references"],
                "date": occurrence.date,
                "basis_of_record": occurrence.basis,
            }
            url = cells["identifier"]
            listed.photos.append(RemotePhoto(url, occurrence.species, cells["gbifID"], kept, smaller=large_size(url)))
    return listed


def _read_occurrences(member: Member, wanted: set[str], listed: PhotoList) -> dict[str, _Occurrence]:
    found, tally = {}, SpeciesTally()
    optional = ["genus", "family", "kingdom", "vernacularName", "taxonRank", "eventDate", "basisOfRecord"]
    for cells in _records(member, ["gbifID", "species"], optional):
        if cells["gbifID"] not in wanted:
            listed.left_out[NO_PHOTO] += 1
            continue
        species = sys.intern(normalise_label(cells["species"]))
        date = cells["eventDate"].partition("T")[0]
        found[cells["gbifID"]] = _Occurrence(species, date, sys.intern(cells["basisOfRecord"]))
        if species:
            common_name = cells["vernacularName"] if cells["taxonRank"].upper() in ("SPECIES", "") else ""
            tally.add(
                species, common_name=common_name, genus=cells["genus"], family=cells["family"], kingdom=cells["kingdom"]
            )
    listed.classes.update(tally.classes())
    return found


def _why_no_photo(cells: dict[str, str]) -> str:
    kind = cells["type"].lower()
    if kind in ("sound", "movingimage") or cells["format"].lower().startswith(("audio/", "video/")):
        return SOUND_OR_VIDEO
    return "" if cells["identifier"] and kind != "interactiveresource" else NO_PHOTO


def _records(member: Member, required: Sequence[str], optional: Sequence[str] = ()) -> Iterator[dict[str, str]]:
    """Split on tabs alone: no cell of GBIF's holds one, and a quote may be left open."""
    with member.text() as stream:
        lines = (
            (number, line.split("\t")) for number, line in enumerate(lines_of(member.path, stream), 1) if trim(line)
        )
        _, header = next(lines, (0, []))
        names = [normalise_column(heading) for heading in header]
        places = {name: names.index(name.lower()) for name in (*required, *optional) if name.lower() in names}
        if missing := [name for name in required if name not in places]:
            raise FieldkeyError(f"{member.path} has no {missing[0]!r} column in its first line. {_AS_DOWNLOADED}")
        blank = dict.fromkeys(optional, "")
        for number, cells in lines:
            if len(cells) != len(names):
                raise FieldkeyError(
                    f"{member.path}, line {number} has {len(cells)} cells, and the header has {len(names)}, "
                    f"so the file is cut off or was changed. {_AS_DOWNLOADED}"
                )
            if cells != header:
                yield blank | {name: _unquoted(trim(cells[place])) for name, place in places.items()}


def _unquoted(cell: str) -> str:
    """Undo the doubling of quotes, and drop the pair that may then enclose the cell."""
    if '""' not in cell:
        return cell
    return (cell[1:-1] if _ENCLOSED.fullmatch(cell) else cell).replace('""', '"')

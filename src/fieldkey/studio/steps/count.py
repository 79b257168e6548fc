"""Counting trays of seeds: the overlay's corrections, the scale, and the lot report."""

import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel, Field

from fieldkey.arrays import Floats
from fieldkey.errors import FieldkeyError
from fieldkey.progress import QUIET
from fieldkey.sources.photo_tables import SHORTENED_NUMBER
from fieldkey.sources.tray_tables import Correction, is_box, lies_in, read_number
from fieldkey.studio.library import COUNT, photo_id
from fieldkey.studio.project import Edits
from fieldkey.studio.workspace import Opened, Workspace

if TYPE_CHECKING:
    from fieldkey.studio.counter import Counter

_TOOLS = {
    r"give --scale (\d+\.\d+)": r"use the Scale tool, which should give about \1 pixels to a millimetre",
    r"[Gg]ive --scale( or --disc)?": "use the Scale tool",
    r"--example": "the Example tool",
    r"--region": "the Region tool",
    r"--disc": "the Coin tool",
    r"Give the x and y of": "Click",
    r"[Tt]he overlay": "the outlines",
}
_AMOUNTS = {"weight_g": "weight", "area": "area"}
_IDLE = {
    "add": "A seed is counted there already. If it is two seeds, use Split.",
    "remove": "No seed is counted there. Click inside an outline.",
    "split": "Nothing was split. Click inside an outline, at a place where you have not just split it.",
}
Pixel = Annotated[int, Field(ge=0, lt=10**6)]

router = APIRouter()


def _make(workspace: Workspace) -> "Counter":
    from fieldkey.studio.counter import Counter

    return Counter(workspace)


def _counter(workspace: Opened) -> "Counter":
    return workspace.part(_make)


class Run(BaseModel):
    """Whether the seeds are to be named too, as the report needs."""

    with_key: bool = False


class Click(BaseModel):
    """One correction, in pixels of the full, upright photo."""

    action: Literal["add", "remove", "split"]
    x: Pixel
    y: Pixel
    parts: Annotated[int, Field(ge=2, le=1000)] = 2


class Aim(BaseModel):
    """A photo's example or region. One that is null is cleared, and one that is left out stays."""

    example: tuple[Pixel, Pixel] | None = None
    region: tuple[Pixel, Pixel, Pixel, Pixel] | None = None


class Typed(BaseModel):
    """Holds numbers as a person typed them, and whether that person's language has a decimal comma."""

    decimal_commas: bool = False

    def amount(self, typed: str, name: str, per: float | None = None) -> str:
        """Return a typed number above 0, or `per` over it, as the tables hold it. An empty one stays empty."""
        if not (typed := typed.strip()):
            return ""
        try:
            if not 1e-6 <= (number := read_number(typed, self.decimal_commas)) <= 1e9:
                raise ValueError("must be above 0, and of a likely size. Leave it empty if it is not known")
        except ValueError as fault:
            raise FieldkeyError(f"The {name} {typed[:80]!r} {fault}.") from None
        return f"{per / number:.6g}" if per else f"{number:.12g}"


class Length(Typed):
    """The length of a coin, or of a line of so many `pixels`. Without one, the scale is cleared."""

    millimetres: str = ""
    pixels: Annotated[float, Field(ge=1, le=10**7)] = 1
    for_all: bool = False


class Details(Typed):
    """What the report needs to know of a photo. What is left out stays."""

    lot: Annotated[str, Field(max_length=200)] = ""
    weight_g: str = ""
    area: str = ""


@router.get("")
def trays(workspace: Opened) -> dict[str, Any]:
    """List the photos with their counts so far."""
    counter, listed = _counter(workspace), []
    photos = counter.photos()
    for name, order in counter.orders().items():
        result = (counted := counter.ready(name, order)) and counted.result
        shown = {"count": result.count, "needs_look": bool(result.doubt or result.problem)} if result else {}
        listed.append({"id": name, "name": photos[name].name, "is_waiting": not result} | shown)
    return {"photos": listed, "waiting": sum(each["is_waiting"] for each in listed)}


@router.post("/run")
def run(workspace: Opened, asked: Run) -> None:
    """Count the photos that wait for it, in the background."""
    with workspace.project.lock:
        if not workspace.jobs.is_running("count"):
            workspace.jobs.start("count", lambda job: _counter(workspace).count_all(job, with_key=asked.with_key))


@router.get("/photos/{name}")
def overlay(workspace: Opened, name: str) -> Response:
    """Give a photo's count with all that the page draws. Outlines are flat lists of x and y in half pixels."""
    order = _counter(workspace).order(name)
    counted = _counter(workspace).count(name, order, is_on_screen=True)
    result = counted.result

    def flat(outline: Floats) -> list[int]:
        return (2 * outline).round().astype(int).ravel().tolist()

    shown = {
        **{each: getattr(result, each) for each in ("count", "pixels_per_mm", "scale_from")},
        "size": counted.size,
        "doubts": [_in_studio_words(text) for text in (result.problem, result.doubt) if text],
        "notes": [_in_studio_words(text) for text in counted.warnings],
        "seeds": [flat(each.outline) for each in result.objects if each.length_px],
        "added": [flat(each.outline) for each in result.objects if not each.length_px],
        "doubtful": [flat(place) for place in result.doubtful_places],
        "coin": [] if result.disc_outline is None else [flat(result.disc_outline)],
        "coin_mm": order.disc,
        "example": order.tray.example,
        "region": order.tray.region,
        "corrections": [asdict(each) for each in order.corrections],
    }
    return JSONResponse(shown)  # FastAPI's own encoder would visit each corner


@router.post("/photos/{name}/correct")
def correct(workspace: Opened, name: str, click: Click) -> None:
    """Add, remove or split a seed. A click that would change nothing is refused, so the table holds none."""
    counter, order = _counter(workspace), _counter(workspace).order(name)
    before = counter.count(name, order, is_on_screen=True).result.count
    asked = Correction(click.action, click.x, click.y, click.parts if click.action == "split" else 2)
    after = replace(order, corrections=(*order.corrections, asked))
    if asked in order.corrections[-1:] or counter.count(name, after, is_on_screen=True).result.count == before:
        counter.count(name, order, is_on_screen=True)
        raise FieldkeyError(_IDLE[click.action])
    row = {"file": order.tray.name, "action": click.action, "x_px": f"{click.x}", "y_px": f"{click.y}"}
    row["parts"] = f"{click.parts}" if click.action == "split" else ""
    with workspace.project.lock:
        number = 1 + max((int(each) for each in workspace.project.rows("corrections") if each.isdecimal()), default=0)
        _change(workspace, f"did.seed_{click.action}", {}, {"corrections": {f"{number}": row}})


@router.post("/photos/{name}/clear")
def clear(workspace: Opened, name: str) -> None:
    """Take back all of a photo's corrections."""
    with workspace.project.lock:
        own = [number for number, row in workspace.project.rows("corrections").items() if photo_id(row["file"]) == name]
        workspace.project.change("did.seeds_cleared", {"corrections": dict.fromkeys(own)})


@router.post("/photos/{name}/aim")
def aim(workspace: Opened, name: str, asked: Aim) -> None:
    """Set a photo's example or its region. A region that leaves the example out clears it."""
    with workspace.project.lock:
        tray = _counter(workspace).order(name).tray
        places = {"example": tray.example, "region": tray.region} | asked.model_dump(exclude_unset=True)
        if places["region"] and not is_box(places["region"]):
            raise FieldkeyError("That region is empty. Drag from one corner of it to the opposite one.")
        if places["example"] and places["region"] and not lies_in(places["example"], places["region"]):
            if asked.example:
                raise FieldkeyError("That seed lies outside the region. Choose one that is to be counted.")
            places["example"] = None
        cells = {column: " ".join(f"{value:g}" for value in place or ()) for column, place in places.items()}
        _change(workspace, "did.region" if "region" in asked.model_fields_set else "did.example", {name: cells})


@router.post("/photos/{name}/scale")
def scale(workspace: Opened, name: str, asked: Length) -> None:
    """Set the scale of one photo, or of all, from a line of known length."""
    cells = {"scale": asked.amount(asked.millimetres, "length", per=asked.pixels)}
    _change(workspace, "did.scale", dict.fromkeys(_counter(workspace).photos() if asked.for_all else [name], cells))


@router.post("/coin")
def coin(workspace: Opened, asked: Length) -> None:
    """Say how wide the coin in each photo is."""
    from fieldkey.studio.counter import DISC

    diameter = asked.amount(asked.millimetres, "diameter")
    _change(workspace, "did.coin", {}, {"settings": {DISC: {"value": diameter} if diameter else None}})


@router.post("/photos/{name}/details")
def details(workspace: Opened, name: str, asked: Details) -> None:
    """Set a photo's lot, weight or area."""
    cells = {column: asked.amount(getattr(asked, column), word) for column, word in _AMOUNTS.items()}
    cells["lot"] = " ".join(asked.lot.split())
    if SHORTENED_NUMBER.fullmatch(cells["lot"]) or not cells["lot"].isprintable():
        raise FieldkeyError(
            "That lot looks like a shortened number, or has signs that cannot be printed. Type it anew."
        )
    _change(workspace, "did.lot", {name: {each: cells[each] for each in cells if each in asked.model_fields_set}})


@router.post("/naming")
def naming(workspace: Opened, asked: Run) -> None:
    """Say whether the project's key names the seeds."""
    from fieldkey.studio.counter import NAMING

    _change(workspace, "did.naming", {}, {"settings": {NAMING: {"value": "yes"} if asked.with_key else None}})


@router.get("/report")
def report(workspace: Opened) -> dict[str, Any]:
    """Give each photo's details, and once all are counted, the lots."""
    from fieldkey.records.lots import summarise_lots

    counter, listed = _counter(workspace), []
    photos, orders, results = counter.photos(), counter.orders(with_key=True), counter.results()
    for name, result in results.items():
        doubt = _in_studio_words(f"{result.problem} {result.doubt}".strip()) if result else ""
        typed = {each: getattr(orders[name].tray, each) for each in ("lot", *_AMOUNTS)}
        listed.append({"id": name, "name": photos[name].name, "count": result and result.count, "doubt": doubt} | typed)
    done = [result for result in results.values() if result]
    notes = {note for name in orders if (counted := counter.ready(name, orders[name])) for note in counted.warnings}
    lots, names = summarise_lots(done) if len(done) == len(results) else [], {p.file: p.name for p in photos.values()}
    return {
        "photos": listed,
        "waiting": len(results) - len(done),
        "lots": [lot | {"lot": names.get(lot["lot"], lot["lot"])} for lot in lots],
        "hazards": sorted({seed.answer.hazard for result in done for seed in result.objects if seed.answer} - {""}),
        "notes": sorted(map(_in_studio_words, notes)),
        "with_key": bool(counter.key()),
        "command": _command(workspace),
    }


@router.post("/workbook")
def write_workbook(workspace: Opened) -> dict[str, Any]:
    """Write the sheets of seeds, photos and lots as a new file among the exports."""
    from fieldkey.records.lots import write_counts_rows

    results = _counter(workspace).results().values()
    done = [replace(r, objects=tuple(replace(seed, lot=r.lot) for seed in r.objects)) for r in results if r]
    if not done or len(done) < len(results):
        raise FieldkeyError("Some photos are not counted yet, so the workbook would be incomplete.")
    with workspace.project.lock:
        number = next(each for each in count(1) if not _workbook(workspace, each).exists())
        write_counts_rows(done, _workbook(workspace, number), "object", bool(_counter(workspace).key()), False, QUIET)
    return {"number": number, "path": str(_workbook(workspace, number))}


@router.get("/workbook/{number}")
def download(workspace: Opened, number: int) -> FileResponse:
    """Send a workbook that was written."""
    if not (path := _workbook(workspace, number)).is_file():
        raise FieldkeyError("That workbook is no longer among the exports.")
    return FileResponse(path, filename=path.name)


def _workbook(workspace: Workspace, number: int) -> Path:
    return workspace.exports_folder / f"seed-counts-{number}.xlsx"


def _change(
    workspace: Workspace, title: str, cells: Mapping[str, Mapping[str, str]], more: Edits | None = None
) -> None:
    """Set cells of the trays table by ID. Every photo gets a row, so that the table alone repeats the count."""
    with workspace.project.lock:
        photos = _counter(workspace).photos()
        for name in cells.keys() - photos.keys():
            _counter(workspace).order(name)  # refuses it
        listed = {photo_id(file): file for file in workspace.project.rows("trays")}
        rows = {listed.get(name, photo.file): cells.get(name, {}) for name, photo in photos.items()}
        workspace.project.change(title, {"trays": rows, **(more or {})})


def _command(workspace: Workspace) -> str:
    project, counter = workspace.project, _counter(workspace)
    is_whole = counter.photos().keys() <= set(map(photo_id, project.rows("trays")))
    words: list[str | Path] = [] if is_whole else [Path(folder.path) for folder in workspace.library.folders(COUNT)]
    words += [project.path("trays")] * bool(project.rows("trays"))
    options = {
        "--corrections": project.rows("corrections") and project.path("corrections"),
        "--disc": (disc := counter.disc()) and f"{disc:.12g}",
        "--key": counter.key(),
    }
    words += [word for option, value in options.items() if isinstance(value, str | Path) for word in (option, value)]
    return workspace.command("count", *words, "-o", "seed-counts.xlsx")


def _in_studio_words(message: str) -> str:
    """Name the studio's tools where a message names the command's options."""
    for option, tool in _TOOLS.items():
        message = re.sub(option, tool, message)
    return re.sub(r"(?<=\. )(use the)", "Use the", message)

"""Read labels from an annotation tool's export: YOLO, COCO, or Roboflow's table of classes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from fieldkey.errors import FieldkeyError
from fieldkey.listing import list_some
from fieldkey.sources.find import Found
from fieldkey.sources.label_folders import photo_in_folder
from fieldkey.sources.labelled import Collection, LabelledPhoto, settle_split, split_in_name
from fieldkey.tables.labels import normalise_label
from fieldkey.tables.reading import read_table

_YOLO_NAMES = ("data.yaml", "dataset.yaml", "classes.txt", "obj.names", "_darknet.labels", "*.yaml")
_ONE_LABEL_A_PHOTO = (
    "fieldkey learns one label for each whole photo. Put the photos in one folder a class, or give a CSV table "
    "with the columns 'file' and 'label'."
)

_Marks = Iterator[tuple[Path, str]]  # a photo, and a class that is marked in it


def read_export(root: Path, found: Found) -> Collection | None:
    """Label each photo in which one class is marked. Return None for a folder without annotations."""
    stems = {photo.stem for photo in found.photos}
    by_tool = defaultdict(list)
    for file in found.others:
        by_tool[_format_of(file, stems)].append(file)
    readers = {"COCO": _coco_marks, "Roboflow": _roboflow_marks, "YOLO": _yolo_marks}
    if not (tool := next((tool for tool in (*readers, "Label Studio", "Pascal VOC") if tool in by_tool), "")):
        return None
    export = f"{root} is a {tool} export"
    if not found.photos:
        raise FieldkeyError(
            f"{export} that lacks its photos. Export it with them, or copy them into {root / 'images'}."
        )
    if tool not in readers:
        raise FieldkeyError(f"{export}, which is not read. Export it as COCO or YOLO. {_ONE_LABEL_A_PHOTO}")
    classes = defaultdict(set)
    try:
        for photo, name in readers[tool](root, by_tool[tool], found):
            classes[photo].add(normalise_label(name))
    except (ValueError, LookupError, TypeError) as error:
        raise FieldkeyError(f"{export}, whose annotations cannot be read ({error!r}). Export it again.") from error

    parts: dict[str, list[LabelledPhoto]] = defaultdict(list)
    left_out = []
    for photo in found.photos:
        inside = photo.relative_to(root).parts
        if len(classes[photo]) == 1:
            labelled = photo_in_folder(root, inside, min(classes[photo]), depth=len(inside))
            parts[_split_of(inside[:-1])].append(labelled)
        else:
            left_out.append("/".join(inside))
    if not parts["train"]:
        raise FieldkeyError(f"{export} in which no training photo has exactly one class. {_ONE_LABEL_A_PHOTO}")
    warnings = [*found.warnings, f"{export}. Each whole photo is labelled with the class marked in it."]
    if left_out:
        warnings.append(f"{root}: left out, since no class or several are marked in them: {list_some(left_out)}.")
    return settle_split(root, parts, warnings)


def _format_of(file: Path, photo_stems: set[str]) -> str:
    if file.name == "_classes.csv":
        return "Roboflow"
    if file.suffix == ".txt" and (file.stem in photo_stems or "labels" in file.parts[-3:-1]):
        return "YOLO"
    if file.suffix == ".xml" and file.stem in photo_stems:
        return "Pascal VOC"
    if file.suffix == ".json" and file.stem not in photo_stems and file.is_file():
        with file.open("rb") as stream:
            start = stream.read(2**16)
        if re.search(rb'"(file_name|category_id)"', start):
            return "COCO"
        if re.search(rb'"(annotations|annotation_id)"', start):
            return "Label Studio"
    return ""


def _split_of(names: tuple[str, ...]) -> str:
    return next(filter(None, map(split_in_name, reversed(names))), "train")


def _coco_marks(root: Path, files: list[Path], found: Found) -> _Marks:
    namesakes = defaultdict(list)
    for photo in found.photos:
        namesakes[photo.name].append(photo)
    for file in files:
        coco, split = json.loads(file.read_bytes()), _split_of(file.relative_to(root).parts)
        images = {image["id"]: PureWindowsPath(image["file_name"]).name for image in coco["images"]}
        names = {category["id"]: str(category["name"]) for category in coco.get("categories", [])}
        for mark in coco.get("annotations", []) if names else []:
            photos = namesakes[images[mark["image_id"]]]
            if len(photos) > 1:
                photos = [photo for photo in photos if _split_of(photo.parent.relative_to(root).parts) == split]
            if len(photos) == 1:
                yield photos[0], names[mark["category_id"]]


def _roboflow_marks(root: Path, files: list[Path], found: Found) -> _Marks:
    for file in files:
        table = read_table(file, ["filename"])
        for row in table.rows:
            photo = file.parent / row.cells["filename"]
            yield from ((photo, table.headings[column]) for column, cell in row.cells.items() if cell == "1")


def _yolo_marks(root: Path, files: list[Path], found: Found) -> _Marks:
    def place(path: Path) -> tuple[str, ...]:
        return (*(name for name in path.parent.relative_to(root).parts if name not in ("images", "labels")), path.stem)

    names, marks = _yolo_names(root, found.others), {place(file): file for file in files}
    for photo in found.photos:
        if file := marks.get(place(photo)):
            lines = file.read_text(encoding="utf-8-sig").splitlines()
            yield from ((photo, str(names[int(line.split()[0])])) for line in lines if line.strip())


def _yolo_names(root: Path, files: list[Path]) -> dict[int, object]:
    import yaml

    if not (file := next((file for name in _YOLO_NAMES for file in files if file.match(name)), None)):
        raise FieldkeyError(f"{root} is a YOLO export that lacks data.yaml or classes.txt, which names the classes.")
    text = file.read_text(encoding="utf-8-sig")
    try:  # BaseLoader keeps a class that is called `no` or `010` as it is written
        names = yaml.load(text, yaml.BaseLoader)["names"] if file.suffix == ".yaml" else text.splitlines()
    except yaml.YAMLError as error:
        raise FieldkeyError(f"{file} cannot be read: {error}") from error
    return {int(number): name for number, name in (names.items() if isinstance(names, dict) else enumerate(names))}

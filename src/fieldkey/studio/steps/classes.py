"""The classes form. Each action is one change to the labels and the classes together."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from fieldkey.studio import classes
from fieldkey.studio.workspace import Opened
from fieldkey.tables.hazard_words import read_grade, read_sensitive

_MOST_SHOWN = 6

router = APIRouter()


class Named(BaseModel):
    """A class of the project."""

    label: str


class Saved(Named):
    """What the form says of a class. `label` is empty for a new one, and `cells` has any columns of its row."""

    name: str
    stance: Literal["hazardous", "harmless", "unstated"]
    cells: dict[Annotated[str, Field(pattern=r"^[a-z]+(_[a-z0-9]+)*$")], Annotated[str, Field(max_length=5000)]] = {}


class Merged(Named):
    """A class, and the one that takes its photos."""

    into: str


class Harmless(BaseModel):
    """Classes that a person has called harmless."""

    labels: list[str]


class Imported(BaseModel):
    """Where a classes table lies."""

    path: str


@router.get("")
def listed(workspace: Opened) -> dict[str, Any]:
    """Describe every class, and say what stands in the way of training."""
    with workspace.project.lock:
        photos, base, unstated = defaultdict(list), classes.inherited(workspace), classes.unstated_hazards(workspace)
        for name, row in workspace.labels().items():
            photos[row["label"]].append(name)
        return {
            "classes": [
                {
                    "label": label,
                    "photos": len(photos[label]),
                    "first": photos[label][:_MOST_SHOWN],
                    "stance": classes.stance(row),
                    "grade": read_grade(row.get("hazard_grade", "")) or 0,
                    "is_sensitive": read_sensitive(row.get("sensitive", "")),
                    "is_inherited": label in base,
                    "cells": row,
                }
                for label, row in classes.described(workspace).items()
            ],
            "unstated": unstated,
            "objection": "" if unstated else classes.objection(workspace),
        }


@router.post("/save")
def save(workspace: Opened, saved: Saved) -> dict[str, str]:
    """Add a class, or describe and perhaps rename one. Give its name."""
    with workspace.project.lock:
        edits = classes.saving(workspace, saved.label, saved.name, saved.stance, saved.cells)
        workspace.project.change("did.edit_class" if saved.label else "did.add_class", edits)
    return {"label": next(label for label, cells in edits["classes"].items() if cells is not None)}


@router.post("/harmless")
def call_harmless(workspace: Opened, harmless: Harmless) -> None:
    """Call those of these classes harmless whose hazard is still not stated."""
    with workspace.project.lock:
        labels = [label for label in classes.unstated_hazards(workspace) if label in harmless.labels]
        workspace.project.change("did.edit_class", {"classes": {label: {"hazard": "no"} for label in labels}})


@router.post("/merge")
def merge(workspace: Opened, merged: Merged) -> None:
    """Merge a class into another."""
    with workspace.project.lock:
        workspace.project.change("did.merge_class", classes.merging(workspace, merged.label, merged.into))


@router.post("/delete")
def delete(workspace: Opened, named: Named) -> None:
    """Delete a class. Its photos lose their label."""
    with workspace.project.lock:
        workspace.project.change("did.delete_class", classes.deleting(workspace, named.label))


@router.post("/import")
def import_table(workspace: Opened, imported: Imported) -> dict[str, int]:
    """Take in a classes table, and count the classes that it described and those that it added."""
    with workspace.project.lock:
        rows = classes.importing(workspace, Path(imported.path).expanduser())
        added = len(rows.keys() - workspace.classes().keys())
        workspace.project.change("did.import_classes", {"classes": rows})
    return {"count": len(rows), "added": added}

"""The `compare` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fieldkey
from fieldkey.cli import options
from fieldkey.cli.terminal import Terminal, show_outcome


def compare(
    photos: options.LabelledPhotos,
    output: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Where the page and its tables go.")],
    study: Annotated[
        str | None, Option(metavar="NAME", help="Run a study's experiment: bark, snakes, palms, seeds or leaves.")
    ] = None,
    method: Annotated[list[str] | None, Option(metavar="NAME", help="A method to compare; repeat it for each.")] = None,
    test: options.TestPhotos = None,
    classes: options.Classes = None,
    predictions: Annotated[
        list[Path] | None, Option(metavar="TABLE", help="Another tool's answers: `file`, and `prediction`.")
    ] = None,
    specimen_pattern: options.SpecimenPattern = None,
    minutes: Annotated[
        float | None, Option(metavar="N", help="The whole run's time, shared among the methods.")
    ] = None,
    paper_recipes: Annotated[
        bool, Option("--paper-recipes", help="Use the paper's own settings. Its networks then want a GPU.")
    ] = False,
    weights: Annotated[
        Path | None, Option(metavar="DIR", help="A folder of pretrained weights, named METHOD.safetensors.")
    ] = None,
    seed: options.Seed = 0,
    force: options.Force = False,
) -> None:
    """Compare methods on the same splits, or run a published study on your photos.

    Run it again after an interruption, and it resumes.
    """
    outcome = fieldkey.compare(
        photos,
        output,
        study=study,
        methods=method or (),
        test=test or (),
        classes=classes,
        predictions=predictions or (),
        specimen_pattern=specimen_pattern,
        minutes=minutes,
        paper_recipes=paper_recipes,
        weights=weights,
        seed=seed,
        force=force,
        progress=Terminal(),
    )
    show_outcome(outcome, "Comparison")

"""The commands that make keys, and examine keys and photos."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fieldkey
from fieldkey.cli import settings
from fieldkey.cli.options import (
    Backbone,
    Classes,
    Force,
    HoldOut,
    KeyFolder,
    LabelledPhotos,
    NewKey,
    Scheduler,
    Seed,
    SpecimenPattern,
    TestPhotos,
    Weights,
)
from fieldkey.cli.terminal import Terminal, say, show_outcome


def demo(
    output: Annotated[Path, Option("-o", "--output", metavar="KEY", help="Where the key goes.")] = Path("demo.key"),
    weights: Weights = None,
    force: Force = False,
) -> None:
    """See the whole job on drawn leaves: train, identify, and get a report."""
    from fieldkey.cli.answers import write_answers_table

    outcome, answers = fieldkey.demo(output, weights=weights, force=force, progress=Terminal())
    say("The new key, on drawings that it has not seen:", "bold")
    write_answers_table(answers, sys.stdout)
    say("")
    show_outcome(outcome, "Key")
    say("Next, with one subfolder of photos for each label: fieldkey train PHOTOS -o my.key")


def train(
    photos: Annotated[
        list[Path],
        Argument(
            metavar="PHOTOS...",
            help="Folders with one subfolder a label, tables with `file` and `label`, or keys to grow.",
        ),
    ],
    output: NewKey,
    test: TestPhotos = None,
    classes: Classes = None,
    hold_out: HoldOut = None,
    specimen_pattern: SpecimenPattern = None,
    method: Annotated[
        str, Option(metavar="NAME", help="How to learn: the default, or a study's method such as mobilenetv2.")
    ] = "probe",
    effort: Annotated[str, Option(metavar="fast|standard|thorough", help="Speed against accuracy.")] = "standard",
    backbone: Backbone = None,
    minutes: settings.Minutes = None,
    weights: Weights = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    recipe: settings.Recipe = None,
    epochs: settings.Epochs = None,
    size: settings.Size = None,
    cut: settings.Cut = None,
    head: settings.Head = None,
    learning_rate: settings.LearningRate = None,
    hidden: settings.Hidden = None,
    crops: settings.Crops = None,
    augment: settings.Augment = None,
    augment_to: settings.AugmentTo = None,
    pretrained: settings.Pretrained = None,
    validation: settings.Validation = None,
    components: settings.Components = None,
    neighbours: settings.Neighbours = None,
    descriptor: settings.Descriptor = None,
    force: Force = False,
) -> None:
    """Make a key from labelled photos, with a report of how good it is."""
    outcome = fieldkey.train(
        photos,
        output,
        test=test or (),
        classes=classes,
        hold_out=hold_out,
        specimen_pattern=specimen_pattern,
        method=method,
        effort=effort,
        backbone=backbone,
        minutes=minutes,
        weights=weights,
        seed=seed,
        scheduler=scheduler,
        settings=fieldkey.Settings(
            recipe=recipe,
            epochs=epochs,
            size=size,
            cut=cut,
            head=head,
            learning_rate=learning_rate,
            hidden=hidden,
            crops=crops,
            augment=augment,
            augment_to=augment_to,
            pretrained=pretrained,
            validation=validation,
            components=components,
            neighbours=neighbours,
            descriptor=descriptor,
        ),
        force=force,
        progress=Terminal(),
    )
    show_outcome(outcome, "Key")


def evaluate(
    key: KeyFolder,
    photos: LabelledPhotos,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="By default NAME-evaluation, in this folder."),
    ] = None,
    classes: Annotated[
        Path | None, Option(metavar="TABLE", help="Genus and family of the labels that the key lacks.")
    ] = None,
    trained_on: Annotated[
        list[Path] | None,
        Option(metavar="PHOTOS", help="The key's training photos, to find resized or cropped copies of them."),
    ] = None,
    specimen_pattern: SpecimenPattern = None,
    robustness: Annotated[bool, Option(help="Also score a sample shifted, flipped, zoomed, blurred, relit.")] = True,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Score a key on labelled photos, and write a report."""
    outcome = fieldkey.evaluate(
        key,
        photos,
        output,
        classes=classes,
        trained_on=trained_on or (),
        specimen_pattern=specimen_pattern,
        robustness=robustness,
        scheduler=scheduler,
        force=force,
        progress=Terminal(),
    )
    show_outcome(outcome, "Evaluation")


def audit(
    photos: LabelledPhotos,
    output: Annotated[
        Path | None, Option("-o", "--output", metavar="DIR", help="By default NAME-audit, in this folder.")
    ] = None,
    test: TestPhotos = None,
    specimen_pattern: SpecimenPattern = None,
    weights: Weights = None,
    seed: Seed = 0,
    scheduler: Scheduler = None,
    force: Force = False,
) -> None:
    """Find copies, leaks, likely wrong labels and shortcuts among labelled photos."""
    outcome = fieldkey.audit(
        photos,
        output,
        test=test or (),
        specimen_pattern=specimen_pattern,
        weights=weights,
        seed=seed,
        scheduler=scheduler,
        force=force,
        progress=Terminal(),
    )
    show_outcome(outcome, "Audit")

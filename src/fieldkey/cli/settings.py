"""The options that tune a method."""

from typing import Annotated, Any

from typer import Option


def _network(*names: str, **options: Any) -> Any:
    return Option(*names, rich_help_panel="Networks", show_default=False, **options)


Minutes = Annotated[
    float | None, Option(metavar="N", help="The time that the whole run may take. Networks fit their schedule to it.")
]
Recipe = Annotated[
    str | None, _network(metavar="STUDY", help="A paper's own settings: bark, snakes, palms, seeds or leaves.")
]
Epochs = Annotated[int | None, _network(metavar="N", help="The most passes. Without --minutes, a run then repeats.")]
Size = Annotated[int | None, _network(metavar="PX", help="The side of the input.")]
Cut = Annotated[int | None, _network(metavar="N", help="Keep only the backbone's first N stages.")]
Head = Annotated[str | None, _network(metavar="linear|mlp|flatten|own", help="What follows the backbone.")]
LearningRate = Annotated[float | None, _network(metavar="X", help="Its highest value.")]
Hidden = Annotated[int | None, _network(metavar="N", help="The hidden units of shallow-net.")]
Crops = Annotated[bool | None, _network("--crops/--no-crops", help="Learn from square crops, and vote over them.")]
Augment = Annotated[bool | None, _network("--augment/--no-augment", help="Change the training photos at random.")]
AugmentTo = Annotated[int | None, _network(metavar="N", help="Fill each class up to N photos with changed copies.")]
Pretrained = Annotated[bool | None, _network("--pretrained/--no-pretrained", help="Start from ImageNet weights.")]


def _classical(**options: Any) -> Any:
    return Option(rich_help_panel="Classical methods", show_default=False, **options)


Validation = Annotated[float | None, _network(metavar="SHARE", help="The share of specimens to stop on.")]
Components = Annotated[int | None, _classical(metavar="N", help="How many axes PCA or LDA keeps.")]
Neighbours = Annotated[int | None, _classical(metavar="K", help="How many neighbours vote in kNN.")]
Descriptor = Annotated[str | None, _classical(metavar="sift|surf", help="For the leaf study's methods.")]

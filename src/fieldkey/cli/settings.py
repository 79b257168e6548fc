"""The options that tune a method, which a command receives as one `Settings`."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import Parameter, signature
from typing import Annotated, Any

from typer import Option

import fieldkey

Command = Callable[..., None]

_general = partial(Option, show_default=False)
_network = partial(_general, rich_help_panel="Networks")
_classical = partial(_general, rich_help_panel="Classical methods")
_OPTIONS = {
    "recipe": (str, _network(metavar="STUDY", help="A paper's own settings: bark, snakes, palms, seeds or leaves.")),
    "epochs": (int, _network(metavar="N", help="The most passes. Without --minutes, a run then repeats.")),
    "size": (int, _general(metavar="PX", help="The side of the input, in place of the method's own choice.")),
    "cut": (int, _network(metavar="N", help="Keep only the backbone's first N stages.")),
    "head": (str, _network(metavar="linear|mlp|flatten|own", help="What follows the backbone.")),
    "learning_rate": (float, _network(metavar="X", help="Its highest value.")),
    "hidden": (int, _network(metavar="N", help="The hidden units of shallow-net.")),
    "crops": (bool, _network("--crops/--no-crops", help="Learn from square crops, and vote over them.")),
    "mask": (bool, _network("--mask/--no-mask", help="With --crops: find the trunk, and black out the rest.")),
    "augment": (bool, _network("--augment/--no-augment", help="Change the training photos at random.")),
    "augment_to": (int, _network(metavar="N", help="Fill each class up to N photos with changed copies.")),
    "pretrained": (bool, _network("--pretrained/--no-pretrained", help="Start from ImageNet weights.")),
    "validation": (float, _network(metavar="SHARE", help="The share of specimens to stop on.")),
    "components": (int, _classical(metavar="N", help="How many axes PCA or LDA keeps.")),
    "neighbours": (int, _classical(metavar="K", help="How many neighbours vote in kNN.")),
    "descriptor": (str, _classical(metavar="sift|surf", help="For the leaf study's methods.")),
}


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command these options, or else all of them, in place of its parameter `settings`."""
    added = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])
        for name, (kind, option) in _OPTIONS.items()
        if name in names or not names
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**given: Any) -> None:
            settings = fieldkey.Settings(**{each.name: given.pop(each.name) for each in added})
            command(**given, settings=settings)

        own = [each for each in signature(command).parameters.values() if each.name != "settings"]
        run.__signature__ = signature(command).replace(parameters=[*own, *added])  # type: ignore[attr-defined]
        return run

    return decorate

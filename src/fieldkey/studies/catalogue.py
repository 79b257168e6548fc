"""The methods by name."""

from fieldkey.backbones.efforts import EFFORTS
from fieldkey.errors import FieldkeyError
from fieldkey.extras import require_extra
from fieldkey.progress import Progress
from fieldkey.studies.classical.names import LEAF_METHODS, PIXEL_METHODS
from fieldkey.studies.networks.recipes import NETWORKS, TIMM_PREFIX, recipe_for
from fieldkey.studies.settings import MethodOptions
from fieldkey.tables.labels import nearest_spelling
from fieldkey.training.interface import Method
from fieldkey.training.probe import Probe

NAMES = ("probe", *NETWORKS, *PIXEL_METHODS, *LEAF_METHODS)


def method_name(typed: str) -> str:
    if typed.lower().startswith(TIMM_PREFIX):
        return TIMM_PREFIX + typed[len(TIMM_PREFIX) :]
    name = typed.strip().lower().replace("_", "-")
    if name not in NAMES:
        near = nearest_spelling(name, NAMES)
        hint = f" Did you mean {near}?" if near else ""
        raise FieldkeyError(f"There is no method {typed!r}.{hint} The methods are: {', '.join(NAMES)}, timm:NAME.")
    return name


def is_network(name: str) -> bool:
    return name in NETWORKS or name.startswith(TIMM_PREFIX)


def create_method(options: MethodOptions, progress: Progress) -> Method:
    """Refuses a bad choice, a missing extra or missing weights, before any photo is read."""
    name = method_name(options.method)
    if options.effort not in EFFORTS:
        raise FieldkeyError(f"There is no effort {options.effort!r}. The efforts are: {', '.join(EFFORTS)}.")
    if name == "probe":
        options.settings.check(name, ())
        return Probe(EFFORTS[options.effort], options.weights, options.seed, progress)
    if options.effort != "standard":
        raise FieldkeyError(f"--effort applies to the default method only. Leave it out for {name}.")
    if options.weights and name in (*PIXEL_METHODS, *LEAF_METHODS):
        raise FieldkeyError(f"{name} has no pretrained weights. Leave out --weights.")
    if name in PIXEL_METHODS:
        from fieldkey.studies.classical.pixels import PixelMethod

        return PixelMethod(name, options)
    if name in LEAF_METHODS:
        from fieldkey.studies.classical.leaves import LeafMethod

        return LeafMethod(name, options)

    recipe = recipe_for(name, options.settings)
    require_extra("networks", f"The method {name}")
    from fieldkey.studies.networks.method import NetworkMethod

    return NetworkMethod(name, recipe, options, progress)

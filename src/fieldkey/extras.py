"""Refuse work that needs an extra which is not installed."""

from importlib.util import find_spec

from fieldkey.errors import FieldkeyError

_MODULES = {
    "networks": ("torch", "torchvision", "timm", "optuna"),
    "cluster": ("distributed",),
    "surf": ("mahotas",),
    "aws": ("mangum", "boto3"),
}


def has_extra(extra: str) -> bool:
    """Say whether all of an extra's libraries are installed."""
    return all(find_spec(module) for module in _MODULES[extra])


def require_extra(extra: str, purpose: str) -> None:
    """Refuse `purpose` unless the extra is installed, and say how to install it."""
    if not has_extra(extra):
        raise FieldkeyError(
            f"{purpose} needs fieldkey[{extra}], which is not installed. "
            f'In the folder of fieldkey\'s source, run: pip install ".[{extra}]"'
        )

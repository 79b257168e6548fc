"""Find a network's ImageNet weights. Where they cannot be had, refuse: random ones would pass for them."""

from pathlib import Path

import timm
import torch
from huggingface_hub import constants, try_to_load_from_cache

from fieldkey.backbones.weights import FILE_NAME, download
from fieldkey.errors import FieldkeyError
from fieldkey.progress import Progress

_WAYS_OUT = "Pass a copy with --weights FILE, or start from random weights with --no-pretrained."


def check_name(name: str) -> None:
    if not timm.is_model(name):
        near = timm.list_models(f"{name.split('.')[0][:8]}*")[:5] if name else []
        raise FieldkeyError(f"timm has no model {name!r}." + (f" It has: {', '.join(near)}." if near else ""))


def find_pretrained(name: str, local: Path | None, progress: Progress) -> Path:
    if local is not None:
        return _checked(name, local / FILE_NAME if local.is_dir() else local)
    try:
        return _fetched(name, progress)
    except Exception as error:  # the download libraries have many kinds
        raise FieldkeyError(
            f"The pretrained weights of {name} are not on this machine, and could not be downloaded "
            f"({type(error).__name__}). {_WAYS_OUT}"
        ) from error


def _fetched(name: str, progress: Progress) -> Path:
    source = timm.get_pretrained_cfg(name)
    if source and source.hf_hub_id:
        cached = try_to_load_from_cache(source.hf_hub_id, FILE_NAME)
        return Path(cached) if isinstance(cached, str) else download(source.hf_hub_id, None, _megabytes(name), progress)
    if not (source and isinstance(source.url, str) and source.url):
        raise LookupError(name)
    path = Path(torch.hub.get_dir()) / "checkpoints" / source.url.rsplit("/", 1)[-1]
    if not path.is_file():
        if constants.HF_HUB_OFFLINE:
            raise ConnectionError(source.url)
        path.parent.mkdir(parents=True, exist_ok=True)
        checksum = torch.hub.HASH_REGEX.search(path.name)
        torch.hub.download_url_to_file(source.url, str(path), checksum[1] if checksum else None)
    return path


def _outline(name: str, **options: int) -> torch.nn.Module:
    """The model's shapes, without memory for its values."""
    with torch.device("meta"):
        return timm.create_model(name, **options)


def _megabytes(name: str) -> float:
    return 4 * sum(parameter.numel() for parameter in _outline(name).parameters()) / 1e6


def _checked(name: str, path: Path) -> Path:
    """timm would load what fits of a wrong file, and leave the rest random."""
    if not path.is_file():
        raise FieldkeyError(f"There is no weights file at {path}. {_WAYS_OUT}")
    try:
        stored = timm.models.load_state_dict(str(path), weights_only=True)
    except Exception as error:
        raise FieldkeyError(f"{path} is not a safetensors or PyTorch file of weights. {_WAYS_OUT}") from error
    for key, wanted in _outline(name, num_classes=0).named_parameters():
        if key not in stored or stored[key].numel() != wanted.numel():
            raise FieldkeyError(f"{path} does not hold timm's weights for {name}: {key} is missing or differs.")
    return path

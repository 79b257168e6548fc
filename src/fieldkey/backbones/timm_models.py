"""Find the weights of timm's models, and make a frozen backbone of one. This needs the `networks` extra."""

import hashlib
import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import timm
import torch
from huggingface_hub import constants, try_to_load_from_cache

from fieldkey.arrays import Array
from fieldkey.backbones.backbone import Backbone
from fieldkey.backbones.onnx_models import Normalisation, as_backbone, refusing
from fieldkey.backbones.weights import FILE_NAME, download
from fieldkey.embedding.features import Origin
from fieldkey.errors import FieldkeyError
from fieldkey.progress import Progress
from fieldkey.runtime.graph import OPSET

_HUB = "hf-hub:"
_WAYS_OUT = "Pass a copy with --weights FILE."


def timm_backbone(name: str, size: int | None, local: Path | None, progress: Progress) -> Backbone:
    """Make a backbone of a model's pooled features, with its own normalisation and, by default, its own size."""
    if not name.startswith(_HUB):
        check_name(name)
    file = fetch_weights(name, _WAYS_OUT, progress) if local is None else local / FILE_NAME if local.is_dir() else local
    if not file.is_file():
        raise FieldkeyError(f"There is no weights file at {file}. {_WAYS_OUT}")
    # A hub's model is described by the config.json beside its weights, so a copy of both works offline.
    source = f"local-dir:{file.parent}" if name.startswith(_HUB) and (file.parent / "config.json").is_file() else name
    with file.open("rb") as stream:
        checksum = hashlib.file_digest(stream, "sha256").hexdigest()
    with refusing(f"timm:{name}", "Check its name, --weights and --size."), warnings.catch_warnings(action="ignore"):
        config: dict[str, Any] = dict(outline(source).pretrained_cfg)  # type: ignore[arg-type]
        side = size or max(config["input_size"][1:])
        options = {"img_size": side} if config.get("fixed_input_size") else {}
        overlay = {"file": str(file), "source": "", "custom_load": file.suffix == ".npz"}
        network, twin = (
            timm.create_model(source, True, pretrained_cfg_overlay=overlay, num_classes=0, exportable=True, **options)
            for _ in range(2)
        )
        # timm loads what fits of a wrong file, and leaves the rest random, which differs between two loadings.
        for (key, values), again in zip(network.named_parameters(), twin.parameters(), strict=True):
            if not torch.equal(values, again):
                raise FieldkeyError(f"{file} does not hold timm's weights for {name}: {key} is missing.")
        del twin
        exported = io.BytesIO()
        example = (torch.zeros(1, 3, side, side),)
        torch.onnx.export(network.eval(), example, exported, dynamo=False, opset_version=OPSET)  # type: ignore[arg-type]

        def reference(pixels: Array) -> Array:
            with torch.no_grad():
                return network(torch.from_numpy(np.ascontiguousarray(pixels))).numpy()

        model, origin = onnx.load_from_string(exported.getvalue()), Origin(f"timm:{name}", side, checksum)
        return as_backbone(model, origin, Normalisation(config["mean"], config["std"]), reference)


def check_name(name: str) -> None:
    """Refuse a name that timm lacks, and suggest some that it has."""
    if not timm.is_model(name):
        near = timm.list_models(f"{name.split('.')[0][:8]}*")[:5] if name else []
        raise FieldkeyError(f"timm has no model {name!r}." + (f" It has: {', '.join(near)}." if near else ""))


def fetch_weights(name: str, ways_out: str, progress: Progress) -> Path:
    """Return a model's pretrained weights, downloaded if need be. A refusal ends with `ways_out`."""
    try:
        return _fetched(name, progress)
    except Exception as error:  # the download libraries have many kinds
        raise FieldkeyError(
            f"The pretrained weights of {name} are not on this machine, and could not be downloaded "
            f"({type(error).__name__}). {ways_out}"
        ) from error


def _fetched(name: str, progress: Progress) -> Path:
    source = (
        timm.models.PretrainedCfg(hf_hub_id=name.removeprefix(_HUB))
        if name.startswith(_HUB)
        else timm.get_pretrained_cfg(name)
    )
    if source and source.hf_hub_id:
        repository, _, revision = source.hf_hub_id.partition("@")
        file = source.hf_hub_filename or FILE_NAME
        cached = try_to_load_from_cache(repository, file, revision=revision or None)
        if isinstance(cached, str):
            return Path(cached)
        return download(repository, revision or None, _megabytes(name), progress, file)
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


def outline(name: str, **options: int) -> torch.nn.Module:
    """Make a model's shapes, without memory for its values."""
    with torch.device("meta"):
        return timm.create_model(name, **options)


def _megabytes(name: str) -> float:
    return 4 * sum(parameter.numel() for parameter in outline(name).parameters()) / 1e6

"""Turn labelled photos into a species identifier that knows how good it is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fieldkey.errors import FieldkeyError as FieldkeyError
from fieldkey.progress import Progress as Progress
from fieldkey.version import __version__ as __version__

if TYPE_CHECKING:
    from fieldkey.api.audit import audit as audit
    from fieldkey.api.cache import cache_use as cache_use
    from fieldkey.api.cache import clear_cache as clear_cache
    from fieldkey.api.compare import compare as compare
    from fieldkey.api.count import count as count
    from fieldkey.api.demo import demo as demo
    from fieldkey.api.embed import embed as embed
    from fieldkey.api.embedder import Embedder as Embedder
    from fieldkey.api.evaluate import evaluate as evaluate
    from fieldkey.api.explain import explain as explain
    from fieldkey.api.export import export as export
    from fieldkey.api.fetch import fetch as fetch
    from fieldkey.api.mask import mask as mask
    from fieldkey.api.outcome import Outcome as Outcome
    from fieldkey.api.train import build_key as build_key
    from fieldkey.api.train import train as train
    from fieldkey.backbones.backbone import Backbone as Backbone
    from fieldkey.backbones.catalogue import load_backbone as load_backbone
    from fieldkey.counting.results import CountedObject as CountedObject
    from fieldkey.counting.results import Counts as Counts
    from fieldkey.counting.results import PhotoCount as PhotoCount
    from fieldkey.dataset.dataset import Dataset as Dataset
    from fieldkey.decision.answer import Answer as Answer
    from fieldkey.decision.answer import Answers as Answers
    from fieldkey.decision.answer import Candidate as Candidate
    from fieldkey.embedding.features import Features as Features
    from fieldkey.heads.head import Head as Head
    from fieldkey.key.key import Key as Key
    from fieldkey.records.answers import write_answers as write_answers
    from fieldkey.records.darwin_core import write_darwin_core as write_darwin_core
    from fieldkey.records.sorting import PhotoSorter as PhotoSorter
    from fieldkey.server.serving import serve as serve
    from fieldkey.studies.settings import Settings as Settings

# Imported on first use, so that identifying does not pay for training's libraries.
_HOMES = {
    "Answer": "decision.answer",
    "Answers": "decision.answer",
    "Backbone": "backbones.backbone",
    "Candidate": "decision.answer",
    "CountedObject": "counting.results",
    "Counts": "counting.results",
    "Dataset": "dataset.dataset",
    "Embedder": "api.embedder",
    "Features": "embedding.features",
    "Head": "heads.head",
    "Key": "key.key",
    "Outcome": "api.outcome",
    "PhotoCount": "counting.results",
    "PhotoSorter": "records.sorting",
    "Settings": "studies.settings",
    "audit": "api.audit",
    "build_key": "api.train",
    "cache_use": "api.cache",
    "clear_cache": "api.cache",
    "compare": "api.compare",
    "count": "api.count",
    "demo": "api.demo",
    "embed": "api.embed",
    "evaluate": "api.evaluate",
    "explain": "api.explain",
    "export": "api.export",
    "fetch": "api.fetch",
    "load_backbone": "backbones.catalogue",
    "mask": "api.mask",
    "serve": "server.serving",
    "train": "api.train",
    "write_answers": "records.answers",
    "write_darwin_core": "records.darwin_core",
}
__all__ = ["FieldkeyError", "Progress", "__version__", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fieldkey' has no attribute {name!r}")
    return getattr(import_module(f"fieldkey.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)

"""Turn labelled photos into a species identifier that knows how good it is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fieldkey.errors import FieldkeyError
from fieldkey.progress import Progress
from fieldkey.version import __version__

if TYPE_CHECKING:
    from fieldkey.api.audit import audit
    from fieldkey.api.cache import cache_use, clear_cache
    from fieldkey.api.compare import compare
    from fieldkey.api.count import count
    from fieldkey.api.demo import demo
    from fieldkey.api.embed import embed
    from fieldkey.api.embedder import Embedder
    from fieldkey.api.evaluate import evaluate
    from fieldkey.api.explain import explain
    from fieldkey.api.export import export
    from fieldkey.api.fetch import fetch
    from fieldkey.api.mask import mask
    from fieldkey.api.outcome import Outcome
    from fieldkey.api.train import build_key, train
    from fieldkey.backbones.backbone import Backbone
    from fieldkey.backbones.catalogue import load_backbone
    from fieldkey.counting.results import CountedObject, Counts, PhotoCount
    from fieldkey.dataset.dataset import Dataset
    from fieldkey.decision.answer import Answer, Answers, Candidate
    from fieldkey.embedding.features import Features
    from fieldkey.heads.head import Head
    from fieldkey.key.key import Key
    from fieldkey.records.answers import write_answers
    from fieldkey.records.darwin_core import write_darwin_core
    from fieldkey.records.sorting import PhotoSorter
    from fieldkey.server.serving import serve
    from fieldkey.studies.settings import Settings

__all__ = [
    "Answer",
    "Answers",
    "Backbone",
    "Candidate",
    "CountedObject",
    "Counts",
    "Dataset",
    "Embedder",
    "Features",
    "FieldkeyError",
    "Head",
    "Key",
    "Outcome",
    "PhotoCount",
    "PhotoSorter",
    "Progress",
    "Settings",
    "__version__",
    "audit",
    "build_key",
    "cache_use",
    "clear_cache",
    "compare",
    "count",
    "demo",
    "embed",
    "evaluate",
    "explain",
    "export",
    "fetch",
    "load_backbone",
    "mask",
    "serve",
    "train",
    "write_answers",
    "write_darwin_core",
]

# Imported on first use, so that identifying does not pay for training's libraries.
_HOMES = {
    "Backbone": "backbones.backbone",
    "Dataset": "dataset.dataset",
    "Features": "embedding.features",
    "Head": "heads.head",
    "build_key": "api.train",
    "load_backbone": "backbones.catalogue",
    "Answer": "decision.answer",
    "Answers": "decision.answer",
    "Counts": "counting.results",
    "Embedder": "api.embedder",
    "embed": "api.embed",
    "Candidate": "decision.answer",
    "CountedObject": "counting.results",
    "Key": "key.key",
    "Outcome": "api.outcome",
    "PhotoCount": "counting.results",
    "PhotoSorter": "records.sorting",
    "audit": "api.audit",
    "compare": "api.compare",
    "count": "api.count",
    "demo": "api.demo",
    "evaluate": "api.evaluate",
    "explain": "api.explain",
    "export": "api.export",
    "fetch": "api.fetch",
    "cache_use": "api.cache",
    "clear_cache": "api.cache",
    "mask": "api.mask",
    "serve": "server.serving",
    "Settings": "studies.settings",
    "train": "api.train",
    "write_answers": "records.answers",
    "write_darwin_core": "records.darwin_core",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fieldkey' has no attribute {name!r}")
    return getattr(import_module(f"fieldkey.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)

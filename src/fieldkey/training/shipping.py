"""Turn what was learnt into the key that ships."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from fieldkey.arrays import Array, group_means
from fieldkey.decision import novelty
from fieldkey.decision.calibration import softmax
from fieldkey.decision.rules import Rules
from fieldkey.errors import FieldkeyError, UnreadablePhotoError
from fieldkey.images.decode import decode
from fieldkey.key.manifest import Frame, Provenance
from fieldkey.parallel import map_in_order
from fieldkey.runtime.runners import OnnxRunner
from fieldkey.sources.labelled import LabelledPhoto
from fieldkey.training.assemble import NewKey, assemble
from fieldkey.training.learning import Learnt
from fieldkey.training.tail import finish_graph
from fieldkey.version import __version__

_PHOTOS_SAMPLED = 32
_LOOK_ALIKES = 3
_ROUNDING_COVERED = 0.9


def new_key(learnt: Learnt, photos: Sequence[LabelledPhoto], seed: int, command: str) -> NewKey:
    fitted, method = learnt.fitted, learnt.fitted.method
    body = fitted.model.body()
    tensors = {"subject": body.subject, "conditions": body.conditions}
    embeddings = {
        name: (tensor, fitted.exemplars(getattr(fitted.outputs, name), fitted.rows))
        for name, tensor in tensors.items()
        if tensor is not None
    }
    maps, sample = body.maps, (prepared for _, prepared in _sample(learnt, photos))
    draw_maps = (lambda classes: maps.draw(classes, sample)) if maps else None
    model = finish_graph(
        body.graph,
        body.logits,
        learnt.scale,
        learnt.taxonomy,
        embeddings,
        body.crop_logits,
        draw_maps,
    ).SerializeToString()
    provenance = Provenance(
        fieldkey=__version__,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        method=method.name,
        description=method.description,
        settings=fitted.model.settings,
        runtime=method.runtime,
        seed=seed,
        photos=len(photos),
        command=command,
    )
    rules = _allowing_for_rounding(learnt, model, photos) if method.runtime in ("openvino", "cuda") else learnt.rules
    map_kind = maps.kind if maps else "occlusion"
    classes, look_alikes = learnt.taxonomy.classes, _look_alikes(learnt)
    frame = Frame.shared_by([photo.path.name for photo in photos])
    return assemble(model, classes, method.preprocessing, rules, provenance, map_kind, body.layers, look_alikes, frame)


def _look_alikes(learnt: Learnt) -> dict[str, list[str]]:
    """For each label, those that get the most probability on its held-out photos, and it on theirs."""
    held, labels = learnt.familiar.for_scores, learnt.taxonomy.labels
    shares = np.zeros((len(labels), len(labels)))
    shares[np.unique(held.truth)] = group_means(softmax(held.logits * learnt.scale), held.truth)
    shared = shares + shares.T
    np.fill_diagonal(shared, -1)
    nearest = np.argsort(-shared, axis=1)[:, : min(_LOOK_ALIKES, len(labels) - 1)]
    return {label: [labels[other] for other in others] for label, others in zip(labels, nearest, strict=True)}


def _sample(learnt: Learnt, photos: Sequence[LabelledPhoto]) -> Iterator[tuple[int, Array]]:
    """Some training rows, each with its photo as the graph takes it."""
    rows, preprocessing = learnt.fitted.rows, learnt.fitted.method.preprocessing
    for row in rows[:: -(-len(rows) // _PHOTOS_SAMPLED)].tolist():
        try:
            yield row, preprocessing.prepare(decode(photos[row].path, preprocessing.decode_size))
        except UnreadablePhotoError as error:
            raise FieldkeyError(f"{photos[row].path} changed during training. {error} Then train again.") from error


def _allowing_for_rounding(learnt: Learnt, model: bytes, photos: Sequence[LabelledPhoto]) -> Rules:
    """The accelerator does not round activations, but the graph as it ships does, which adds to each distance.

    Among very uniform photos that is more than the photos differ by, so the limits are widened by it.
    """
    fitted, sample = learnt.fitted, dict(_sample(learnt, photos))
    rows, stored = list(sample), list(map_in_order(OnnxRunner(model), sample.values()))

    def widened(name: str, limit: float | None) -> float | None:
        if limit is None:
            return None
        embeddings = getattr(fitted.outputs, name)
        accelerated = novelty.distances(embeddings[rows], fitted.exemplars(embeddings, fitted.rows))
        added = np.array([outputs[f"{name}_distance"].item() for outputs in stored]) - accelerated
        return limit + max(float(np.quantile(added, _ROUNDING_COVERED)), 0)

    return replace(
        learnt.rules,
        max_subject_distance=widened("subject", learnt.rules.max_subject_distance),
        max_conditions_distance=widened("conditions", learnt.rules.max_conditions_distance),
    )

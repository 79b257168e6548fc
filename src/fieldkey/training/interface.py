"""What a method must do. Everything else about a key is built on this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from pydantic import JsonValue

from fieldkey.arrays import Array, Floats, Ints
from fieldkey.backbones.preprocessing import Preprocessing
from fieldkey.embedding.extraction import Extraction
from fieldkey.images.decode import Photo
from fieldkey.key.manifest import Layer, MapKind
from fieldkey.runtime.graph import Graph


@dataclass(frozen=True)
class TrainingSet:
    """One row a photo.

    Attributes:
        inputs: What `Method.read` kept of each photo.
        classes: Indices into `labels`.
        specimens: Groups that no split may part.
        look_alikes: Coarser groups, of specimens that look alike.
    """

    inputs: list[Array]
    labels: list[str]
    classes: Ints
    specimens: Ints
    look_alikes: Ints


@dataclass(frozen=True)
class Outputs:
    """One row a photo. A class that the model was not fitted on has the logit `ABSENT`.

    Attributes:
        subject: An embedding of what the photo shows.
        conditions: An embedding of its light, background and scale.
        crop_matches: Where the photo is cut into crops, the likeliest class of each.
    """

    logits: Floats
    subject: Floats | None = None
    conditions: Floats | None = None
    crop_matches: Sequence[Ints] | None = None

    @property
    def embeddings(self) -> Floats:
        """The subject's, or else the logits."""
        return self.logits if self.subject is None else self.subject


@dataclass(frozen=True)
class Maps:
    """`draw` adds to the graph two maps, [n, 2, rows, columns], for the two classes that a tensor holds.

    The first is the evidence for the first class, and the second is signed: for that class against the other.
    `draw` may look at some prepared training photos, which are read only if it does.
    """

    kind: MapKind
    draw: Callable[[str, Iterable[Array]], str]


@dataclass(frozen=True)
class Body:
    """An unfinished graph, and the names in it of the `Outputs` for one photo, each of shape [1, n]."""

    graph: Graph
    logits: str
    subject: str | None = None
    conditions: str | None = None
    crop_logits: str | None = None
    maps: Maps | None = None
    layers: Sequence[Layer] = ()


@dataclass(frozen=True)
class Curve:
    """A figure for the report. `lines` holds the points of each named line."""

    title: str
    x_label: str
    y_label: str
    lines: Mapping[str, Sequence[tuple[float, float]]]


@dataclass(frozen=True)
class Record:
    """How fitting went. `cut_short` means that time ran out before the method would have stopped.

    `figures` are worth averaging over repeated fits.
    """

    notes: Sequence[str] = ()
    curves: Sequence[Curve] = ()
    cut_short: bool = False
    figures: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Budget:
    """By `deadline`, a `time.monotonic()`, the model is to be fitted and run on `photos_after` photos."""

    deadline: float | None = None
    photos_after: int = 0


UNLIMITED = Budget()


class Model(Protocol):
    @property
    def settings(self) -> dict[str, JsonValue]:
        """What was chosen while fitting, for the key's provenance."""

    @property
    def record(self) -> Record: ...

    def outputs(self, inputs: list[Array]) -> Outputs: ...

    def body(self) -> Body: ...


class Method(Protocol):
    """
    Attributes:
        description: A sentence for the report.
        runtime: What computed the features, or the gradients.
        refits: Fitting is so quick that it can be repeated for every fold.
        extraction: The work of `read`, where it is worth keeping and sharing out. Its `FEATURES` become float16.
    """

    name: str
    description: str
    runtime: str
    refits: bool
    preprocessing: Preprocessing
    extraction: Extraction | None

    def read(self, photo: Photo) -> Array:
        """The work on one photo that needs no label. Called from several threads.

        Its result also serves any other living method of the same class and preprocessing.
        """

    def fit(self, data: TrainingSet, rows: Ints, like: Model | None = None, budget: Budget = UNLIMITED) -> Model:
        """Learn from these rows alone, choosing settings within them, or keeping those of `like`."""

    def forget(self) -> None:
        """Delete what was kept for resuming, once the results are on disk."""

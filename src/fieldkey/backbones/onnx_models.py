"""Make a backbone of any image network in ONNX: one that a user brings, or the one inside a key that was made so."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnx.inliner
import onnx.version_converter

from fieldkey.arrays import Array
from fieldkey.backbones.backbone import Backbone, Tap
from fieldkey.backbones.steps import IMAGENET_MEAN, IMAGENET_STD, Whole
from fieldkey.embedding.features import Origin
from fieldkey.errors import FieldkeyError
from fieldkey.images.decode import Photo
from fieldkey.images.drawings import draw_other_subject
from fieldkey.progress import Progress
from fieldkey.runtime.graph import BROUGHT, OPSET, Graph, int64s
from fieldkey.runtime.runners import FEATURES, OnnxRunner

_CONFIG = "preprocessor_config.json"
_USUAL_SIZE = 224
_TOLERANCE = 0.01  # of the largest feature
_LARGEST_FEATURE = 1e4  # features are kept in float16, which ends at 65,504
_WHOLE = Tap(1, "class")  # such a network is one block to us, and gives one vector
_SCORES = ("logit", "prob", "score")


class Normalisation(NamedTuple):
    """Turns pixels into a network's input, as `(pixels * scale - mean) / std`."""

    mean: Sequence[float] = IMAGENET_MEAN
    std: Sequence[float] = IMAGENET_STD
    scale: float = 1 / 255


@contextmanager
def refusing(name: str, fix: str) -> Iterator[None]:
    """Turn whatever a library raises about a user's network into a message that names the network."""
    try:
        yield
    except (FieldkeyError, MemoryError):
        raise
    except Exception as error:  # ONNX, its runtime and PyTorch each have many kinds
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise FieldkeyError(f"{name} cannot be used as a backbone ({cause}). {fix}") from error


def onnx_backbone(path: Path, size: int | None, progress: Progress) -> Backbone:
    """Make a backbone of an ONNX file, with the normalisation and the size that are recorded in it or beside it."""
    if not path.is_file():
        raise FieldkeyError(f"There is no ONNX file at {path}. Give the path of the network's file with --backbone.")
    with refusing(str(path), f"Export an image network alone, under 2 GB, with ONNX's own operators of opset {OPSET}."):
        model = onnx.load(path, format="protobuf")
        _, dtype, _, fixed = _image_input(model)
        settings = _settings(model, path)
        if fixed and size not in (None, fixed):
            raise FieldkeyError(f"{path} reads photos at {fixed} px only. Leave out --size.")
        normalisation = _normalisation(settings) if dtype.kind == "f" else Normalisation([0.0], [1.0], 1)
        if normalisation is None:
            normalisation = Normalisation()
            progress.note(
                f"{path.name} does not say how to normalise pixels, so they get ImageNet's mean and deviation. If it "
                f"needs others, put them in a {_CONFIG} beside it."
            )
        # Taken after loading, to cover weights in other files. Other normalisation makes other features, too.
        checksum = hashlib.sha256(model.SerializeToString() + np.hstack(normalisation).astype("<f4").tobytes())
        origin = Origin(path.name, fixed or size or _recorded_size(settings), checksum.hexdigest())
        outputs = [output.name for output in model.graph.output]
        chosen = next((name for name in outputs if not any(word in name.lower() for word in _SCORES)), outputs[0])
        model.graph.output.sort(key=lambda output: output.name != chosen)
        runner = OnnxRunner(model.SerializeToString())
        return as_backbone(model, origin, normalisation, lambda pixels: runner(pixels)[chosen])


def as_backbone(
    model: onnx.ModelProto, origin: Origin, normalisation: Normalisation, reference: Callable[[Array], Array]
) -> Backbone:
    """Wrap a network's first output so that it turns a photo's pixels into one vector.

    Args:
        reference: Runs the network as its maker did. The wrapped graph must agree with it.
    """
    name, dtype, channels_first, _ = _image_input(model)
    steps, (mean, std, scale) = Whole(size=origin.size), (np.array(each, float) for each in normalisation)
    photos = [steps.prepare(Photo.of(draw_other_subject(seed))) for seed in range(2)]
    order = [0, 3, 1, 2] if channels_first else [0, 1, 2, 3]
    expected = [reference(((pixels * scale - mean) / std).astype(dtype).transpose(order)) for pixels in photos]

    network = onnx.inliner.inline_local_functions(model) if model.functions else model
    if others := {node.domain for node in network.graph.node} - {"", "ai.onnx"}:
        raise ValueError(f"it has operators of {min(others)}")
    network = onnx.version_converter.convert_version(network, OPSET)
    source = _rename(network.graph, "network/")[name]
    graph = Graph("pixels", np.uint8, [1, origin.size, origin.size, 3])
    normalised = graph.op("Div", graph.op("Sub", graph.op("Mul", graph.to_float("pixels"), scale), mean), std)
    typed = graph.op("Cast", normalised, to=onnx.helper.np_dtype_to_tensor_dtype(dtype))
    graph.name(graph.op("Transpose", typed, perm=order), source)
    graph.adopt(network)
    output = graph.to_float(network.graph.output[0].name)
    pooled = _pooled(graph, output, expected[0].shape, channels_first)
    wrapped = graph.model({output: [f"axis{axis}" for axis in range(expected[0].ndim)], pooled: [1, "width"]})

    runner = OnnxRunner(wrapped.SerializeToString())
    found = [runner(pixels) for pixels in photos]
    vectors = np.concatenate([each[pooled] for each in found])
    if not np.abs(vectors).max() < _LARGEST_FEATURE or np.array_equal(*vectors.astype(np.float16)):
        raise ValueError("its output is out of range, or is the same for different pictures")
    if np.abs(np.subtract([each[output] for each in found], expected)).max() > _TOLERANCE * np.abs(expected).max():
        raise ValueError("it gives other features once it is converted")
    last = _rename(wrapped.graph, BROUGHT)[pooled]
    wrapped.graph.node.append(onnx.helper.make_node("Identity", [last], [FEATURES], FEATURES))
    return _backbone(wrapped, origin, vectors.shape[1])


def backbone_in(stored: bytes, origin: Origin) -> Backbone | None:
    """Take a network that a user brought back out of a key's graph. Return None where the key has one of ours."""
    graph = onnx.load_from_string(stored).graph
    if not graph.node[0].name.startswith(BROUGHT):
        return None
    nodes = [node for node in graph.node if node.name.startswith(BROUGHT) or node.name == FEATURES]
    constants = [constant for constant in graph.initializer if constant.name.startswith(BROUGHT)]
    [subject] = (output for output in graph.output if output.name == "subject")
    network = onnx.helper.make_model(onnx.helper.make_graph(nodes, "network", [], [], constants))
    return _backbone(network, origin, subject.type.tensor_type.shape.dim[1].dim_value)


def _backbone(network: onnx.ModelProto, origin: Origin, width: int) -> Backbone:
    def build(taps: Sequence[Tap]) -> tuple[Graph, None]:
        graph = Graph("pixels", np.uint8, [1, origin.size, origin.size, 3])
        graph.adopt(network)
        return graph, None

    return Backbone(origin, width, [(_WHOLE,)], None, origin.backbone, build)


def _image_input(model: onnx.ModelProto) -> tuple[str, np.dtype[Any], bool, int]:
    """Return the input's name and type, whether its channels come first, and its side, which is 0 if free."""
    constants = {constant.name for constant in model.graph.initializer}
    inputs = [each for each in model.graph.input if each.name not in constants]
    if len(inputs) != 1:
        raise ValueError(f"it has {len(inputs)} inputs, and a backbone takes only a picture")
    tensor = inputs[0].type.tensor_type
    shape = [max(dim.dim_value, 0) for dim in tensor.shape.dim]
    dtype = np.dtype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    channels_first = shape[-1:] != [3]
    if len(shape) != 4 or shape[0] > 1 or (channels_first and shape[1] not in (0, 3)):
        raise ValueError(f"its input has the shape {shape}, which is not that of one colour picture")
    if dtype.kind != "f" and dtype != np.uint8:
        raise ValueError(f"its input is {dtype}, and not float or uint8")
    sides = set(shape[2:] if channels_first else shape[1:3]) - {0}
    if len(sides) > 1:
        raise ValueError("its input is not square")
    return inputs[0].name, dtype, channels_first, max(sides, default=0)


def _settings(model: onnx.ModelProto, path: Path) -> dict[str, Any]:
    """Read Hugging Face's settings for preprocessing from the graph's metadata, and then from the file beside it."""
    settings = {
        each.key if each.key.startswith(("image_", "rescale")) else f"image_{each.key}": json.loads(
            each.value.replace("(", "[").replace(")", "]")
        )
        for each in model.metadata_props
        if each.key in ("image_mean", "image_std", "mean", "std", "rescale_factor")
    }
    # The hub keeps a model's graphs in a folder of this name, and their settings above it.
    config = path.with_name(_CONFIG)
    if not config.is_file() and path.absolute().parent.name == "onnx":
        config = path.absolute().parent.with_name(_CONFIG)
    with refusing(str(path), f"Mend {config}, or remove it."):
        return settings | (json.loads(config.read_bytes()) if config.is_file() else {})


def _normalisation(settings: dict[str, Any]) -> Normalisation | None:
    scale = settings.get("rescale_factor", 1 / 255) if settings.get("do_rescale", True) else 1
    if not settings.get("do_normalize", True):
        return Normalisation([0.0], [1.0], scale)
    if "image_mean" not in settings and "image_std" not in settings:
        return None
    mean, std = settings.get("image_mean", 0.0), settings.get("image_std", 1.0)
    # A mean such as 123.7 can only be meant for pixels from 0 to 255.
    return Normalisation(mean, std, 1 if np.max(mean) > 1 else scale)


def _recorded_size(settings: dict[str, Any]) -> int:
    size = (settings.get("do_center_crop", True) and settings.get("crop_size")) or settings.get("size") or _USUAL_SIZE
    return int(size.get("height") or size["shortest_edge"] if isinstance(size, dict) else size)


def _pooled(graph: Graph, output: str, shape: Sequence[int], channels_first: bool) -> str:
    """Add one vector, [1, width]: a feature map's mean, the first token with the mean token, or the output itself."""
    if len(shape) == 4:
        is_first = channels_first if shape[1] == shape[3] else shape[2] == shape[3]  # a map is square
        output = graph.op("ReduceMean", output, int64s(2, 3) if is_first else int64s(1, 2))
    elif len(shape) == 3 and min(shape[1:]) > 1:
        first = graph.op("Gather", output, int64s(0), axis=1)
        output = graph.op("Concat", first, graph.op("ReduceMean", output, int64s(1)), axis=1)
    return graph.reshape(output, 1, -1)


def _rename(outermost: onnx.GraphProto, prefix: str) -> dict[str, str]:
    """Number a graph's tensors and nodes, and drop its remarks. Those may collide with ours, or name a user's files."""
    names: dict[str, str] = defaultdict(lambda: f"{prefix}{len(names)}", {"": ""})
    if prefix == BROUGHT:
        names["pixels"] = "pixels"

    def visit(graph: onnx.GraphProto) -> None:
        del graph.value_info[:]
        values: list[Any] = [*graph.input, *graph.output, *graph.initializer]
        for value in values:
            value.name = names[value.name]
        for node in graph.node:
            node.input[:], node.output[:] = ([names[name] for name in each] for each in (node.input, node.output))
            node.name, node.domain = max(node.output), ""
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    visit(attribute.g)
        for part in [graph, *values, *graph.node]:
            part.ClearField("doc_string")
            part.ClearField("metadata_props")

    visit(outermost)
    return names

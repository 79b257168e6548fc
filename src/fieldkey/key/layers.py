"""Look inside a key's graph."""

from collections.abc import Sequence

import onnx

from fieldkey.arrays import Array, Floats
from fieldkey.backbones.dinov2 import TOKENS_FINISHED
from fieldkey.key.key import Key
from fieldkey.key.manifest import Layer, read_model
from fieldkey.key.stored import MANIFEST, damaged
from fieldkey.runtime.graph import int64s
from fieldkey.runtime.runners import OnnxRunner


class LayerReader:
    """Runs the graph with its inner layers as outputs."""

    def __init__(self, key: Key, layers: Sequence[Layer]) -> None:
        model = onnx.load_from_string(read_model(key.folder, key.manifest))
        if {layer.tensor for layer in layers} - {name for node in model.graph.node for name in node.output}:
            raise damaged(key.folder, f"{MANIFEST} names a layer that the graph lacks")
        for constant in model.graph.initializer:
            if constant.name == TOKENS_FINISHED:  # an answer needs only the first
                constant.CopyFrom(onnx.numpy_helper.from_array(int64s(2**31), TOKENS_FINISHED))
        model.graph.output.extend(onnx.ValueInfoProto(name=layer.tensor) for layer in layers)
        self._layers, self._runner = layers, OnnxRunner(model.SerializeToString())

    def read(self, prepared: Array) -> dict[int, Floats]:
        """Return, for each block, [rows, columns, channels] of the first view or crop."""
        outputs = self._runner(prepared)

        def as_grid(layer: Layer) -> Floats:
            values = outputs[layer.tensor][0]
            if layer.kind == "channels":
                return values.transpose(1, 2, 0)
            side = int((len(values) - 1) ** 0.5)  # any registers follow the patches
            return values[1 : 1 + side**2].reshape(side, side, -1)

        return {layer.block: as_grid(layer) for layer in self._layers}

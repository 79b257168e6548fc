"""The default method's map.

The head is linear in the mean patch, so its weights give each patch a vote. Votes alone are noisy, since the
network has spread what it saw over all patches. So each is compared with the usual vote at its place and for so
unusual a patch, and counts by how far it stands out and how much the class token attends to it. Where the training
photos show that their unusual patches sway all the others, those patches get the credit.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from fieldkey.arrays import Array, Floats
from fieldkey.backbones.backbone import PatchGrid, Tap
from fieldkey.parallel import map_in_order
from fieldkey.runtime.graph import Graph, int64s
from fieldkey.runtime.runners import OnnxRunner

_BLUR = 0.7  # patches
_EARLY = 3  # the block that says how unusual a patch is: later ones have mixed it with the rest
_UNUSUAL_GAIN = 0.5  # on a vote, times the credit and the square of its patch's unusualness
_ECHO = 0.5  # a mark shows in the mean patch too, so only this share of what that foretells counts against it
_CHANCE_AND_SURE = 0.3, 0.8  # of the variance: what a small sample foretells by luck, and what earns full credit
_RIDGE = 0.3  # of a photo's likeness to itself
_GENTLE_SLOPE = 0.25  # of the weight, for each standard deviation of a vote
_OUTSTANDING, _STEEPNESS = 2.0, 6.0  # past this many deviations, a vote wins whatever the attention


def draw_patch_maps(
    graph: Graph, grid: PatchGrid, head: Mapping[Tap, Floats], classes: str, sample: Iterable[Array]
) -> str:
    """Add two maps, [1, 2, side, side], for the two classes that `classes` holds. `head` has each tap's weights.

    The first map is the evidence for the first class. The second is signed: for that class against the other.
    """
    by_patches = {tap: own for tap, own in head.items() if tap.token == "patches"}
    # A head that reads only a class token is tried on the patches that it was last drawn from.
    own = {
        grid.blocks[tap.block - (1 if by_patches else 2)]: grid.unturn @ w for tap, w in (by_patches or head).items()
    }
    side, earliest = grid.side, grid.blocks[_EARLY - 1]
    seen = _tokens_of(graph, list(dict.fromkeys([earliest, *own])), sample)
    usual: dict[str, Floats] = {name: np.stack(tokens).mean(axis=0, dtype=np.float32) for name, tokens in seen.items()}

    parts = [graph.op("MatMul", name, graph.op("Gather", w, classes, axis=1)) for name, w in own.items()]
    usual_votes = graph.op("Gather", np.sum([usual[name] @ w for name, w in own.items()], axis=0), classes, axis=1)
    votes = _as_grid(graph, graph.op("Sub", graph.op("Sum", *parts), usual_votes), side)
    unusual = _unusualness(graph, earliest, usual[earliest], side)
    mean = graph.op("ReduceMean", votes, int64s(2, 3))
    credit, slope = (
        graph.op("Gather", by_class[:, None, None], classes)
        for by_class in _credits_and_slopes(seen, usual, own, earliest, side)
    )
    due = graph.op("Mul", graph.op("Sub", graph.op("Mul", credit, mean), slope), _centred(graph, unusual))
    boost = graph.op("Mul", graph.op("Mul", unusual, unusual), graph.op("Mul", credit, np.array(_UNUSUAL_GAIN)))
    gain = graph.op("Add", boost, np.array(1.0))
    local = graph.op("Mul", graph.op("Add", _blurred(graph, _centred(graph, votes), side), due), gain)

    standing = _standardised(graph, graph.op("Gather", local, int64s(0), axis=1))
    gentle = graph.op("Exp", graph.op("Mul", standing, np.array(_GENTLE_SLOPE)))
    beyond = graph.op("Relu", graph.op("Div", standing, np.array(_OUTSTANDING)))
    evidence = graph.op("Add", gentle, graph.op("Pow", beyond, np.array(_STEEPNESS)))
    # With their mean put back, the votes lean as a whole to the class that they favour.
    whole = graph.op("Add", local, mean)
    contrast = graph.op("Sub", *(graph.op("Gather", whole, int64s(rank), axis=1) for rank in (0, 1)))
    attention = _blurred(graph, graph.op("Sqrt", _as_grid(graph, grid.class_attention(), side)), side)
    return graph.op("Mul", attention, graph.op("Concat", evidence, contrast, axis=1))


def _tokens_of(graph: Graph, names: list[str], sample: Iterable[Array]) -> dict[str, list[Array]]:
    runner = OnnxRunner(
        graph.model({name: [1, f"{name}_tokens", f"{name}_width"] for name in names}).SerializeToString()
    )
    seen: dict[str, list[Array]] = {name: [] for name in names}
    for outputs in map_in_order(runner, sample):
        for name in names:
            seen[name].append(outputs[name][0].astype(np.float16))
    return seen


def _credits_and_slopes(
    seen: Mapping[str, list[Array]], usual: Mapping[str, Floats], weights: Mapping[str, Floats], early: str, side: int
) -> tuple[Floats, Floats]:
    """What the sampled training photos say of unusual patches, for each class.

    The credit grows with how much better those patches foretell a photo's mean vote than its mean patch does: much
    for a mark that decides, and nothing for a tag that every photo has. The slope is the vote that any unusual patch
    gets: a red and a blue mark differ from bark in the same way, which can outvote their colours.
    """
    graph = Graph("tokens", np.float32, [1, *usual[early].shape])
    grid = _unusualness(graph, "tokens", usual[early], side)
    smooth = _centred(graph, _blurred(graph, _centred(graph, grid), side))
    both = graph.op("Concat", grid, smooth, axis=1)
    runner = OnnxRunner(graph.model({both: [1, 2, side, side]}).SerializeToString())
    grids = [runner(tokens[None].astype(np.float32))[both].reshape(2, -1) for tokens in seen[early]]
    unusual, smoothed = np.stack(grids, axis=1)

    def pooled(name: str, shares: Floats) -> Floats:
        return np.stack([own @ (tokens - usual[name])[1:] for own, tokens in zip(shares, seen[name], strict=True)])

    evenly = np.full_like(unusual, 1 / side**2)
    means, leanings = (np.sum([pooled(n, each) @ w for n, w in weights.items()], axis=0) for each in (evenly, smoothed))
    oddest = pooled(early, unusual**2 / (np.sum(unusual**2, axis=1, keepdims=True) + 1e-6))
    better = _foretold(oddest, means) - _ECHO * _foretold(pooled(early, evenly), means)
    credits = np.interp(better, _CHANCE_AND_SURE, (0, 1))
    spreads = unusual.var(axis=1) * side**2
    return credits, (leanings.sum(axis=0) + credits * (spreads @ means)) / (spreads.sum() + 1e-6)


def _foretold(features: Floats, targets: Floats) -> Floats:
    """The share of each column's variance that ridge regression explains, leaving out one row at a time."""
    features, targets = features - features.mean(axis=0), targets - targets.mean(axis=0)
    gram = features @ features.T
    inverse = np.linalg.inv(gram / (gram.diagonal().mean() + 1e-12) + 1 + _RIDGE * np.eye(len(gram)))
    misses = inverse @ targets / inverse.diagonal()[:, None]
    return np.maximum(1 - np.sum(misses**2, axis=0) / (np.sum(targets**2, axis=0) + 1e-12), 0)


def _unusualness(graph: Graph, tokens: str, usual: Floats, side: int) -> str:
    """By how many standard deviations each patch is farther than most from the rest, its place allowed for."""
    step = np.abs(usual).max() / 127  # stored in 8 bits, which is plenty, since a phone downloads every byte
    own = graph.op(
        "Sub", tokens, graph.op("Mul", graph.to_float(np.round(usual / step).astype(np.int8)), np.array(step))
    )
    distances = graph.op("ReduceL2", graph.op("Sub", own, graph.op("ReduceMean", own, int64s(1))), int64s(2))
    smooth = _blurred(graph, _centred(graph, _as_grid(graph, distances, side)), side)
    return graph.op("Relu", _standardised(graph, smooth))


def _as_grid(graph: Graph, by_token: str, side: int) -> str:
    """From [1, 1 + patches, n] to [1, n, side, side]."""
    patches = graph.op("Slice", by_token, int64s(1), int64s(1 + side**2), int64s(1))
    return graph.reshape(graph.op("Transpose", patches, perm=[0, 2, 1]), 1, -1, side, side)


def _blurred(graph: Graph, grid: str, side: int) -> str:
    kernel = np.exp(-((np.arange(side)[:, None] - np.arange(side)) ** 2) / (2 * _BLUR**2))
    kernel /= kernel.sum(axis=1).max()  # an edge has fewer neighbours, and must not be the noisier for it
    return graph.op("MatMul", graph.op("MatMul", kernel, grid), kernel)


def _centred(graph: Graph, grid: str) -> str:
    return graph.op("Sub", grid, graph.op("ReduceMean", grid, int64s(2, 3)))


def _standardised(graph: Graph, centred: str) -> str:
    variance = graph.op("ReduceMean", graph.op("Mul", centred, centred), int64s(2, 3))
    return graph.op("Div", centred, graph.op("Sqrt", graph.op("Add", variance, np.array(1e-12))))

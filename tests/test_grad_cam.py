"""The Grad-CAM++ that is written into a graph, against PyTorch's own gradients."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from fieldkey.runtime.graph import Graph
from fieldkey.runtime.runners import OnnxRunner
from fieldkey.studies.networks import export
from fieldkey.studies.networks.anatomy import Anatomy
from fieldkey.studies.networks.architectures import build_network
from fieldkey.studies.networks.grad_cam import grad_cam_maps
from fieldkey.studies.networks.recipes import NETWORKS

CASES = {
    "small-cnn": ("small-cnn", "flatten", "trunk.7"),
    "dense head": ("mobilenetv2_050", "mlp", "trunk.bn2"),
    "flattened after a max pool": ("vgg11", "flatten", "trunk.stages.features_19"),
    "convolution after the pooling": ("mobilenetv3_small_050", "linear", "trunk.blocks"),
    "layer norm after the pooling": ("test_convnext", "linear", "trunk.stages"),
}


def exported(architecture, head, size=64):
    torch.manual_seed(0)
    recipe = replace(NETWORKS["small-cnn"], architecture=architecture, head=head, size=size)
    network = build_network(recipe, 4, None)
    pixels = np.random.default_rng(0).integers(0, 256, (2, size, size, 3), np.uint8)
    for layer in network.modules():  # so that batch norm leaves activations of a usual size after one batch
        layer.momentum = 1
    network.train()(torch.from_numpy(pixels))
    model, _ = export.export(network.eval(), [pixels])
    graph = Graph("pixels", np.uint8, ["crops", size, size, 3])
    graph.adopt(model)
    return network, pixels, graph, Anatomy(model)


@pytest.mark.parametrize("case", CASES)
def test_the_map_is_the_papers_formula(case):
    architecture, head, last_activation = CASES[case]
    network, pixels, graph, anatomy = exported(architecture, head)
    name = grad_cam_maps(graph, anatomy, export.CROP_LOGITS, 4).draw(graph.constant(np.array([2, 0])), [])
    found = OnnxRunner(graph.model({name: [2, 2, "rows", "columns"]}).SerializeToString())(pixels)[name]

    kept = []
    network.get_submodule(last_activation).register_forward_hook(lambda module, inputs, output: kept.append(output))
    logits = network(torch.from_numpy(pixels))
    [g], [a] = torch.autograd.grad(logits[:, 2].sum(), kept, retain_graph=True), kept
    alpha = torch.where(g == 0, 0, g**2 / (2 * g**2 + g**3 * a.sum((2, 3), keepdim=True) + 1e-6))
    evidence = ((alpha * g.relu()).sum((2, 3), keepdim=True) * a).sum(1).relu()
    [lead] = torch.autograd.grad((logits[:, 2] - logits[:, 0]).sum(), kept)
    for rank, wanted in enumerate([evidence.detach().numpy(), (lead * a).sum(1).detach().numpy()]):
        assert np.abs(found[:, rank] - wanted).max() <= 0.02 * np.abs(wanted).max()
    assert found[:, 0].max() > 0
    sides = [anatomy.side_of(layer.tensor) for layer in anatomy.layers(export.CROP_LOGITS)]
    assert len(sides) >= 3 and sides == sorted(set(sides), reverse=True) and sides[-1] == found.shape[2]


@pytest.mark.parametrize("architecture", ["shallow-net", "test_vit"])
def test_other_networks_are_left_to_occlusion(architecture):
    _, _, graph, anatomy = exported(architecture, "linear")
    assert grad_cam_maps(graph, anatomy, export.CROP_LOGITS, 4) is None

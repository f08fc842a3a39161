"""Operators and training steps against CPU torch. Each compiles several kernels."""

import copy

import pytest

from pytest_rocemu.plugin import require_module

require_module("torch", extra="models")
require_module("iree.compiler", extra="models")

# ruff: noqa: E402
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from pytest_rocemu.frontends.torch import TorchDevice

pytestmark = [pytest.mark.postsubmit, pytest.mark.filterwarnings("error:.*one operator at a time")]

OPERATORS = {
    "sort": lambda x: tuple(x.sort()),
    "maximum_and_index": lambda x: tuple(x.max(1)),
    "roll": lambda x: x.roll(1),
    "float64": lambda x: (x.double() / 3).sum(),
    "bytes_and_truth": lambda x: (x > 0).to(torch.uint8) * 200,
    "empty": lambda x: (torch.cat([x, torch.tensor([])]), x[:0] + 1),
    "out": lambda x: torch.add(x, x, out=torch.empty(4, 6)),
    "resized_out": lambda x: torch.add(x, x, out=torch.empty(0)),
    "factory": lambda x: torch.arange(5),
    "identity": lambda x: torch.eye(3),
    "binary_loss": lambda x: functional.binary_cross_entropy_with_logits(x, x),
    "nibbles": lambda x: [
        shift(torch.tensor([0xF1, 0x7E], dtype=torch.uint8), by)
        for shift in (torch.Tensor.__rshift__, torch.bitwise_right_shift)
        for by in (4, torch.tensor([4, 1], dtype=torch.uint8))
    ],
    "index_copy": lambda x: x.index_copy(-2, torch.tensor([3, 0]), x[:2]),
    "equal": lambda x: torch.equal(x, x),
}


@pytest.fixture
def gpu():
    with TorchDevice("gfx1100") as device:
        yield device


@pytest.mark.parametrize("name", OPERATORS)
def test_eager_operator(gpu, name):
    x = torch.randn(4, 6)
    with gpu.eager():
        result = OPERATORS[name](x)
    assert gpu.operators
    assert_close(result, OPERATORS[name](x))


def test_eager_batch_norm_updates_its_statistics(gpu):
    norm, reference, x = nn.BatchNorm1d(6), nn.BatchNorm1d(6), torch.randn(4, 6)
    with gpu.eager():
        result = norm(x)
    assert_close((result, norm.state_dict()), (reference(x), reference.state_dict()))


NETWORKS = {
    "convolutional": lambda: nn.Sequential(
        nn.Conv2d(3, 4, 2), nn.BatchNorm2d(4), nn.ReLU(inplace=True), nn.AvgPool2d(2)
    ),
    "transformer": lambda: nn.Sequential(
        nn.Flatten(1, 2), nn.TransformerEncoderLayer(8, 2, 16, 0.0, "gelu", batch_first=True)
    ),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_compiled_training_step(gpu, name):
    def loss(network):
        return functional.cross_entropy(network(images).flatten(1), labels)

    images, labels = torch.randn(2, 3, 8, 8), torch.tensor([0, 2])
    network = NETWORKS[name]()
    reference = copy.deepcopy(network)
    loss(reference).backward()
    with gpu.activate():
        torch.compile(loss, backend="rocemu")(network).backward()
    assert_close(network.state_dict(), reference.state_dict())
    assert_close([p.grad for p in network.parameters()], [p.grad for p in reference.parameters()])

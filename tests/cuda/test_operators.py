"""torch's own operators on cuda tensors, against the CPU."""

import copy
import json
import math
import sys

import pytest

from pytest_rocemu import KernelFault
from pytest_rocemu.plugin import require_module
from tests.support.commands import ROCEMU, output
from tests.support.docs import ROOT
from tests.support.projects import ARCHITECTURES

require_module("torch", extra="models")

# ruff: noqa: E402
import torch
from torch import distributions, nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils._pytree import tree_map_only

from pytest_rocemu.library.torch_policy import Unsupported, counts

aten = torch.ops.aten


def agree(function, *tensors, **tolerance):
    on_gpu = function(*(tensor.cuda() for tensor in tensors))
    results = tree_map_only(torch.Tensor, torch.Tensor.cpu, on_gpu)
    assert_close(results, function(*tensors), equal_nan=True, **tolerance)


@pytest.mark.postsubmit
@pytest.mark.parametrize(
    ("mode", "target", "dtype", "least"),
    [
        ("emulated", "gfx950", "float32", 500),
        ("emulated", "gfx1100", "bfloat16", 450),
        ("emulated", "gfx90a", "int64", 350),
        ("emulated", "gfx1250", "complex64", 250),
        ("host", "gfx950", "float32", 600),
    ],
)
def test_torchs_own_database(mode, target, dtype, least):
    options = "--target", target, "--torch-ops", mode
    program = sys.executable, "-m", "tests.support.operator_database", dtype
    verdicts = json.loads(output(*ROCEMU, "run", *options, "--", *program, cwd=ROOT, timeout=1200))
    assert verdicts["differs"] == {}
    assert len(verdicts["agrees"]) >= least


# The database's samples are all small.
LARGE = {
    "sum": lambda x: (x.sum(), x.sum(0), x.t().mean(0), x.half().float().std()),
    "extremes": lambda x: (*x.round().max(1), x.argmin()),
    "scan": lambda x: x.mul(9).long().flatten().cumsum(0),
    "sort": lambda x: tuple(x.round().sort(dim=1, descending=True, stable=True)),
    "selection": lambda x: (x[x > 2], x.round().unique(), (x > 3).nonzero()),
    "product": lambda x: (x @ x.t(), x[:, :99].t() @ x[:, :70], x[0] @ x.t()),
    "duplicates": lambda x: x[0].long().index_add(0, x.flatten().abs().long(), x.flatten().long()),
}


@pytest.mark.parametrize("name", LARGE)
def test_large_tensors(serve, name):
    serve("emulated")
    agree(LARGE[name], torch.randn(13, 3001), rtol=1e-4, atol=2e-3)


def test_large_results_on_the_host(serve):
    serve("host")
    agree(lambda x: (x.t() * 2, *x.max(0), x.t() @ x, x.softmax(0)), torch.randn(3000, 200))


@pytest.mark.parametrize(
    "target", [pytest.param(name, marks=pytest.mark.postsubmit) for name in ARCHITECTURES]
)
def test_a_training_step_on_each_target(serve, target):
    serve("emulated", target, sanitize="all")
    layers = nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2), nn.Flatten(2), nn.Linear(9, 8)
    reference = nn.Sequential(*layers, nn.TransformerEncoderLayer(8, 2, 16, 0, batch_first=True))
    images, labels = torch.randn(2, 3, 8, 8), torch.tensor([0, 2])

    def gradients(images, labels):
        model = copy.deepcopy(reference).to(images.device)
        functional.cross_entropy(model(images).flatten(1), labels).backward()
        return [parameter.grad for parameter in model.parameters()]

    agree(gradients, images, labels, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", ["e4m3fn", "e5m2", "e4m3fnuz", "e5m2fnuz"])
def test_every_eight_bit_float(serve, name):
    serve("emulated")
    dtype = getattr(torch, f"float8_{name}")
    halves = torch.arange(-(1 << 15), 1 << 15, dtype=torch.int16).view(torch.float16)
    agree(lambda x: x.to(dtype).float(), halves, rtol=0, atol=0)


def test_shapes_and_numbers_compile_nothing(serve):
    gpus = serve("emulated")

    def kernels_after(rows, columns, number):
        x = torch.randn(rows, 2, columns, device="cuda")
        (x.transpose(0, 1) * number).softmax(-1).sum((0, 1)).topk(2)
        return gpus.loaded_kernels

    assert 0 < kernels_after(40, 100, 2) == kernels_after(7, 3, 0.5)


def test_an_index_out_of_range_is_a_fault(serve):
    serve("emulated")
    with pytest.raises(KernelFault, match="check_index"):
        functional.embedding(torch.tensor([3], device="cuda"), torch.ones(3, 2, device="cuda"))


def test_an_operator_without_a_kernel(serve):
    serve("emulated")
    x = torch.eye(2, device="cuda") * 2
    with pytest.raises(Unsupported, match=r"(?s)linalg_inv_ex\(float32\[2, 2\].*torch-fallback="):
        x.inverse()
    serve("emulated", fallback=True)
    before = counts.copy()
    assert x.inverse().neg().tolist() == [[-0.5, 0], [0, -0.5]]
    assert (counts - before)["host"] == 1 <= (counts - before)["emulated"]


DISTRIBUTIONS = {
    "uniform": (lambda x: x.uniform_(1, 3), distributions.Uniform(1.0, 3.0)),
    "normal": (lambda x: x.half().normal_(1, 3), distributions.Normal(1.0, 3.0)),
    "exponential": (lambda x: x.exponential_(2), distributions.Exponential(2.0)),
    "bernoulli": (lambda x: functional.dropout(x, 0.7) * 0.3, distributions.Bernoulli(0.3)),
    "integers": (lambda x: x.long().random_(2), distributions.Bernoulli(0.5)),
    "poisson": (lambda x: torch.poisson(x * 4), distributions.Poisson(4.0)),
    "gamma": (lambda x: torch._standard_gamma(x / 2), distributions.Gamma(0.5, 1.0)),
    "multinomial": (
        lambda x: torch.multinomial(x[:2].cumsum(0), len(x), True),
        distributions.Bernoulli(2 / 3),
    ),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_distributions(serve, name):
    serve("emulated")
    draw, expected = DISTRIBUTIONS[name]
    values = draw(torch.ones(40_000, device="cuda")).cpu().double()
    assert abs(values.mean() - expected.mean) < 5 * expected.stddev / math.sqrt(len(values))
    assert values.var().item() == pytest.approx(expected.variance.item(), rel=0.1)


def test_a_permutation(serve):
    serve("emulated")
    shuffled = torch.randperm(100, device="cuda").tolist()
    assert shuffled != sorted(shuffled) == list(range(100))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("AdamW", {}),
        ("AdamW", {"fused": True, "amsgrad": True}),
        ("Adam", {"fused": True, "weight_decay": 0.1}),
        ("SGD", {"fused": True, "momentum": 0.9, "nesterov": True}),
        ("RMSprop", {}),
    ],
)
def test_optimisers_with_a_gradient_scaler(both_modes, name, options):
    def trained(x):
        weight = nn.Parameter(x.clone())
        optimiser = getattr(torch.optim, name)([weight], lr=0.1, **options)
        scaler = torch.amp.GradScaler(x.device.type, growth_interval=2)
        for factor in 1, math.inf, 2, 1:
            optimiser.zero_grad()
            scaler.scale(weight.square().sum() * factor).backward()
            scaler.step(optimiser)
            scaler.update()
        return weight, scaler.get_scale()

    agree(trained, torch.randn(5))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_recurrent_layers(serve, kind):
    serve("host")
    reference = kind(3, 4)

    def gradients(x):
        model = copy.deepcopy(reference).to(x.device)
        result = model(x)[0]
        return result, torch.autograd.grad(result.square().sum(), list(model.parameters()))

    agree(gradients, torch.randn(5, 2, 3))


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize(
    "fused",
    [
        lambda q, k, v, causal: aten._scaled_dot_product_flash_attention(q, k, v, 0, causal)[0],
        lambda *a: aten._scaled_dot_product_efficient_attention(*a[:3], None, True, 0, a[3])[0],
        lambda *a: aten._flash_attention_forward(
            *(each.transpose(1, 2) for each in a[:3]), None, None, 5, 5, 0, a[3], False
        )[0].transpose(1, 2),
        lambda *a: aten._efficient_attention_forward(
            *(each.transpose(1, 2) for each in a[:3]), *[None] * 5, 0, int(a[3]), True
        )[0].transpose(1, 2),
    ],
)
def test_fused_attention(serve, fused, is_causal):
    def results(*inputs):
        if inputs[0].is_cuda:
            result = fused(*inputs, is_causal)
        else:
            result = functional.scaled_dot_product_attention(*inputs, is_causal=is_causal)
        return result, torch.autograd.grad(result.square().sum(), inputs)

    serve("host")
    agree(results, *(torch.randn(2, 3, 5, 8, requires_grad=True) for _ in range(3)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("function", [torch.softmax, torch.log_softmax])
def test_a_long_softmax_is_as_exact_as_a_sum_by_halves(both_modes, function, dtype):
    x = (4 * torch.randn(3, 128_256)).to(dtype)
    exact = function(x.double(), -1).to(dtype)
    tolerance = 4e-6 if dtype == torch.float32 else torch.finfo(dtype).eps
    assert_close(function(x.cuda(), -1).cpu(), exact, rtol=tolerance, atol=0)


def test_a_zero_divisor_raises_nothing_on_a_gpu(serve):
    serve("emulated")
    agree(lambda x: torch.triu_indices(0, 0, device=x.device), torch.ones(1))
    x = torch.arange(3, device="cuda")
    assert (x % 0).shape == (x // torch.tensor(0)).shape == (3,)
    assert (x[0].int() % 0).dtype == torch.int32

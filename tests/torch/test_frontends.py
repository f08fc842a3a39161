"""The three ways onto the GPU, against CPU torch. `suites/models` covers the other targets."""

import copy
import inspect

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.plugin import require_module

require_module("torch", extra="models")
require_module("iree.compiler", extra="models")

# ruff: noqa: E402
import torch
from torch import nn
from torch.testing import assert_close

from pytest_rocemu.frontends.torch import TorchDevice, Unsupported


@pytest.fixture
def gpu():
    with TorchDevice("gfx942") as device:
        yield device


def names(device):
    return [operator.name for operator in device.operators]


def perceptron():
    return nn.Sequential(nn.Linear(8, 4), nn.ReLU())


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))
        self.register_buffer("scale", torch.full((3,), 2.0), persistent=False)

    def forward(self, x, *, offset, unused):
        self.total += x * self.scale
        return {"shifted": self.total + offset, "same": x, "nothing": x[:0], "count": 3}


def test_export_keeps_weights_out_of_the_module(gpu):
    x, models = torch.randn(2, 8), [perceptron(), perceptron()]
    exported = [gpu.export(model, x) for model in models]
    for on_gpu, model in zip(exported, models, strict=True):
        assert_close(on_gpu(x), model(x))
    assert exported[0].module.compiled == exported[1].module.compiled
    assert names(gpu) == ["Exported Module: Sequential"] * 2
    assert [d for operator in gpu.operators for d in operator.dispatches] == gpu.dispatches != []
    with pytest.raises(RocemuError, match=r"exported for \(float32\[2, 8\]\).*float32\[3, 8\]"):
        exported[0](torch.randn(3, 8))


@pytest.mark.parametrize("form", ["module", pytest.param("program", marks=pytest.mark.postsubmit)])
def test_export_follows_state_keywords_and_structure(gpu, form):
    x, unused, reference, module = torch.randn(3), torch.ones(1), Accumulator(), Accumulator()
    keywords = {"offset": 1.5, "unused": unused}
    if form == "module":
        exported = gpu.export(module, x, keywords)
    else:
        exported = gpu.export(torch.export.export(module, (x,), keywords).run_decompositions())
    for _ in range(2):
        assert_close(exported(x, unused=unused, offset=1.5), reference(x, **keywords))
    with pytest.raises(RocemuError, match="Export it again"):
        exported(x, offset=2.0, unused=unused)


def test_export_refuses_what_cannot_be_compiled(gpu):
    with pytest.raises(Unsupported, match=r"generator.*\.eval\(\)"):
        gpu.export(nn.Dropout(), torch.ones(4))
    with pytest.raises(RocemuError, match=r"use torch\.compile"):
        gpu.export(torch.relu, torch.ones(4))


def test_eager_attributes_kernels_to_operators(gpu):
    model, x, seen = perceptron(), torch.randn(2, 8), []
    gpu.on_operator = seen.append
    with gpu.eager():
        result, line = model(x), inspect.currentframe().f_lineno
        model(x)
    assert_close(result, model(x))
    assert seen == gpu.operators
    assert names(gpu) == ["aten::addmm", "aten::relu"] * 2
    addmm, relu, again, _ = seen
    assert [scope.name for scope in relu.scopes] == [
        "nn.Module.Sequential.forward",
        "nn.Module.ReLU.forward",
        "torch.nn.functional.relu",
    ]
    assert (relu.file, relu.line) == relu.scopes[0][1:3] == (__file__, line)
    assert addmm.scopes[0].call == relu.scopes[0].call != again.scopes[0].call
    assert [dispatch.kernel.startswith("relu") for dispatch in relu.dispatches] == [True]


def test_eager_writes_through_views_and_keeps_strides(gpu):
    def work(x):
        column = x[:, 1]
        assert column.add_(x[:, 2]) is column
        return x, -x.t()

    x = torch.randn(4, 3)
    expected = work(x.clone())
    with gpu.eager():
        result = work(x)
    assert_close(result, expected, check_stride=True)
    assert names(gpu) == ["aten::add_", "aten::neg"]


def test_a_conversion_in_inference_mode_is_no_view(gpu):
    x = torch.randn(5)
    with torch.inference_mode(), gpu.eager():
        result = x.to(torch.bfloat16)
    assert_close(result, x.bfloat16(), rtol=0, atol=0)
    assert len(gpu.dispatches) == 1


def test_a_fallback_is_an_error_until_it_is_allowed(gpu):
    x = torch.tensor([[0.0, 2], [1, 0]])
    with gpu.eager():
        with pytest.raises(Unsupported, match=r"aten::linalg_inv_ex\(float32\[2, 2\]"):
            x.inverse()
        gpu.allow_fallback = True
        assert x.inverse().tolist() == [[0, 1], [0.5, 0]]
        assert x.nonzero().tolist() == [[0, 1], [1, 0]]
        gpu.allow_fallback = ["nonzero"]
        assert x.nonzero().tolist() == [[0, 1], [1, 0]]
    assert list(gpu.fallbacks) == ["aten::linalg_inv_ex", "aten::nonzero"]


def test_cuda_tensors_in_each_way(gpu):
    model, x = perceptron(), torch.randn(2, 8)
    expected = model(x)
    with gpu.activate():
        model, x = model.cuda(), x.cuda()
        results = [model(x), gpu.export(model, x)(x), torch.compile(model, backend="rocemu")(x)]
        with gpu.eager():
            results.append(model(x))
        assert_close(results, [expected.cuda()] * 4)
    assert names(gpu)[2:] == ["aten::addmm", "aten::relu"]
    assert all(operator.dispatches for operator in gpu.operators)


def test_compile_runs_forward_and_backward(gpu):
    model, x = perceptron(), torch.randn(2, 8)
    reference = copy.deepcopy(model)
    with gpu.activate():
        for each in (torch.compile(model, backend="rocemu"), reference):
            each(x).square().sum().backward()
    assert_close([p.grad for p in model.parameters()], [p.grad for p in reference.parameters()])
    assert names(gpu) == ["Torch-Compiled Region: 0/0", "Torch-Compiled Region: 0/0 backward"]
    assert all(operator.dispatches for operator in gpu.operators)


def test_compile_follows_shapes_and_devices(gpu):
    double = torch.compile(lambda x: x + x, backend="rocemu")
    with TorchDevice("gfx1100") as other:
        for device, size in [(gpu, 3), (gpu, 5), (other, 5)]:
            with device.activate():
                assert double(torch.ones(size)).tolist() == [2] * size
    assert (len(gpu.dispatches), len(other.dispatches)) == (2, 1)
    with pytest.raises(RocemuError, match="has no GPU"):
        double(torch.ones(5))


def test_operators_between_graphs_do_not_slip_onto_the_cpu(gpu):
    @torch.compiler.disable
    def untraced(x):
        return -x

    def work(x):
        return untraced(x + x).nonzero()

    x = torch.tensor([0.0, 1, 2])
    with gpu.activate():
        for backend in "rocemu", "eager":
            assert torch.compile(work, backend=backend)(x).tolist() == [[1], [2]]
    assert names(gpu) == ["Torch-Compiled Region: 0/0", "aten::neg", "aten::nonzero"]
    with pytest.raises(Unsupported, match="would run on the CPU"):
        torch.compile(work, backend="rocemu", options={"target": "gfx942"})(x)


def test_a_region_that_iree_refuses_runs_by_operators(gpu):
    noisy, x = torch.compile(lambda x: -torch.rand_like(x), backend="rocemu"), torch.ones(99)
    with gpu.activate(), pytest.warns(match="ran one operator at a time"):
        result = noisy(x)
    assert -1 < result.min() < -0.5 < result.max() <= 0
    assert (names(gpu), gpu.fallbacks) == (["aten::rand_like", "aten::neg"], {})

"""Tensors as the arguments of Triton's kernels, and Inductor's kernels."""

import pytest

from pytest_rocemu import KernelFault, Node
from pytest_rocemu.plugin import require_module

require_module("triton", extra="triton")
require_module("torch", extra="models")

# ruff: noqa: E402
import torch
import triton
import triton.language as tl

from pytest_rocemu.triton import activate

pytestmark = [
    pytest.mark.usefixtures("rocemu_triton"),
    pytest.mark.parametrize("rocemu_target", ["gfx950"], indirect=True),
]


@triton.jit(do_not_specialize=["source", "step", "destination", "count"])
def increment(source, step, destination, count):
    for index in range(count):
        tl.store(destination + index, tl.load(source + index * step) + 1)
        tl.debug_barrier()


def add_one(x, out=None):
    increment[(1,)](x, x.stride(0), x if out is None else out, len(x), num_warps=1)


def test_views_are_updated_in_place():
    matrix = torch.arange(12.0, device="cuda").reshape(3, 4)
    add_one(matrix[:, 3], matrix[0].to("cuda"))
    assert matrix.flatten().tolist() == [4, 8, 12, *range(3, 12)]


def test_one_element_too_far_is_a_fault():
    x, out = torch.zeros(3, device="cuda"), torch.zeros(4, device="cuda")
    with pytest.raises(KernelFault, match="0 bytes past the end"):
        increment[(1,)](x, 1, out, 4, num_warps=1)
    assert out.tolist() == [1, 1, 1, 0]


def test_a_host_tensor_must_be_pinned():
    with pytest.raises(ValueError, match=r"Pointer argument \(at 2\).*\(cpu tensor\?\)"):
        add_one(torch.zeros(1, device="cuda"), torch.zeros(1))
    add_one(x := torch.zeros(2, pin_memory=True))
    assert x.tolist() == [1, 1]


def test_empty_and_reinterpreted_tensors():
    add_one(torch.empty(0, device="cuda"))
    bits = torch.zeros(1, dtype=torch.int32, device="cuda")
    floats = triton.reinterpret(bits, tl.float32)
    increment[(1,)](floats, 1, floats, 1, num_warps=1)
    assert bits.item() == 0x3F800000


@triton.jit
def number_each(table):
    pointer = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(pointer, tl.program_id(0) + 1.0)


def test_a_table_of_pointers():
    first, second = torch.zeros(2, device="cuda"), torch.zeros(2, device="cuda")
    number_each[(2,)](torch.tensor([first.data_ptr(), second[1:].data_ptr()], device="cuda"))
    assert (first.tolist(), second.tolist()) == ([1, 0], [0, 2])


def test_a_kernel_runs_on_the_current_gpu():
    with Node("gfx1100", 2) as node, activate(node):
        x = torch.zeros(2, device="cuda:1")
        with pytest.raises(KernelFault, match="no peer access"):
            add_one(x)
        with torch.cuda.device(x.device):
            add_one(x)
    assert (x.tolist(), len(node[1].dispatches)) == ([1, 1], 1)


def test_a_kernel_in_the_backward_pass():
    class Increment(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            add_one(gradient, out := torch.empty(2, device="cuda"))
            return out

    layer = torch.nn.Linear(2, 2).cuda()
    Increment.apply(layer.bias).sum().backward()
    assert layer.bias.grad.tolist() == [2, 2]


def test_a_graph_keeps_the_memory_of_its_kernels(rocemu_triton):
    x, graph = torch.zeros(2, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        add_one(x, between := torch.empty_like(x))
        add_one(between, x)
        del between
    assert not rocemu_triton.dispatches
    graph.replay()
    graph.replay()
    assert x.tolist() == [4, 4]


def test_triton_sees_an_amd_gpu():
    from triton._internal_testing import is_hip_cdna4

    assert is_hip_cdna4()
    assert triton.runtime.driver.active.get_active_torch_device() == torch.device("cuda:0")


@pytest.mark.parametrize(
    "mode", [None, pytest.param("reduce-overhead", marks=pytest.mark.postsubmit)]
)
def test_inductor_follows_the_target(mode):
    def loss(x):
        return (x.sin() * 2).softmax(1).square().sum()

    compiled, x = torch.compile(loss, mode=mode), torch.randn(4, 300, requires_grad=True)
    expected = torch.autograd.grad(loss(x), x)
    for target in "gfx950", "gfx1100":
        with activate(target) as device:
            torch.testing.assert_close(torch.autograd.grad(compiled(x.cuda()), x), expected)
        assert {each.kernel.partition("_")[0] for each in device.dispatches} == {"triton"}


def test_dynamo_leaves_our_own_python_alone():
    def work(x):
        add_one_by_itself(x)
        return negate_by_itself(x) * 2

    add_one_by_itself = torch.compiler.disable(add_one, recursive=False)
    negate_by_itself = torch.compiler.disable(lambda x: -x, recursive=False)
    torch.compiler.reset()
    assert torch.compile(work, backend="eager")(torch.zeros(2).cuda()).tolist() == [-2, -2]
    compiled = [code().co_filename for code in torch._dynamo.convert_frame.input_codes.seen]
    assert __file__ in compiled and not [file for file in compiled if "/pytest_rocemu/" in file]

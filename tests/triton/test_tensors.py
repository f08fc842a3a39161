"""CPU torch tensors as arguments."""

import mmap

import numpy as np
import pytest

from pytest_rocemu import KernelFault, RocemuError
from pytest_rocemu.plugin import require_module

require_module("triton", extra="triton")
require_module("torch", extra="models")

# ruff: noqa: E402
import torch
import triton
import triton.language as tl

pytestmark = [
    pytest.mark.usefixtures("rocemu_triton"),
    pytest.mark.parametrize("rocemu_target", ["gfx950"], indirect=True),
]


@triton.jit(do_not_specialize=["source", "step", "destination", "count"])
def increment(source, step, destination, count):
    for index in range(count):
        tl.store(destination + index, tl.load(source + index * step) + 1)
        tl.debug_barrier()


def test_strided_views_are_updated_in_place():
    matrix = torch.arange(12.0).reshape(3, 4)
    column = matrix[:, 3]
    increment[(1,)](column, column.stride(0), matrix[0], 3, num_warps=1)
    assert matrix.flatten().tolist() == [4, 8, 12, *range(3, 12)]


@pytest.mark.parametrize("one_storage", [True, False])
def test_aliases_see_each_others_writes(one_storage):
    array = np.zeros(6, np.float32)
    first = torch.from_numpy(array if one_storage else array[:5])
    second = first[1:] if one_storage else torch.from_numpy(array[1:])
    increment[(1,)](first, 1, second, 5, num_warps=1)
    assert array.tolist() == [0, 1, 2, 3, 4, 5]


def test_changes_between_launches_arrive():
    x = torch.zeros(3)
    for value in (5, 7):
        x.numpy()[:] = value
        increment[(1,)](x, 1, x, 3, num_warps=1)
        assert x.tolist() == [value + 1] * 3


def test_one_element_too_far_is_a_fault():
    x, out = torch.zeros(3), torch.zeros(4)
    with pytest.raises(KernelFault, match="0 bytes past the end"):
        increment[(1,)](x, 1, out, 4, num_warps=1)
    assert out.tolist() == [1, 1, 1, 0]


@pytest.mark.filterwarnings("ignore:The given buffer is not writable")
def test_inputs_in_read_only_memory(rocemu_triton):
    x = torch.frombuffer(mmap.mmap(-1, 4096, prot=mmap.PROT_READ), dtype=torch.float32)
    out = rocemu_triton.zeros(2)
    increment[(1,)](x, 1, out, 2, num_warps=1)
    assert out.numpy().tolist() == [1, 1]


def test_empty_reinterpreted_and_meta_tensors():
    increment[(1,)](torch.empty(0), 1, torch.empty(0), 0, num_warps=1)
    bits = torch.zeros(1, dtype=torch.int32)
    floats = triton.reinterpret(bits, tl.float32)
    increment[(1,)](floats, 1, floats, 1, num_warps=1)
    assert bits.item() == 0x3F800000
    with pytest.raises(RocemuError, match="this one is on meta"):
        increment[(1,)](torch.empty(1, device="meta"), 1, torch.empty(1), 1, num_warps=1)


@triton.jit
def number_each(table):
    pointer = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(pointer, tl.program_id(0) + 1.0)


def test_a_table_of_pointers():
    first, second = torch.zeros(2), torch.zeros(2)
    addresses = [first.data_ptr(), second[1:].data_ptr()]
    table = torch.tensor(addresses, device="cuda")
    number_each[(2,)](table)
    assert (first.tolist(), second.tolist(), table.tolist()) == ([1, 0], [0, 2], addresses)


@pytest.mark.parametrize(
    "transfer",
    [
        lambda x: x.cuda(),
        lambda x: x.to("cuda:0"),
        lambda x: x.to(device=torch.device("cuda"), dtype=torch.float32),
        lambda x: x.to(0, torch.float32, True),
        lambda x: torch.zeros_like(x, device="cuda"),
    ],
)
def test_transfers_to_cuda_are_copies(transfer):
    on_host = torch.zeros(2)
    x = transfer(on_host)
    before = x.cpu()
    assert x.is_cuda
    increment[(1,)](x, 1, x, 2, num_warps=1)
    assert (x.tolist(), on_host.tolist(), before.tolist()) == ([1, 1], [0, 0], [0, 0])


def test_choosing_the_gpu():
    torch.cuda.set_device(0)
    torch.set_default_device("cuda")
    x = torch.zeros(2)
    for device in (x.device, x.device.index):
        with torch.cuda.device(device):
            increment[(1,)](x, 1, x, 2, num_warps=1)
    assert x.tolist() == [2, 2]


def test_modules_and_autograd_on_cuda():
    class Increment(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            out = torch.empty(2, device="cuda")
            increment[(1,)](gradient, gradient.stride(0), out, 2, num_warps=1)
            return out

    layer = torch.nn.Linear(2, 2).cuda().to("cuda")
    Increment.apply(layer.bias).sum().backward()
    assert layer.bias.grad.tolist() == [2, 2]

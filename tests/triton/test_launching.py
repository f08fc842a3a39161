"""Arguments, output and targets, as Triton's users meet them."""

import os
import typing
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pytest_rocemu import Device, KernelFault, RocemuError
from pytest_rocemu.cache import cache_folder
from pytest_rocemu.plugin import require_module

require_module("triton", extra="triton")

# ruff: noqa: E402
import triton
import triton.language as tl
from triton.compiler.compiler import max_shared_mem
from triton.runtime import driver
from triton.tools.tensor_descriptor import TensorDescriptor

from pytest_rocemu.triton import activate
from pytest_rocemu.workloads.triton import elementwise, references


@pytest.fixture
def gpu():
    with activate("gfx950") as device:
        yield device


@triton.jit
def store_scalars(
    out, a: tl.int8, b: tl.uint16, c, d, e, f: tl.float16, g: tl.bfloat16, h, i: tl.float64, one
):
    values = (a, b, c, d, e, f, g, h, i, one)
    for index in tl.static_range(len(values)):
        tl.store(out + index, values[index])


def test_scalars_of_every_type(gpu):
    values = [-3, 65535, True, -(2**40), 2**63, 0.25, -1.5, 1e300, 0.1, 1]
    out = gpu.zeros(len(values), np.float64)
    store_scalars[(1,)](out, *values)
    assert out.numpy().tolist() == [*values[:7], np.inf, *values[8:]]


@triton.jit
def widen(out, pointers, descriptor):
    tl.store(out, tl.load(pointers[0]).to(tl.float32))
    tl.store(out + 1, tl.max(descriptor.load([0]).to(tl.float32)))


def test_fp8_types_are_told_apart(gpu):
    for dtype in (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e4m3fnuz):
        x, out = gpu.to_device(np.full(16, 3, dtype)), gpu.zeros(2)
        widen[(1,)](out, (x,), TensorDescriptor.from_tensor(x, [16]))
        assert_array_equal(out.numpy(), 3)


class Source(typing.NamedTuple):
    pointer: typing.Any
    steps: typing.Any


@triton.jit
def gather_tuples(out, source, absent):
    index = tl.arange(0, 4)
    if absent is None:
        tl.store(out + index * source.steps[0], tl.load(source.pointer + index * source.steps[1]))


def test_nested_tuples_with_constants_inside(gpu):
    out = gpu.zeros(4, np.int32)
    gather_tuples[(1,)](out, Source(gpu.to_device(np.arange(12, dtype=np.int32)), (1, 3)), None)
    assert_array_equal(out.numpy(), [0, 3, 6, 9])


@triton.jit
def report(x, limit):
    value = tl.load(x + tl.arange(0, 64))
    tl.device_assert(value < limit, "over the limit")
    tl.device_print("value", value)


def test_device_print_and_assert(gpu, capsys):
    x = gpu.to_device(np.arange(100, 164, dtype=np.int32))
    report[(1,)](x, 164, debug=True, num_warps=1)
    lines = capsys.readouterr().out.splitlines()
    assert lines == [f"pid (0, 0, 0) idx ({i:2}) value: {100 + i}" for i in range(64)]
    with pytest.raises(KernelFault, match="over the limit"):
        report[(1,)](x, 163, debug=True, num_warps=1)


def test_an_overrun_names_the_line(gpu):
    x = gpu.zeros(1024)
    with pytest.raises(KernelFault, match=r"(?s)out-of-bounds.*elementwise\.py:\d+"):
        elementwise.add_kernel[(2,)](x, x, x, 1040, 1024)


def test_a_buffer_of_another_device_is_refused(gpu):
    with Device("gfx950") as other, pytest.raises(RocemuError, match="another device"):
        x = other.zeros(1024)
        elementwise.add_kernel[(1,)](x, x, x, 1024, 1024)


def test_empty_grids_hooks_and_compiled_kernels(gpu):
    x, names = gpu.to_device(np.ones(1024, np.float32)), []
    compiled = elementwise.add_kernel[(0,)](x, x, x, 1024, 1024)
    assert not gpu.dispatches
    hook = lambda metadata: names.append(metadata.get()["name"])  # noqa: E731
    triton.knobs.runtime.launch_enter_hook.add(hook)
    try:
        compiled[1, 1, 1](x, x, x, 1024, 1024)
    finally:
        triton.knobs.runtime.launch_enter_hook.remove(hook)
    assert names == ["add_kernel"]
    assert_array_equal(x.numpy(), 2)
    assert f".vgpr_count:     {compiled.n_regs}\n" in compiled.asm["amdgcn"]


def test_do_bench(gpu):
    x = gpu.zeros(1024)
    launch = lambda: elementwise.add_kernel[(1,)](x, x, x, 1024, 1024)  # noqa: E731
    low, high = triton.testing.do_bench(launch, warmup=1, rep=2, quantiles=[0.2, 0.8])
    assert 0 < low <= high
    assert len(gpu.dispatches) > 6


def test_a_cooperative_grid_must_be_resident(gpu):
    x = gpu.zeros(1024)
    elementwise.add_kernel[(1,)](x, x, x, 1024, 1024, launch_cooperative_grid=True)
    with pytest.raises(RocemuError, match="holds 2048 of these workgroups, not 2049"):
        elementwise.add_kernel[(2049,)](x, x, x, 1024, 1024, launch_cooperative_grid=True)


def test_each_target_has_its_own_limit_of_lds():
    for name in "gfx942", "gfx950", "gfx942":
        with activate(name) as device:
            x = device.zeros(1024)
            elementwise.add_kernel[(1,)](x, x, x, 1024, 1024)
            assert max_shared_mem(0) == device.target.lds_bytes


def test_targets_alternate_and_nest():
    def architecture(device):
        x = device.to_device(np.ones(1024, np.float32))
        compiled = elementwise.add_kernel[(1,)](x, x, x, 1024, 1024)
        assert_array_equal(x.numpy(), 2)
        return compiled.metadata.target.arch

    before = driver._active
    with activate("gfx950") as outer:
        assert architecture(outer) == "gfx950"
        for name in ("gfx1250", "gfx950"):
            with activate(name) as inner:
                assert architecture(inner) == name
        assert architecture(outer) == "gfx950"
    assert driver._active is before


def test_the_cache_is_ours_unless_the_user_chose_one(monkeypatch, tmp_path):
    for name in ("TRITON_CACHE_DIR", "TRITON_HOME"):
        monkeypatch.delenv(name, raising=False)
    with activate("gfx950"):
        assert Path(triton.knobs.cache.dir).is_relative_to(cache_folder())
        assert "TRITON_CACHE_DIR" not in os.environ
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    with activate("gfx950"):
        assert triton.knobs.cache.dir == str(tmp_path)


def test_the_interpreter_is_refused(monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "1")
    with pytest.raises(RocemuError, match="TRITON_INTERPRET"), activate("gfx950"):
        pass


@triton.jit
def copy_block(source, destination, RANK: tl.constexpr):
    place = (1,) * (RANK - 1) + (16,)
    destination.store((0,) * RANK, source.load(place))


@pytest.mark.parametrize(
    "rank", [3, *(pytest.param(rank, marks=pytest.mark.postsubmit) for rank in (1, 2, 4, 5))]
)
@pytest.mark.parametrize("target", ["gfx950", "gfx1250"])
def test_host_descriptors_pad_with_zeros(target, rank):
    shape, block = (3, 4, 3, 6, 40)[-rank:], [2, 2, 2, 8, 32][-rank:]
    x = references.normal(0, shape)
    with activate(target) as device:
        out = device.to_device(np.ones(block, np.float32))
        pair = (TensorDescriptor.from_tensor(t, block) for t in (device.to_device(x), out))
        copy_block[(1,)](*pair, rank)
        copied = out.numpy()
    starts = (1,) * (rank - 1) + (16,)
    window = tuple(slice(start, start + size) for start, size in zip(starts, block, strict=True))
    assert_array_equal(copied, np.pad(x, [(0, size) for size in block])[window])


def test_a_cluster_shares_a_program():
    x = references.normal(0, 10_000)
    with activate("gfx1250") as device:
        total = device.to_device(x)
        elementwise.add_kernel[(3,)](total, total, total, x.size, 4096, num_ctas=4)
        assert_array_equal(total.numpy(), x + x)
        assert device.dispatches[-1].grid == (12, 1, 1)

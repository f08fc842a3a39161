"""Every collective, data type and reduction against NumPy."""

import ml_dtypes
import numpy as np
import pytest

from pytest_rocemu.hip import library_folder
from pytest_rocemu.library.node import REDUCIBLE_TYPES, REDUCTIONS

COUNTS = (0, 1, 7, 1031)
ON_RANKS = pytest.mark.parametrize("rocemu_node", [2, 3, 4, 8], indirect=True)


def inputs(node, count):
    """Whole numbers, whose sums are exact in any order: on the host, and on each GPU."""
    random = np.random.default_rng(count)
    host = random.integers(-1000, 1000, (len(node), count)).astype(np.float32)
    return host, [gpu.to_device(row) for gpu, row in zip(node, host, strict=True)]


def own_shares(buffers):
    count = len(buffers[0]) // len(buffers)
    return [buffer[rank * count : (rank + 1) * count] for rank, buffer in enumerate(buffers)]


def inside_wholes(node, buffers):
    """Buffers with a share for each rank, and their own shares, which hold `buffers`."""
    wholes = [gpu.zeros(len(buffers[0]) * len(node)) for gpu in node]
    return wholes, [s.copy_from(b) for s, b in zip(own_shares(wholes), buffers, strict=True)]


def check(buffers, expected):
    np.testing.assert_array_equal([buffer.numpy() for buffer in buffers], expected, strict=True)


def all_reduce(node, count, in_place):
    host, buffers = inputs(node, count)
    check(node.all_reduce(buffers, out=buffers if in_place else None), [host.sum(0)] * len(node))
    check(buffers, [host.sum(0)] * len(node) if in_place else host)


def reduce(node, count, in_place):
    (host, buffers), root = inputs(node, count), len(node) - 1
    check(
        [node.reduce(buffers, "max", root, out=buffers[root] if in_place else None)], [host.max(0)]
    )
    check(buffers[:root], host[:root])


def reduce_scatter(node, count, in_place):
    host, buffers = inputs(node, count * len(node))
    results = node.reduce_scatter(buffers, out=own_shares(buffers) if in_place else None)
    check(results, np.split(host.sum(0), len(node)))


def broadcast(node, count, in_place):
    host, buffers = inputs(node, count)
    check(node.broadcast(buffers[1], out=buffers if in_place else None), [host[1]] * len(node))


def all_gather(node, count, in_place):
    host, buffers = inputs(node, count)
    out, buffers = inside_wholes(node, buffers) if in_place else (None, buffers)
    check(node.all_gather(buffers, out=out), [host.ravel()] * len(node))


def gather(node, count, in_place):
    host, buffers = inputs(node, count)
    out, buffers = inside_wholes(node, buffers) if in_place else (None, buffers)
    check([node.gather(buffers, root=1, out=out and out[1])], [host.ravel()])


def scatter(node, count, in_place):
    host, buffers = inputs(node, count * len(node))
    results = node.scatter(buffers[1], out=own_shares(buffers) if in_place else None)
    check(results, np.split(host[1], len(node)))


def all_to_all(node, count, in_place):
    ranks = len(node)
    host, buffers = inputs(node, count * ranks)
    expected = host.reshape(ranks, ranks, count).swapaxes(0, 1).reshape(host.shape)
    check(node.all_to_all(buffers, out=buffers if in_place else None), expected)


def send(node, count, in_place):
    host, buffers = inputs(node, count)
    check([node.send(buffers[-1], to=0, out=buffers[0] if in_place else None)], [host[-1]])


COLLECTIVES = (
    *(all_reduce, reduce, reduce_scatter, broadcast),
    *(all_gather, gather, scatter, all_to_all, send),
)


@ON_RANKS
@pytest.mark.parametrize("collective", COLLECTIVES)
def test_collective(rocemu_node, collective):
    for count in COUNTS:
        for in_place in (False, True):
            collective(rocemu_node, count, in_place)


def reduced(values, op):
    """Integers wrap. Small floats are combined in float32, and rounded once."""
    dtype, ranks = values.dtype, len(values)
    is_integer = dtype.kind in "iu"
    wide = values if is_integer or dtype == np.float64 else values.astype(np.float32)
    combine = {"prod": np.multiply, "max": np.fmax, "min": np.fmin}.get(op, np.add)
    with np.errstate(all="ignore"):
        wide = wide if is_integer else wide * 1  # NumPy's fmax ignores only quiet NaNs.
        total = combine.accumulate(wide, dtype=wide.dtype)[-1]
        if op == "avg":
            total = (total - np.fmod(total, ranks)) // ranks if is_integer else total / ranks
        if not is_integer and dtype.itemsize == 1:
            largest = float(ml_dtypes.finfo(dtype).max)
            total = np.where(np.isinf(total), total, total.clip(-largest, largest))
        return total.astype(dtype)


def any_bits(dtype, ranks):
    """Every pair of bytes, or random bits with neighbours of one magnitude among them."""
    random = np.random.default_rng(0)
    if dtype.itemsize == 1:
        first, second = np.indices((256, 256), np.uint8).reshape(2, -1)
        return np.stack([first, second, *[random.permutation(first)] * (ranks - 2)]).view(dtype)
    values = random.integers(0, 256, (ranks, 999 * dtype.itemsize), np.uint8).view(dtype)
    values[:, :500] = random.uniform(0, 100, (ranks, 500)).astype(dtype)
    return values


@pytest.mark.parametrize(
    "type_name",
    [
        pytest.param(name, marks=[] if name == "float32" else [pytest.mark.postsubmit])
        for name in REDUCIBLE_TYPES
    ],
)
def test_reductions(rocemu_node, type_name):
    check_reductions(rocemu_node(3), type_name)


@pytest.mark.plat_cdna4_rocm
@pytest.mark.parametrize("type_name", ["int8", "int64", "float16", "bfloat16", "float8_e4m3fn"])
def test_reductions_of_two(rocemu_node, type_name):
    check_reductions(rocemu_node, type_name)


def check_reductions(node, type_name):
    values = any_bits(np.dtype(type_name), len(node))
    comparable = values.dtype if values.dtype.kind in "iu" else np.float64
    buffers = [gpu.to_device(row) for gpu, row in zip(node, values, strict=True)]
    for op in REDUCTIONS:
        with np.errstate(invalid="ignore"):
            expected = reduced(values, op).astype(comparable)
            for result in node.all_reduce(buffers, op):
                np.testing.assert_array_equal(result.numpy().astype(comparable), expected, op)


@pytest.mark.parametrize("offset", [0, 1, 4])
def test_copies_of_any_type_and_alignment(rocemu_node, offset):
    host = np.random.default_rng(offset).integers(0, 256, (2, 70_001), np.uint8)
    buffers = [gpu.to_device(row)[offset:] for gpu, row in zip(rocemu_node, host, strict=True)]
    check(rocemu_node.all_gather(buffers), [host[:, offset:].ravel()] * 2)


@pytest.mark.parametrize("gpus", [3, pytest.param(8, marks=pytest.mark.postsubmit)])
def test_native_program(rocemu_run, gpus):
    """The C API, from a program that checks its own results."""
    program = library_folder() / "rccl-UnitTests"
    fewest = 2 if gpus == 8 else gpus
    result = rocemu_run(program, gpus=gpus, env={"UT_MIN_GPUS": fewest}, check=True)
    assert result.stdout.endswith("[  PASSED  ] 17 tests.\n")
    assert {dispatch.gpu for dispatch in result.dispatches} == set(range(gpus))

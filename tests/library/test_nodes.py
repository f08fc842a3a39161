"""Several GPUs from Python. `suites/rccl` checks the collectives' results."""

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault, Node, RocemuError
from tests.support.docs import code_blocks

pytestmark = pytest.mark.plat_cdna4_rocm

INCREMENT = "__global__ void increment(int *x) { x[threadIdx.x] += 1; }"


def ones(node, count=4, dtype=np.float32):
    return [gpu.to_device(np.ones(count, dtype)) for gpu in node]


def test_the_fixture_is_two_gpus_and_makes_more(rocemu_node, rocemu_target):
    assert (len(rocemu_node), len(rocemu_node(8))) == (2, 8)
    assert all(isinstance(gpu, Device) and gpu.target == rocemu_target for gpu in rocemu_node)
    assert rocemu_node[-1].index == 1
    with pytest.raises(RocemuError, match="from 1 to 8"):
        rocemu_node(9)


def test_a_peer_is_out_of_reach_without_access(rocemu_node):
    first, second = rocemu_node
    x = second.zeros(4, np.int32)

    def increment(gpu, buffer):
        return gpu.compile(INCREMENT)["increment"].launch(1, 4, (buffer,))

    with pytest.raises(KernelFault, match=r"memory of GPU 1 .* GPU 0 has no peer access"):
        increment(first, x)
    rocemu_node.enable_peer_access(first, second)
    assert increment(first, x).gpu == 0
    increment(first, second.zeros(4, np.int32))
    with pytest.raises(KernelFault, match="GPU 1 has no peer access"):
        increment(second, first.zeros(4, np.int32))
    rocemu_node.disable_peer_access()
    with pytest.raises(KernelFault, match="no peer access"):
        increment(first, x)
    assert increment(second, x).gpu == 1
    np.testing.assert_array_equal(x.numpy(), 2)


def test_peer_copies_need_no_access(rocemu_node):
    x = rocemu_node[0].to_device(np.arange(5))
    np.testing.assert_array_equal(rocemu_node[1].to_device(x).numpy(), range(5))
    np.testing.assert_array_equal(rocemu_node[1].empty(5, int).copy_from(x).numpy(), range(5))


def test_one_gpus_garbage_does_not_fill_the_shared_memory_limit(rocemu_target):
    with Node(rocemu_target, memory_limit=10 << 20) as node:
        for gpu in node:
            assert not gpu.zeros(6 << 20, np.uint8).numpy().any()


def test_collectives_are_dispatches_with_counters(rocemu_target):
    with Node(rocemu_target, counters=True) as node:
        node.all_reduce(ones(node, 64))
        for gpu in node:
            names = [dispatch.kernel for dispatch in gpu.dispatches]
            assert names == ["rocemu_rccl_reduce_float32", "rocemu_rccl_copy"]
        assert [dispatch.counters["SQ_WAVES"] for dispatch in node.dispatches] == [4, 4, 4, 4]


@pytest.mark.postsubmit
def test_the_sanitizers_find_nothing_in_our_kernels(rocemu_target):
    with Node(rocemu_target, 3, sanitize="all") as node:
        buffers = ones(node, 999)
        results = node.all_to_all(node.all_reduce(buffers), out=buffers)
        np.testing.assert_array_equal(results, 3)


def test_the_manuals_example(rocemu_node):
    (example,) = code_blocks("docs/multi-gpu.md", "python")
    exec(example, names := {})
    names["test_all_reduce"](rocemu_node)


def test_shapes_split_and_join_on_the_first_axis(rocemu_node):
    buffers = ones(rocemu_node, (4, 3))
    assert rocemu_node.all_gather(buffers)[1].shape == (8, 3)
    assert rocemu_node.reduce_scatter(buffers)[1].shape == (2, 3)


def test_buffers_may_overlap_in_any_way(rocemu_node):
    wholes = [gpu.to_device(np.arange(5001, dtype=np.float32)) for gpu in rocemu_node]
    results = rocemu_node.all_reduce([w[:-1] for w in wholes], out=[w[1:] for w in wholes])
    np.testing.assert_array_equal(results, [2 * np.arange(5000)] * 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda node: node.all_reduce(ones(node)[:1]), "list of 2 buffers"),
        (lambda node: node.all_reduce(ones(node)[::-1]), "rank 0 is on GPU 1"),
        (lambda node: node.all_reduce([np.ones(4)] * 2), "ndarray is not one"),
        (lambda node: node.all_reduce([ones(node)[0], ones(node, 5)[1]]), "rank 0 has .* rank 1"),
        (lambda node: node.all_reduce(ones(node), "xor"), "op must be"),
        (lambda node: node.all_reduce(ones(node, 4, np.int16)), "cannot reduce int16"),
        (lambda node: node.all_gather(ones(node), out=ones(node)), r"result is float32 \(8,\)"),
        (lambda node: node.all_to_all(ones(node, 3)), "does not divide by 2"),
        (lambda node: node.gather(ones(node), root=2), "not one of this node's GPUs"),
    ],
)
def test_refusals(rocemu_node, call, message):
    with pytest.raises(RocemuError, match=message):
        call(rocemu_node)
    np.testing.assert_array_equal(rocemu_node.reduce(ones(rocemu_node)).numpy(), 2)

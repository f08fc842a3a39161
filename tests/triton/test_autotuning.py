import numpy as np
import pytest

from pytest_rocemu import KernelFault
from pytest_rocemu.plugin import require_module

require_module("triton", extra="triton")

# ruff: noqa: E402
import triton
import triton.language as tl

from pytest_rocemu.triton import Sweep, activate


@triton.jit
def add_mark(total, count, MARK: tl.constexpr):
    tl.static_assert(MARK > 0)
    tl.atomic_add(total + MARK // 100, MARK)


def tuned(marks, **options):
    configs = [triton.Config({"MARK": mark}) for mark in marks]
    return triton.autotune(configs, key=["count"], **options)(add_mark)[(1,)]


def never(*args, **kwargs):
    raise AssertionError("a clock was consulted")


@pytest.mark.parametrize("options", [{}, {"do_bench": never, "cache_results": True}])
def test_it_stops_at_the_first_that_fits(options):
    launch = tuned([0, 10, 1], **options)
    for _ in range(2):  # The second block inherits no choice.
        with activate("gfx950") as device:
            total = device.zeros(1, np.int32)
            launch(total, 2)
            assert total.numpy() == 10 + 10
            launch(total, 2)
            assert total.numpy() == 10 + 10 + 10


@pytest.mark.parametrize(("option", "expected"), [("restore_value", 15), ("reset_to_zero", 10)])
def test_buffers_are_restored_and_reset(option, expected):
    with activate("gfx950") as device:
        total = device.to_device(np.array([5], np.int32))
        tuned([10, 1], **{option: ["total"]})(total, 2)
        assert total.numpy() == expected


def test_a_fault_names_its_configuration():
    with activate("gfx950") as device, pytest.raises(KernelFault, match="add_mark with MARK: 100"):
        tuned([100, 10])(device.zeros(1, np.int32), 2)


def test_a_sweep_gives_each_a_turn():
    launch, sweep, totals = tuned([10, 0, 1], reset_to_zero=["total"]), Sweep(), []
    while not totals or sweep.advance():
        with activate("gfx950", sweep=sweep) as device:
            launch(total := device.zeros(1, np.int32), 2)
            totals.append(total.numpy().item())
            assert len(device.dispatches) == 2
    assert totals == [10, 1, 1]

"""What is on when nobody asks: poison, bounded checks, and a summary of what ran."""

import os

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault, RocemuError

POISON = 0x7FD9FEA7
SOURCE = """
__global__ void peek(const int *x, long at, int *out) { *out = x[at]; }
__global__ void poke(int *x, long at) { x[at] = 1; }
__global__ void from_lds(int *out) {
  __shared__ volatile int tile[64];
  out[blockIdx.x * 64 + threadIdx.x] = tile[threadIdx.x];
  tile[threadIdx.x] = 0;
}
__global__ void from_scratch(int *out, int at) {
  volatile int local[64];
  out[blockIdx.x * 64 + threadIdx.x] = local[at];
  local[at] = 0;
}
__global__ void race_at(int *x, int first) {
  int group = blockIdx.x == first + 1 ? first : blockIdx.x;
  x[group * 64 + threadIdx.x] = blockIdx.x + 1;
}"""


@pytest.mark.parametrize("sanitize", [(), "none"])
def test_lds_and_scratch_are_poisoned_for_every_workgroup(target, sanitize):
    with Device(target, sanitize=sanitize) as device:
        module = device.compile(SOURCE)
        for name, rest in {"from_lds": (), "from_scratch": (9,)}.items():
            out = device.zeros(50 * 64, np.uint32)
            module[name].launch(50, 64, (out.address, *rest))
            assert (out.numpy() == POISON).all()


@pytest.mark.parametrize("count", [5, 1 << 20, 1 << 30])
def test_fresh_memory_is_poison_to_kernels_and_to_the_host(count):
    with Device("gfx950", memory_limit=8 << 30) as device:
        module, out = device.compile(SOURCE), device.zeros(1, np.int32)
        x, middle = device.empty(count, np.int32), count // 2
        module["peek"].launch(1, 1, (x, count - 1, out))
        module["poke"].launch(1, 1, (x, middle))
        x[0] = 2
        assert out.numpy()[0] == POISON
        assert x[middle - 1 : middle + 2].numpy().tolist() == [POISON, 1, POISON]
        assert x[:2].numpy().tolist() == [2, POISON]
        assert x[count // 4 :][:1].numpy()[0] == POISON


def test_a_large_allocation_commits_only_what_is_touched():
    def committed():
        paths = (f"/proc/{device.client.emulator.pid}/fd/{name}" for name in os.listdir(folder))
        return sum(os.stat(p).st_blocks * 512 for p in paths if "rocemu-device" in os.readlink(p))

    with Device("gfx950", memory_limit=8 << 30) as device:
        poke = device.compile(SOURCE)["poke"]
        folder = f"/proc/{device.client.emulator.pid}/fd"
        before = committed()
        poke.launch(1, 1, (x := device.empty(1 << 30, np.int32), 12345678))
        assert x[12345678] == 1
        assert 0 < committed() - before < 4 << 20


def test_the_default_checks_see_the_start_of_a_launch_and_named_ones_all():
    def launch(first, **options):
        with Device("gfx950", **options) as device:
            x = device.empty(64 * 50_000, np.int32)
            return device.compile(SOURCE)["race_at"].launch(50_000, 64, (x, first))

    dispatch = launch(49_000)
    assert dispatch.checks == ("hazard", "race", "wait")
    assert dispatch.checked_in_part == ("race", "wait")
    assert launch(-5, sanitize="race").checked_in_part == ("wait",)
    assert launch(3, sanitize="none").checks == ()
    for first, options in (3, {}), (3, {"threads": 4}), (49_000, {"sanitize": "race"}):
        with pytest.raises(KernelFault, match="race: write"):
            launch(first, **options)


def test_only_a_single_element_has_a_truth_value():
    with Device("gfx950") as device:
        x = device.to_device(np.array([0, 3]))
        assert x[1] and not x[0]
        with pytest.raises(RocemuError, match=r"any\(\)"):
            bool(x)


OWN_DEVICES = """
    import pytest
    from pytest_rocemu import Device, Node

    def race(device):
        source = "__global__ void k(int *x) { *x = blockIdx.x + 1; }"
        return device.compile(source)["k"].launch(2, 64, (device.zeros(1, "i4"),))

    @pytest.fixture(scope="module")
    def shared():
        with Device("gfx950") as device:
            yield device

    def test_device():
        assert race(Device("gfx950")).checks == ()

    def test_node():
        assert race(Node("gfx950", 2)[1]).checks == ()

    @pytest.mark.rocemu_sanitize("race")
    def test_marked(shared):
        race(shared)  # Other tests use it too, so it does not have this one's marker.
        with pytest.raises(Exception, match="race: write"):
            race(Device("gfx950"))

    def test_its_own_checks_add():
        with pytest.raises(Exception, match="race: write"):
            race(Device("gfx950", sanitize="race"))

    def test_idle(rocemu): rocemu.zeros(4)
    def test_idle_with_its_own(): Device("gfx950").close()
    def test_without_a_device(): pass
"""


@pytest.mark.parametrize("workers", ["0", "2"])
def test_options_reach_a_test_s_own_devices_and_the_summary_counts_them(pytester, workers):
    pytester.makepyfile(OWN_DEVICES)
    options = "--rocemu-target=gfx950", "--rocemu-sanitize=none", "-n", workers
    result = pytester.runpytest_subprocess(*options)
    result.assert_outcomes(passed=7)
    idle = "2 of its tests took a device and passed without launching"
    result.stdout.fnmatch_lines([f"gfx950 ran 5 launches; {idle}", "checks: race in 2 launches"])


def test_a_launch_can_be_required(pytester):
    pytester.makepyfile(OWN_DEVICES)
    options = "--rocemu-target=gfx950", "--rocemu-sanitize=none", "--rocemu-require-launch"
    result = pytester.runpytest_subprocess(*options)
    result.assert_outcomes(passed=5, failed=2)
    result.stdout.fnmatch_lines(["FAILED *test_idle[[]gfx950]*", "FAILED *test_idle_with_its_own*"])

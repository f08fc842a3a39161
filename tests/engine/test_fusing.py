"""Fused and unfused code give the same bits and the same counters."""

import re
import uuid

import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields

from pytest_rocemu import Buffer, Device, KernelFault
from pytest_rocemu.plugin import require_module
from pytest_rocemu.workloads.kernels import WORKLOADS
from tests.support.random_c import programs

MACHINES = [("gfx950", 64), ("gfx1100", 32), ("gfx1250", 32)]
SAMPLE = ("transpose", "softmax", "black_scholes")


@pytest.fixture
def both_ways(monkeypatch):
    """Run `work(device)` unfused and fused, and compare all that is read back or counted."""
    read_back, numpy = [], Buffer.numpy
    monkeypatch.setattr(Buffer, "numpy", lambda b: read_back.append(numpy(b)) or numpy(b))

    def observe(target, work, policy, counters):
        monkeypatch.setenv("ROCEMU_FUSE", policy)
        read_back.clear()
        with Device(target, threads=1, counters=counters) as device:
            work(device)
            counted = [(each.instructions, each.counters) for each in device.dispatches]
        # NumPy does not copy the padding between a record's fields.
        return [repack_fields(array).tobytes() for array in read_back], counted

    def compare(target, work):
        # Counting changes how instructions are grouped, so results are compared without it too.
        for counters in False, True:
            unfused = observe(target, work, "never", counters)
            assert unfused[0] and unfused == observe(target, work, "always", counters)

    return compare


def marked(machine, case, is_quick):
    marks = () if is_quick and machine == MACHINES[0] else pytest.mark.postsubmit
    return pytest.param(*machine, case, marks=marks)


@pytest.mark.parametrize(
    ("arch", "wave_size", "name"),
    [marked(machine, name, name in SAMPLE) for machine in MACHINES for name in WORKLOADS],
)
def test_workloads(both_ways, arch, wave_size, name):
    both_ways(arch, lambda device: WORKLOADS[name].run(device, wave_size))


@pytest.mark.parametrize(
    ("arch", "wave_size", "seed"),
    [marked(machine, seed, False) for machine in MACHINES for seed in range(600, 608)],
)
def test_random_programs(both_ways, arch, wave_size, seed):
    def run(device):
        source = "#define IS_KEPT(x) 1  // NaNs too\n" + programs.translation_unit([seed])
        level = str(1 + seed % 3)
        module = device.compile(source, language="c", optimize=level, wave_size=wave_size)
        out = device.zeros((programs.GRID * programs.BLOCK, len(programs.OUTPUTS)), np.uint64)
        args = device.to_device(programs.inputs(seed)), out
        module[programs.kernel_name(seed)].launch(programs.GRID, programs.BLOCK, args)
        out.numpy()

    both_ways(arch, run)


def test_observers_see_a_tensor_copy(both_ways):
    require_module("triton", extra="triton")
    from pytest_rocemu.triton import activate
    from pytest_rocemu.workloads.triton.descriptors import tensor_load_matmul

    def run(device):
        with activate(device):
            tensor_load_matmul(device, *np.ones((2, 64, 64), np.float16))
        if counters := device.dispatches[-1].counters:
            assert counters["TCP_TOTAL_READ"] >= 2 * 64 * 64 * 2 / 16  # A lane reads 16 at most.

    both_ways("gfx1250", run)


LATE_FAULTS = {
    "race": "shared[0] = sum; sum += shared[0];",
    "out-of-bounds": "out[threadIdx.x + 1] = sum;",
}


@pytest.mark.parametrize("kind", LATE_FAULTS)
def test_a_verdict_does_not_depend_on_when_fusing_ends(monkeypatch, kind):
    source = f"""__global__ void late(unsigned *out, int rounds, int bad) {{
      __shared__ volatile unsigned shared[1];
      unsigned sum = threadIdx.x + {uuid.uuid4().int % 2**32}u;  // so that no cache knows it
      for (int round = 0; round < rounds; round++) {{
        sum = sum * 31 + round;
        if (round == bad) {{ {LATE_FAULTS[kind]} }}
      }}
      out[threadIdx.x] = sum;
    }}"""
    reports = set()
    for policy in "hot", "hot", "never", "always":  # The second finds it compiled.
        monkeypatch.setenv("ROCEMU_FUSE", policy)
        with Device("gfx950", threads=1) as device, pytest.raises(KernelFault, match=kind) as fault:
            arguments = device.zeros(128, np.uint32), 20_000, 19_000
            device.compile(source)["late"].launch(1, 128, arguments)
        reports.add(re.sub(r"0x[0-9a-f]{8,}", "", str(fault.value)))
    assert len(reports) == 1

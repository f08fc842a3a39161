"""Each way to move a wave's data gives what NumPy's indexing does, on old hosts too."""

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault

TYPES = {"char": 1, "short": 2, "int": 4, "int2": 8, "int3": 12, "int4": 16}
SOURCE = "".join(
    f"""__global__ void copy_{name}({name} *to, const {name} *from, int *writes, int *reads) {{
      int i = threadIdx.x;
      if (reads[i] >= 0) to[writes[i]] = from[reads[i]];
    }}"""
    for name in TYPES
)
LANES = np.arange(64, dtype=np.int32)
PLACES = {
    "one run": LANES + 3,
    "runs of eight": LANES // 8 * 20 + LANES % 8,
    "a run with the right ends": np.int32([0, *range(62, 0, -1), 63]),
    "strided": LANES * 3,
}
READS = PLACES | {
    "one place a run": LANES // 8 * 5,
    "all but one lane": np.where(LANES == 21, -1, LANES),
}


def check_every_pattern(device):
    module = device.compile(SOURCE)
    for name, size in TYPES.items():
        data = np.random.default_rng(size).integers(1, 256, (200, size), np.uint8)
        for reads in READS.values():
            for writes in PLACES.values():
                result, expected = device.zeros(data.shape, np.uint8), np.zeros_like(data)
                arguments = result, *map(device.to_device, (data, writes, reads))
                module[f"copy_{name}"].launch(1, 64, arguments)
                expected[writes[reads >= 0]] = data[reads[reads >= 0]]
                np.testing.assert_array_equal(result.numpy(), expected, name)


@pytest.mark.parametrize("arch", ["gfx950", "gfx1100"])
def test_every_pattern(arch):
    with Device(arch) as device:
        check_every_pattern(device)


@pytest.mark.postsubmit
@pytest.mark.parametrize("processor", ["x86-64-v2", "x86-64-v3"])
def test_every_pattern_on_an_older_host(processor, monkeypatch):
    monkeypatch.setenv("ROCEMU_HOST_CPU", processor)
    with Device("gfx950") as device:
        check_every_pattern(device)


def test_a_run_that_ends_one_lane_too_far_faults_in_that_lane():
    with Device("gfx950") as device, pytest.raises(KernelFault, match="lane 63"):
        lanes, copy = device.to_device(LANES), device.compile(SOURCE)["copy_int"]
        copy.launch(1, 64, (device.zeros(63, np.int32), lanes, lanes, lanes))

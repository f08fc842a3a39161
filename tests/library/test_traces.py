"""Traces of Python's own clients, in a test and under `rocemu trace`."""

import csv
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from pytest_rocemu import Device, Node
from pytest_rocemu.plugin import require_module

SOURCE = 'extern "C" __global__ void twice(int *x) { x[threadIdx.x] *= 2; }'
ADD = """func.func @add(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = arith.addf %x, %x : tensor<8xf32>
  return %y : tensor<8xf32>
}"""


@pytest.mark.plat_cdna4_rocm
@pytest.mark.rocemu_trace
def test_a_device(rocemu):
    x = rocemu.to_device(np.arange(8, dtype=np.int32))
    dispatch = rocemu.compile(SOURCE)["twice"].launch(1, 8, (x,))
    x[2:4] = x[:2]
    assert x[:4].numpy().tolist() == [0, 2, 0, 2]
    x.free()
    trace = rocemu.trace
    assert trace.kernels == [dispatch] and trace.calls == []
    assert [(copy.direction, copy.size) for copy in trace.copies] == [
        ("HOST_TO_DEVICE", 32),
        ("DEVICE_TO_DEVICE", 8),
        ("DEVICE_TO_HOST", 16),
    ]
    memory = [(each.operation, each.address, each.size) for each in trace.memory_events]
    assert memory == [("ALLOCATE", x.address, 32), ("FREE", x.address, 32)]
    assert trace.copies[0].end <= dispatch.start <= dispatch.end <= trace.copies[1].start
    assert (dispatch.pid, dispatch.thread) == (os.getpid(), threading.get_native_id())


def test_a_node_and_an_untraced_device():
    with Node("gfx950", 2, trace=True) as node, Device("gfx950") as plain:
        node.all_reduce([device.to_device(np.ones(64, np.float32)) for device in node])
        assert {kernel.gpu for kernel in node.trace.kernels} == {0, 1}
        assert [copy.destination for copy in node.trace.copies] == [0, 1]
        assert plain.trace is None


def test_iree():
    require_module("iree.compiler", extra="iree")
    from pytest_rocemu.frontends.iree import IreeDevice

    with IreeDevice("gfx950", trace=True) as device:
        device.compile(ADD)["add"](np.ones(8, np.float32))
        (launch,) = device.trace.find("hipModuleLaunchKernel")
        assert device.trace.kernels_of(launch) == device.dispatches


SCRIPT = f"""
import ctypes, numpy as np, triton, triton.language as tl
from pytest_rocemu import Device
from pytest_rocemu.frontends.iree import IreeDevice
from pytest_rocemu.triton import activate

@triton.jit
def fill(x):
    tl.store(x + tl.arange(0, 8), 1)

ctypes.CDLL("libamdhip64.so").hipDeviceSynchronize()
with Device("gfx950") as device, activate(device):
    x = device.empty(8, np.int32)
    fill[(1,)](x)
    device.compile({SOURCE!r})["twice"].launch(1, 8, (x,))
    assert x.numpy().sum() == 16
with IreeDevice("gfx950") as device:
    device.compile({ADD!r})["add"](np.ones(8, np.float32))
Device("gfx1100").zeros(1)
"""


def test_under_rocemu_trace(tmp_path):
    require_module("iree.compiler", extra="iree")
    require_module("triton", extra="triton")
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "pytest_rocemu.cli", "trace", "--target=gfx950", "-o", "t"]
    command += ["--sys-trace", "--pmc", "SQ_WAVES", "-f", "csv", "json", "pftrace", "rocpd"]
    command += ["--", sys.executable, "script.py"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "leaves out the work on W7900" in result.stderr

    def rows(name):
        return list(csv.DictReader((tmp_path / f"t_{name}.csv").read_text().splitlines()))

    fill, twice, add = rows("kernel_trace")
    assert [row["Kernel_Name"][:5] for row in (fill, twice, add)] == ["fill", "twice", "add_d"]
    assert [float(row["Counter_Value"]) for row in rows("counter_collection")[:2]] == [4, 1]
    calls = {row["Correlation_Id"]: row["Function"] for row in rows("hip_api_trace")}
    assert len(calls) == len(rows("hip_api_trace"))
    assert calls[add["Correlation_Id"]] == "hipModuleLaunchKernel"
    assert fill["Correlation_Id"] not in calls

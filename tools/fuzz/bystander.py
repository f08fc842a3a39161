"""Another client of the emulator under attack, which must never notice."""

import contextlib
from collections.abc import Iterator

import numpy as np

from pytest_rocemu import Device, RocemuError

TARGET = "gfx950"
MEMORY_LIMIT = 64 << 20
KERNELS = """
__device__ int counter;
extern "C" __global__ void bump(int *x, int n) { if (threadIdx.x < n) x[threadIdx.x] += 1; }
"""


class EmulatorHarmed(Exception):
    """It has crashed, hangs, or has let one client touch another's memory."""


class Bystander:
    def __init__(self, device: Device) -> None:
        self.device = device
        self.module = device.compile(KERNELS)
        self._expected = np.arange(64, dtype=np.int32)
        self.buffer = device.to_device(self._expected)

    def check(self) -> None:
        try:
            self.module["bump"].launch(1, 64, (self.buffer, 64))
        except RocemuError as error:
            raise EmulatorHarmed(error) from None
        self._expected += 1
        if not np.array_equal(self.buffer.numpy(), self._expected):
            raise EmulatorHarmed("another client's memory has changed")


@contextlib.contextmanager
def bystander(target: str = TARGET) -> Iterator[Bystander]:
    with Device(target) as device:
        watcher = Bystander(device)
        yield watcher
        watcher.check()


def refuse_internal_errors(message: str) -> None:
    assert "bug in pytest-rocemu" not in message, message

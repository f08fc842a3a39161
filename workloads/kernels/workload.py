"""What a kernel workload is, and what it runs on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pytest_rocemu import Device

Extent = int | tuple[int, ...]


class Gpu:
    """A device with one source file compiled for it, and seeded inputs."""

    def __init__(self, device: Device, source: Path, wave_size: int) -> None:
        self.wave_size = wave_size
        self.device = device
        self.module = device.compile(source, wave_size=wave_size, defines={"WAVE_SIZE": wave_size})
        self.rng = np.random.default_rng(0)

    def normal(self, shape: Extent, dtype: DTypeLike = np.float32) -> NDArray[Any]:
        return self.rng.standard_normal(shape).astype(dtype)

    def integers(self, shape: Extent, dtype: type[np.integer], below: int = 0) -> NDArray[Any]:
        """Values from 0 up to `below`, or by default over the type's whole range."""
        low, high = (0, below - 1) if below else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return self.rng.integers(low, high, shape, dtype, endpoint=True)

    def launch(self, name: str, grid: Extent, block: Extent, *args: Any, shared: int = 0) -> None:
        """Run a kernel. Arrays are copied to the device first, and updated in place afterwards."""
        passed = [self.device.to_device(a) if isinstance(a, np.ndarray) else a for a in args]
        self.module[name].launch(grid=grid, block=block, args=passed, shared=shared)
        for array, buffer in zip(args, passed, strict=True):
            if isinstance(array, np.ndarray):
                array[...] = buffer.numpy()


Check = Callable[[Gpu], None]


@dataclass(frozen=True)
class Workload:
    source: Path
    check: Check

    def run(self, device: Device, wave_size: int | None = None) -> None:
        """Launch the kernels, and raise `AssertionError` if they disagree with the reference."""
        self.check(Gpu(device, self.source, wave_size or device.target.wave_size))


class Source:
    """A file of kernels in this folder, with the workloads that use it."""

    def __init__(self, name: str) -> None:
        self.path = Path(__file__).with_name(name)
        self.workloads: dict[str, Workload] = {}

    def workload(self, check: Check) -> Check:
        self.workloads[check.__name__] = Workload(self.path, check)
        return check


def blocks(count: int, block: int) -> int:
    """The workgroups that cover `count` work-items."""
    return -(-count // block)

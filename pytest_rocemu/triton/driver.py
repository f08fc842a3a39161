"""What Triton asks of a GPU's driver."""

import sys
import time
from collections.abc import Callable
from typing import Any

from triton import knobs
from triton.backends.amd.driver import HIPDriver
from triton.backends.compiler import GPUTarget

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.buffer import Buffer
from pytest_rocemu.library.gpus import Gpus
from pytest_rocemu.targets import Target
from pytest_rocemu.torch_cuda import current_ordinal, current_stream
from pytest_rocemu.triton import internals
from pytest_rocemu.triton.autotuning import run_once
from pytest_rocemu.triton.launcher import Binary, Launcher


class Event:
    """Times the emulation for `do_bench`. A launch has finished when it returns."""

    def __init__(self, enable_timing: bool = True) -> None:
        self._seconds = 0.0

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def synchronize(self) -> None:
        pass

    def elapsed_time(self, end: "Event") -> float:
        return (end._seconds - self._seconds) * 1e3


class Driver(HIPDriver):
    """Without `gpus` it only describes its target, which is enough for importing kernels."""

    launcher_cls = Launcher
    Event = Event

    def __init__(self, target: Target, gpus: Gpus | None = None) -> None:
        self.target = target
        self.utils = self
        self._gpus = gpus

    @property
    def gpus(self) -> Gpus:
        if self._gpus is None:
            raise RocemuError(
                "There is no GPU for this Triton kernel. Launch it in a test that uses the fixture "
                "rocemu_triton, inside `with pytest_rocemu.triton.activate(target):`, or with "
                "--rocemu-cuda."
            )
        return self._gpus

    @classmethod
    def is_active(cls) -> bool:
        return True

    def get_current_target(self) -> GPUTarget:
        arch = knobs.runtime.override_arch or self.target.arch
        return GPUTarget("hip", arch.partition(":")[0], self.target.wave_size)

    def get_current_device(self) -> int:
        return current_ordinal()

    def set_current_device(self, device: object) -> None:
        import torch

        torch.cuda.set_device(device)

    def get_current_stream(self, device: int | None = None) -> int:
        return current_stream(current_ordinal() if device is None else device)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", current_ordinal())

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return self.target.isa_version[:2]

    def get_device_properties(self, device: object = None) -> dict[str, Any]:
        target = self.target
        lanes = target.cus_per_wgp * target.wave_size
        return {
            "arch": target.target_id,
            "warpSize": target.wave_size,
            "multiprocessor_count": target.multiprocessors,
            "max_shared_mem": target.lds_bytes,
            "max_num_regs": target.vgprs_per_simd * target.simds_per_cu * lanes,
            "max_threads_per_sm": target.max_waves_per_cu * lanes,
            "sm_clock_rate": target.clock_mhz * 1000,
            "mem_clock_rate": target.memory_clock_mhz * 1000,
            "mem_bus_width": target.memory_bus_bits,
            "cooperativeLaunch": 1,
        }

    def load_binary(
        self, name: str, code: bytes, shared: int, device: int
    ) -> tuple[Binary, Binary, int, int, int]:
        """The module, the function, its registers, its spills and its most threads."""
        binary = Binary(name, code)
        kernel = binary.on(self.gpus, current_ordinal())
        used = kernel.resources
        return binary, binary, used.vgprs, used.scratch_bytes // 4, kernel.max_block

    def unload_module(self, module: object) -> None:
        """Code stays loaded until its device closes."""

    def set_printf_fifo_size(self, size: int) -> None:
        """A wave waits for its text to be taken, so there is no queue to overflow."""

    def allocate_default_profile_scratch(self, size: int, alignment: int, stream: int) -> Buffer:
        return self.gpus.device(current_ordinal()).zeros(size, "uint8")

    def get_benchmarker(self) -> Callable[..., list[float]]:
        return run_once

    def get_device_interface(self) -> Any:
        return sys.modules.get("torch.cuda", self)

    def synchronize(self, device: object = None) -> None:
        """A launch has finished when it returns."""

    def get_empty_cache_for_benchmark(self) -> None:
        """No launch finds anything of an earlier one in a cache."""

    def clear_cache(self, cache: None) -> None:
        pass


internals.never_unload(Binary)

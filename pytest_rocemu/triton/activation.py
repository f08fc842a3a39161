"""Making an emulated GPU Triton's driver, and putting everything back afterwards."""

import contextlib
import os
import sys
from collections.abc import Iterator

from triton import knobs

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.device import Device
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.targets import Target
from pytest_rocemu.triton import internals
from pytest_rocemu.triton.autotuning import Sweep, deterministic_autotuning
from pytest_rocemu.triton.buffers import buffers_as_tensors
from pytest_rocemu.triton.caching import our_cache
from pytest_rocemu.triton.driver import Driver
from pytest_rocemu.triton.launcher import Gpu
from pytest_rocemu.triton.libraries import libraries_by_content


@contextlib.contextmanager
def activate(
    device: Device | Target | str | os.PathLike[str] | None = None, *, sweep: Sweep | None = None
) -> Iterator[Device]:
    """Inside the block, Triton compiles for `device` and launches on it.

    A target's name opens a device for the block; the default is the enclosing `rocemu run`'s.
    `sweep` makes autotuned kernels use the configuration whose turn it is.
    """
    if knobs.runtime.interpret:
        raise RocemuError(
            "With TRITON_INTERPRET set, Triton compiles nothing for the emulator to run. Unset it."
        )
    with contextlib.ExitStack() as stack:
        if not isinstance(device, Device):
            device = stack.enter_context(Device(_inherited_target() if device is None else device))
        gpu = Gpu(device)
        stack.enter_context(internals.active_driver(Driver(device.target, gpu)))
        stack.enter_context(buffers_as_tensors())
        stack.enter_context(deterministic_autotuning(sweep))
        stack.enter_context(our_cache())
        stack.enter_context(libraries_by_content())
        if "torch" in sys.modules:
            from pytest_rocemu.triton.torch_mode import cuda_on_cpu

            stack.enter_context(cuda_on_cpu(gpu.mirrors.addressed.add))
        yield device


def _inherited_target() -> Target:
    if machine := Machine.inherited():
        return machine.target
    raise RocemuError("Name a target, as in activate('gfx950'), or start with `rocemu run`.")

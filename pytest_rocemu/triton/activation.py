"""Making an emulated GPU Triton's driver, and putting everything back afterwards."""

import atexit
import contextlib
import functools
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator

from triton import knobs
from triton.runtime import driver as drivers

from pytest_rocemu.cache import Cache
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.device import Device
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.targets import Target
from pytest_rocemu.triton.autotuning import Sweep, deterministic_autotuning
from pytest_rocemu.triton.buffers import buffers_as_tensors
from pytest_rocemu.triton.driver import Driver
from pytest_rocemu.triton.launcher import Gpu
from pytest_rocemu.triton.patching import replaced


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
        stack.enter_context(replaced(drivers, _active=Driver(device.target, gpu)))
        stack.enter_context(buffers_as_tensors())
        stack.enter_context(deterministic_autotuning(sweep))
        stack.enter_context(_our_cache_folder())
        if "torch" in sys.modules:
            from pytest_rocemu.triton.torch_mode import cuda_on_cpu

            stack.enter_context(cuda_on_cpu(gpu.mirrors.addressed.add))
        yield device


def _inherited_target() -> Target:
    if machine := Machine.inherited():
        return machine.target
    raise RocemuError("Name a target, as in activate('gfx950'), or start with `rocemu run`.")


@contextlib.contextmanager
def _our_cache_folder() -> Iterator[None]:
    # Assigning to a knob would export it to child processes too.
    chosen = vars(knobs.cache)
    if chosen.keys() & {"dir", "home_dir"} or os.environ.keys() & {
        "TRITON_CACHE_DIR",
        "TRITON_HOME",
    }:
        yield
        return
    chosen["dir"] = _writable_cache_folder()
    try:
        yield
    finally:
        chosen.pop("dir", None)


def _writable_cache_folder() -> str:
    with contextlib.suppress(OSError):
        if os.access(folder := Cache("triton").make_folder(), os.W_OK):
            return str(folder)
    return _temporary_folder()


@functools.cache
def _temporary_folder() -> str:
    folder = tempfile.mkdtemp(prefix="rocemu-triton-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder

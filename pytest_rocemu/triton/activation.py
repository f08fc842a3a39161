"""Making emulated GPUs Triton's driver, and putting everything back afterwards."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

from triton import knobs

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.device import Device
from pytest_rocemu.library.gpus import GivenGpus, Gpus, InheritedGpus
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.library.node import Node
from pytest_rocemu.targets import Target
from pytest_rocemu.torch_cuda import serving_torch
from pytest_rocemu.triton import internals
from pytest_rocemu.triton.autotuning import Sweep, deterministic_autotuning
from pytest_rocemu.triton.buffers import buffers_as_tensors
from pytest_rocemu.triton.caching import kernels_of, our_cache
from pytest_rocemu.triton.driver import Driver
from pytest_rocemu.triton.libraries import libraries_by_content


@contextlib.contextmanager
def activate(
    device: Device | Node | Target | str | os.PathLike[str] | None = None,
    *,
    sweep: Sweep | None = None,
) -> Iterator[Any]:
    """Inside the block, Triton compiles for `device` and launches on it, and it is torch's `cuda`.

    A target's name opens a device for the block; the default is the enclosing `rocemu run`'s.
    `sweep` makes autotuned kernels use the configuration whose turn it is.
    """
    with contextlib.ExitStack() as stack:
        gpus: Gpus
        if device is None:
            gpus = stack.enter_context(InheritedGpus(_inherited_machine()))
            device = gpus.device(0)
        else:
            if not isinstance(device, Device | Node):
                device = stack.enter_context(Device(device))
            gpus = GivenGpus(device if isinstance(device, Node) else [device])
        with serving_triton(gpus, sweep), serving_torch(gpus):
            yield device


@contextlib.contextmanager
def serving_triton(gpus: Gpus, sweep: Sweep | None = None) -> Iterator[None]:
    if knobs.runtime.interpret:
        raise RocemuError(
            "With TRITON_INTERPRET set, Triton compiles nothing for the emulator to run. Unset it."
        )
    with (
        internals.active_driver(Driver(gpus.target, gpus)),
        kernels_of(gpus.target),
        buffers_as_tensors(),
        deterministic_autotuning(sweep),
        our_cache(),
        libraries_by_content(),
    ):
        yield


def _inherited_machine() -> Machine:
    if machine := Machine.inherited():
        return machine
    raise RocemuError("Name a target, as in activate('gfx950'), or start with `rocemu run`.")

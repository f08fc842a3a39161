"""An emulated GPU."""

import copy
import functools
import math
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from pytest_rocemu.device.records import KEPT_DISPATCHES, Dispatch
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import read_bytes
from pytest_rocemu.library.buffer import Buffer, Shape, checked_dtype, checked_shape
from pytest_rocemu.library.module import Module
from pytest_rocemu.library.storage import Allocator
from pytest_rocemu.runtime.client import Client, Venue
from pytest_rocemu.runtime.recorder import OnDispatch, Recorder
from pytest_rocemu.runtime.settings import Settings
from pytest_rocemu.runtime.surroundings import prepare
from pytest_rocemu.runtime.trace import Trace
from pytest_rocemu.targets import Target, find_target

MAX_FILE_BYTES = 1 << 30


class Device:
    """One GPU. Its memory is released when it is closed, or at the end of a `with` block.

    `options` are the fields of `runtime.options.Options`.
    `on_dispatch` is called with the record of every launch, whether or not it faulted.
    """

    def __init__(
        self,
        target: str | os.PathLike[str] | Target,
        *,
        on_dispatch: OnDispatch | None = None,
        _gpus: int = 1,
        **options: Any,
    ) -> None:
        self._open(*prepare(find_target(target), _gpus, options, on_dispatch))

    @classmethod
    def opened(cls, settings: Settings, recorder: Recorder, venue: Venue | None = None) -> Self:
        """For a caller that has prepared these by itself."""
        device = cls.__new__(cls)
        device._open(settings, recorder, venue)
        return device

    def _open(self, settings: Settings, recorder: Recorder, venue: Venue | None = None) -> None:
        self.settings, self.target = settings, settings.target
        self.checks = settings.options.checks.running
        self.threads = settings.options.threads
        self.timeout = settings.options.timeout
        self._dispatches_by_gpu: list[list[Dispatch]] = [[] for _ in range(settings.gpus)]
        recorder.keep = functools.partial(_keep, self._dispatches_by_gpu)
        self.dispatches = self._dispatches_by_gpu[0]
        """The latest launches, oldest first."""
        self.folder: Path | None = None
        """Where `compile` and `load` look for a relative path, before the working directory."""
        self.index = 0
        self.client = Client(settings, recorder, venue)
        self.allocator = Allocator(self.client, self.index)

    @property
    def trace(self) -> Trace | None:
        """Its kernels, copies and allocations so far, if it was opened with `trace`."""
        return self.client.recorder.whole_trace

    def compile(self, source: str | os.PathLike[str], **options: Any) -> Module:
        """Compile a file or source text for this device; see `docs/compiling.md`."""
        from pytest_rocemu.toolchain.kernels import compile_kernels

        compiled = compile_kernels(self._located(source), self.target, **options)
        return Module(self, compiled.data, compiled.parameter_types)

    def load(self, code: str | os.PathLike[str] | bytes) -> Module:
        """Load a code object, an offload bundle or a HIP program, from a path or from memory."""
        if isinstance(code, str | os.PathLike):
            code = _read_file(self._located(code))
        elif not isinstance(code, bytes | bytearray | memoryview):
            raise RocemuError(f"load() takes a path or bytes, not a {type(code).__name__}.")
        if len(code) > MAX_FILE_BYTES:
            raise RocemuError(f"A code object may have {MAX_FILE_BYTES >> 30} GiB at most.")
        return Module(self, bytes(code), {})

    def _located(self, path: str | os.PathLike[str]) -> str | os.PathLike[str]:
        if self.folder and isinstance(path, str | os.PathLike):
            return self.folder / path if os.path.isfile(self.folder / path) else path
        return path

    def to_device(self, array: npt.ArrayLike) -> Buffer:
        """A copy of `array` on this device, in C order."""
        try:
            values = np.asarray(array)
        except (TypeError, ValueError, RuntimeError) as error:  # The last is PyTorch's.
            raise RocemuError(f"to_device() takes an array: {error}") from None
        return self.zeros(values.shape, values.dtype).copy_from(values)

    def empty(self, shape: Shape, dtype: npt.DTypeLike = np.float32) -> Buffer:
        """A buffer that holds poison: see `docs/checks.md`."""
        return self._new_buffer(shape, dtype, zeroed=False)

    def zeros(self, shape: Shape, dtype: npt.DTypeLike = np.float32) -> Buffer:
        return self._new_buffer(shape, dtype, zeroed=True)

    def _new_buffer(self, shape: Shape, dtype: npt.DTypeLike, *, zeroed: bool) -> Buffer:
        extents, element = checked_shape(shape), checked_dtype(dtype)
        storage = self.allocator.allocate(math.prod(extents) * element.itemsize, zeroed=zeroed)
        return Buffer(storage, extents, element)

    def sibling(self, index: int) -> Self:
        """Another GPU of the same `Node`. They close together."""
        other = copy.copy(self)
        other.index, other.allocator = index, self.allocator.sibling(index)
        other.dispatches = self._dispatches_by_gpu[index]
        return other

    def close(self) -> None:
        self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Device {self.target.name}{', closed' if self.client.closed else ''}>"


def _keep(dispatches_by_gpu: Sequence[list[Dispatch]], dispatch: Dispatch) -> None:
    """Also pass on what it printed."""
    kept = dispatches_by_gpu[dispatch.gpu]
    kept.append(dispatch)
    del kept[:-KEPT_DISPATCHES]
    if dispatch.output:
        sys.stdout.write(dispatch.output)


def _read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return read_bytes(path, "code object", MAX_FILE_BYTES)
    except RocemuError as error:
        raise RocemuError(
            f"{error} load() takes a path or bytes; compile() takes source."
        ) from None

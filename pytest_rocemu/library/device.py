"""An emulated GPU."""

import copy
import math
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from pytest_rocemu.checks.suppressions import Sources
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import read_bytes
from pytest_rocemu.library.buffer import Buffer, Shape, checked_dtype, checked_shape
from pytest_rocemu.library.module import Module
from pytest_rocemu.library.storage import Allocator
from pytest_rocemu.runtime import journal
from pytest_rocemu.runtime.client import Client
from pytest_rocemu.runtime.records import KEPT_DISPATCHES, Dispatch
from pytest_rocemu.runtime.settings import DEFAULT_TIMEOUT, Settings
from pytest_rocemu.runtime.surroundings import adopted
from pytest_rocemu.targets import Target, find_target

MAX_FILE_BYTES = 1 << 30


class Device:
    """One GPU. Its memory is released when it is closed, or at the end of a `with` block.

    `timeout` is in seconds of execution for each launch, and `memory_limit` in bytes.
    `on_dispatch` is called with the record of every launch, whether or not it faulted.
    """

    def __init__(
        self,
        target: str | os.PathLike[str] | Target,
        *,
        threads: int | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        sanitize: str | Sequence[str] = (),
        suppress: Sources = (),
        counters: bool = False,
        schedule_seed: int | None = None,
        coverage: bool = False,
        memory_limit: int | None = None,
        on_dispatch: Callable[[Dispatch], object] | None = None,
        _gpus: int = 1,
    ) -> None:
        self.target = find_target(target)
        given = {
            "threads": threads,
            "timeout": timeout,
            "sanitize": sanitize,
            "suppress": suppress,
            "counters": counters,
            "schedule_seed": schedule_seed,
            "coverage": coverage,
            "memory_limit": memory_limit,
            "on_dispatch": on_dispatch,
        }
        options = adopted(self.target, given)
        self._on_dispatch = options.pop("on_dispatch")
        settings = Settings.checked(self.target, _gpus, **options)
        self.checks = settings.checks.running
        self.threads = settings.threads
        self.timeout = settings.timeout
        self.dispatches: list[Dispatch] = []
        """The latest launches, oldest first."""
        self.folder: Path | None = None
        """Where `compile` and `load` look for a relative path, before the working directory."""
        self.index = 0
        self.client = Client(settings)
        self.allocator = Allocator(self.client, self.index)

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
        other.index, other.dispatches, other.allocator = index, [], self.allocator.sibling(index)
        return other

    def record(self, dispatch: Dispatch) -> None:
        """Take note of a finished launch, and pass on what it printed."""
        self.dispatches.append(dispatch)
        del self.dispatches[:-KEPT_DISPATCHES]
        journal.note_dispatch(self.target, dispatch)
        if dispatch.output:
            sys.stdout.write(dispatch.output)
        if self._on_dispatch:
            self._on_dispatch(dispatch)

    def close(self) -> None:
        self.client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Device {self.target.name}{', closed' if self.client.closed else ''}>"


def _read_file(path: str | os.PathLike[str]) -> bytes:
    try:
        return read_bytes(path, "code object", MAX_FILE_BYTES)
    except RocemuError as error:
        raise RocemuError(
            f"{error} load() takes a path or bytes; compile() takes source."
        ) from None

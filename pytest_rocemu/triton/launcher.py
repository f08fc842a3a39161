"""Launching what Triton has compiled, with the arguments that its own HIP launcher would pass."""

import math
import operator
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from triton.backends.driver import decompose_descriptor, expand_signature
from triton.runtime import driver as drivers

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.device import Device
from pytest_rocemu.library.module import Kernel
from pytest_rocemu.runtime import journal
from pytest_rocemu.triton import internals
from pytest_rocemu.triton.descriptors import TensorCopy
from pytest_rocemu.triton.mirrors import Mirrors

Signature = str | tuple["Signature", ...]
Hook = Callable[[Any], object] | None

_FLOATS = {"fp16": np.float16, "fp32": np.float32, "f32": np.float32, "fp64": np.float64}


@dataclass(frozen=True, eq=False)
class Binary:
    """Triton's handle of a loaded kernel. It outlives a device, and is loaded again on the next."""

    name: str
    code: bytes


class Gpu:
    """A device, with what Triton has put on it."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.mirrors = Mirrors(device)
        self._kernels: dict[Binary, Kernel] = {}

    def kernel(self, binary: Binary) -> Kernel:
        if binary not in self._kernels:
            self._kernels[binary] = self.device.load(binary.code)[binary.name]
        return self._kernels[binary]


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._metadata = metadata
        self._signature: tuple[Signature, ...] = tuple(source.signature.values())
        self._descriptors = getattr(metadata, "tensordesc_meta", None)
        expanded = expand_signature(self._signature, self._descriptors, "tensordesc")
        kinds = [kind for kind, _ in _leaves(expanded, expanded)]
        self._kinds = [*kinds, "*global scratch", "*profile scratch"]

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        binary: Binary,
        packed_metadata: object,
        launch_metadata: object,
        enter_hook: Hook,
        exit_hook: Hook,
        *arguments: Any,
    ) -> None:
        if enter_hook is not None:
            enter_hook(launch_metadata)
        if programs := x * y * z:
            values = [*self._flattened(arguments), *self._scratch(programs, stream)]
            self._launch(drivers.active.gpu, binary, (x, y, z), values)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _launch(self, gpu: Gpu, binary: Binary, grid: Sequence[int], values: list[Any]) -> None:
        kernel, metadata = gpu.kernel(binary), self._metadata
        grid = (grid[0] * metadata.num_ctas, *grid[1:])
        threads = metadata.num_warps * metadata.warp_size
        if metadata.launch_cooperative_grid:
            _check_all_resident(kernel, math.prod(grid), threads, metadata.shared)
        kinds = self._kinds
        pointers = [
            value.base if kind == "tensordesc" else value if kind[0] == "*" else None
            for kind, value in zip(kinds, values, strict=True)
        ]
        with gpu.mirrors.on_device(pointers) as addresses:
            encoded = list(map(_encoded, kinds, values, addresses))
            dispatch = kernel.launch(grid, threads, encoded, metadata.shared, metadata.num_ctas)
        if journal.wants("triton"):
            scope = journal.Scope(f"triton.JITFunction.{binary.name}", *_call_site(), 0)
            kernel.device.client.recorder.note_operator("triton", [scope], [dispatch])

    def _flattened(self, arguments: Sequence[Any]) -> Iterator[Any]:
        if len(arguments) != len(self._signature):
            raise RocemuError(
                f"{self._metadata.name} takes {len(self._signature)} arguments, constexprs "
                f"included, and was given {len(arguments)}."
            )
        layouts = iter(self._descriptors or ())
        for kind, value in _leaves(self._signature, arguments):
            if not kind.startswith("tensordesc"):
                yield value
            elif self._descriptors:
                yield TensorCopy(value, next(layouts), self._metadata.num_warps)
                yield from (*value.shape, *value.strides)
            else:
                yield from decompose_descriptor(value)

    def _scratch(self, programs: int, stream: int) -> Iterator[Any]:
        metadata = self._metadata
        for_kernel = internals.scratch_allocator()
        for_profile = (
            internals.profile_allocator() or drivers.active.allocate_default_profile_scratch
        )
        for allocate, size, alignment in (
            (for_kernel, metadata.global_scratch_size, metadata.global_scratch_align),
            (for_profile, metadata.profile_scratch_size, metadata.profile_scratch_align),
        ):
            yield allocate(programs * size, alignment, stream) if size else None


def _call_site() -> tuple[str, int]:
    for frame, line in traceback.walk_stack(None):
        if not str(frame.f_globals.get("__name__")).startswith(("triton.", f"{__package__}.")):
            return frame.f_code.co_filename, line
    return "", 0


def _leaves(signature: Iterable[Signature], values: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """The types and values that reach the kernel: tuples are opened, and constants left out."""
    for kind, value in zip(signature, values, strict=True):
        if isinstance(kind, tuple):
            yield from _leaves(kind, value)
        elif kind != "constexpr":
            yield kind, value


def _encoded(kind: str, value: Any, address: Any) -> Any:
    if kind[0] == "*":
        return address
    if kind == "tensordesc":
        return value.encoded(address)
    if kind not in _FLOATS and kind != "bf16":
        return operator.index(value)
    with np.errstate(over="ignore"):
        if kind == "bf16":  # Triton truncates it.
            return np.float32(value).tobytes()[2:]
        return _FLOATS[kind](value)


def _check_all_resident(kernel: Kernel, workgroups: int, threads: int, shared: int) -> None:
    target, used = kernel.device.target, kernel.resources
    room = target.compute_units * target.resident_workgroups_per_cu(
        threads=threads, vgprs=used.vgprs, lds_bytes=used.lds_bytes + shared
    )
    if workgroups > room:
        raise RocemuError(
            f"{kernel.name}: a cooperative grid must be resident all at once, and {target.name} "
            f"holds {room} of these workgroups, not {workgroups}. Use a smaller grid."
        )

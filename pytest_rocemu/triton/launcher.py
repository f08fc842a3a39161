"""Launching what Triton has compiled, with the arguments that its own HIP launcher would pass."""

import math
import operator
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from triton.runtime import driver as drivers
from triton.runtime.jit import TensorWrapper

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.buffer import Buffer
from pytest_rocemu.library.gpus import Gpus
from pytest_rocemu.library.module import Kernel
from pytest_rocemu.runtime import journal
from pytest_rocemu.torch_cuda import current_ordinal, is_installed, submit, torch_scopes
from pytest_rocemu.torch_cuda.untraced import untraced
from pytest_rocemu.triton import internals
from pytest_rocemu.triton.descriptors import TensorCopy, descriptor_arguments

Signature = str | tuple["Signature", ...]
Hook = Callable[[Any], object] | None

_NOT_THE_USER = ("triton.", f"{__package__}.", "pytest_rocemu.torch_cuda")
_FLOATS = {"fp16": np.float16, "fp32": np.float32, "f32": np.float32, "fp64": np.float64}


@dataclass(frozen=True, eq=False)
class Binary:
    """Triton's handle of a loaded kernel. It outlives a device, and is loaded again on the next."""

    name: str
    code: bytes

    def on(self, gpus: Gpus, ordinal: int) -> Kernel:
        return gpus.kernel(self, ordinal, lambda device: device.load(self.code)[self.name])


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        self._metadata = metadata
        self._signature: tuple[Signature, ...] = tuple(source.signature.values())
        self._descriptors = getattr(metadata, "tensordesc_meta", None)

    @untraced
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
            self._launch(binary, (x, y, z), values)
        if exit_hook is not None:
            exit_hook(launch_metadata)

    def _launch(self, binary: Binary, grid: Sequence[int], values: list[tuple[str, Any]]) -> None:
        metadata, ordinal = self._metadata, current_ordinal()
        kernel = binary.on(drivers.active.gpus, ordinal)
        grid = (grid[0] * metadata.num_ctas, *grid[1:])
        threads = metadata.num_warps * metadata.warp_size
        if metadata.launch_cooperative_grid:
            _check_all_resident(kernel, math.prod(grid), threads, metadata.shared)
        encoded = [_encoded(kernel, place, *pair) for place, pair in enumerate(values)]

        def launch() -> None:  # A graph may be replayed in a later test, on its device.
            kernel = binary.on(drivers.active.gpus, ordinal)
            dispatch = kernel.launch(grid, threads, encoded, metadata.shared, metadata.num_ctas)
            if backend := next(filter(journal.wants, ("triton", "torch")), None):
                around = torch_scopes()
                scope = journal.Scope(f"triton.JITFunction.{binary.name}", *_call_site(), 0)
                if around or backend == "triton":
                    recorder = kernel.device.client.recorder
                    recorder.note_operator(backend, [*around, scope], [dispatch])

        submit(launch)

    def _flattened(self, arguments: Sequence[Any]) -> Iterator[tuple[str, Any]]:
        if len(arguments) != len(self._signature):
            raise RocemuError(
                f"{self._metadata.name} takes {len(self._signature)} arguments, constexprs "
                f"included, and was given {len(arguments)}."
            )
        layouts = iter(self._descriptors or ())
        for kind, value in _leaves(self._signature, arguments):
            if kind.startswith("tensordesc"):
                yield from descriptor_arguments(
                    value, next(layouts, None), self._metadata.num_warps
                )
            else:
                yield kind, value

    def _scratch(self, programs: int, stream: int) -> Iterator[tuple[str, Any]]:
        for_profile = (
            internals.profile_allocator() or drivers.active.allocate_default_profile_scratch
        )
        for kind, allocate in ("global", internals.scratch_allocator()), ("profile", for_profile):
            # Before 3.8, no kernel for AMD has global scratch.
            size = getattr(self._metadata, f"{kind}_scratch_size", 0)
            alignment = getattr(self._metadata, f"{kind}_scratch_align", 1)
            yield "*", allocate(programs * size, alignment, stream) if size else None


def _call_site() -> tuple[str, int]:
    for frame, line in traceback.walk_stack(None):
        if not str(frame.f_globals.get("__name__")).startswith(_NOT_THE_USER):
            return frame.f_code.co_filename, line
    return "", 0


def _leaves(signature: Iterable[Signature], values: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    """The types and values that reach the kernel: tuples are opened, and constants left out."""
    for kind, value in zip(signature, values, strict=True):
        if isinstance(kind, tuple):
            yield from _leaves(kind, value)
        elif kind != "constexpr":
            yield kind, value


def _address(kernel: Kernel, place: int, pointer: Any) -> int | None:
    while isinstance(pointer, TensorWrapper):
        pointer = pointer.base
    if pointer is None or isinstance(pointer, int):
        return pointer
    if isinstance(pointer, Buffer):
        if pointer.storage.allocator.client is not kernel.device.client:
            raise RocemuError(
                f"{pointer!r} belongs to another device than Triton's, {kernel.device!r}. "
                "Copy it with to_device()."
            )
        return pointer.address
    address = int(pointer.data_ptr())
    if address and getattr(pointer, "is_cpu", False) and not pointer.is_pinned():
        raise ValueError(
            f"Pointer argument (at {place}) cannot be accessed from Triton (cpu tensor?). "
            'Make it with device="cuda", or move it with .cuda().'
        )
    if getattr(pointer, "is_cuda", False) and not is_installed():
        raise RocemuError(
            "This tensor is on a real GPU, which torch used before it was given an emulated one. "
            "Run these tests apart, or hide that GPU by setting CUDA_VISIBLE_DEVICES to nothing."
        )
    return address


def _encoded(kernel: Kernel, place: int, kind: str, value: Any) -> Any:
    if kind[0] == "*":
        return _address(kernel, place, value)
    if isinstance(value, TensorCopy):
        return value.encoded(_address(kernel, place, value.base) or 0)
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

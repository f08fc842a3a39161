"""An emulated GPU as PyTorch code sees it."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

import torch
from torch.export import ExportedProgram

from pytest_rocemu.frontends.iree import IreeDevice
from pytest_rocemu.frontends.iree.inputs import files_named_by
from pytest_rocemu.frontends.torch.decompositions import without_cpu_kernels
from pytest_rocemu.frontends.torch.eager import EagerMode
from pytest_rocemu.frontends.torch.exporting import ExportedModule
from pytest_rocemu.frontends.torch.graphs import CompiledGraph, Specializations
from pytest_rocemu.frontends.torch.journaling import note_operator
from pytest_rocemu.frontends.torch.ranges import CallStack, OperatorRange
from pytest_rocemu.frontends.torch.regions import inside_compiled_function
from pytest_rocemu.frontends.torch.tracing import Unsupported, trace
from pytest_rocemu.runtime.records import KEPT_DISPATCHES
from pytest_rocemu.targets import Target
from pytest_rocemu.toolchain.file_states import state_of
from pytest_rocemu.toolchain.flags import split_flags


class TorchDevice(IreeDevice):
    """Tensors stay CPU tensors. Their values go to the GPU for each call, and results come back.

    `allow_fallback` is True, or the names of the operators that may run on the CPU when they
    cannot run here. `on_operator` gets each range as it ends. `flags` go to `iree-compile`.
    The other options are those of `IreeDevice`.
    """

    active: ClassVar[list["TorchDevice"]] = []
    """`torch.compile(backend="rocemu")` runs on the last of these."""

    def __init__(
        self,
        target: str | os.PathLike[str] | Target,
        *,
        allow_fallback: bool | str | Iterable[str] = False,
        on_operator: Callable[[OperatorRange], object] | None = None,
        flags: str | Iterable[str] = (),
        **options: Any,
    ) -> None:
        self.allow_fallback = allow_fallback
        self.on_operator = on_operator
        self.flags = split_flags(flags)
        self.operators: list[OperatorRange] = []
        """The latest ranges, oldest first."""
        self.fallbacks: dict[str, str] = {}
        """Why each operator that ran on the CPU had to."""
        self._stack = CallStack()
        self._graphs = Specializations()
        self._flag_files: list[tuple[str, str]] = []
        """Those that the graphs were compiled with."""
        super().__init__(target, **options)

    def export(
        self,
        module: torch.nn.Module | ExportedProgram,
        args: torch.Tensor | Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
        *,
        name: str = "main",
    ) -> ExportedModule:
        """Compile the whole module for arguments like these (cached), and upload its weights."""
        __tracebackhide__ = True
        args = (args,) if isinstance(args, torch.Tensor) else args
        return ExportedModule(self, module, args, kwargs or {}, name, self.flags)

    @contextlib.contextmanager
    def activate(self) -> Iterator[Self]:
        """Inside the block, `torch.compile(backend="rocemu")` functions run here, all through."""
        with self._active(EagerMode(self, inside_compiled_function)):
            yield self

    @contextlib.contextmanager
    def eager(self) -> Iterator[Self]:
        """Inside the block, each operator is compiled (cached) and dispatched by itself."""
        with without_cpu_kernels(), self._active(EagerMode(self)):
            yield self

    @property
    def is_active(self) -> bool:
        return self in self.active

    def run(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], name: str
    ) -> Any:
        """Call `function` as one compiled graph. Its kernels' names start with `name`."""
        __tracebackhide__ = True

        def build(flat: Callable[..., Any], tensors: list[torch.Tensor]) -> CompiledGraph:
            return CompiledGraph(self, trace(flat, tensors), name, self.flags)

        flag_files = [(path, state_of(path)) for path in files_named_by(self.flags)]
        if flag_files != self._flag_files:
            self._graphs, self._flag_files = Specializations(), flag_files
        return self._graphs.call(function, args, kwargs, build)

    def fall_back(self, name: str, reason: str) -> None:
        """List `name` as running on the CPU, or raise if it may not."""
        __tracebackhide__ = True
        allowed = self.allow_fallback
        if not isinstance(allowed, bool):
            names = [allowed] if isinstance(allowed, str) else allowed
            allowed = name in names or name.partition("::")[2] in names
        if not allowed:
            raise Unsupported(
                f"{reason.rstrip('.')}.\nTo let it run on the CPU: allow_fallback=[{name!r}]."
            ) from None
        self.fallbacks.setdefault(name, reason)

    @contextlib.contextmanager
    def operator_range(self, name: str) -> Iterator[None]:
        """Attribute the block's kernels to `name`."""
        operator, before = self._stack.open_range(name), self._launches
        yield
        if count := self._launches - before:
            operator.dispatches = self.dispatches[-count:]
        note_operator(operator)
        self.operators.append(operator)
        del self.operators[:-KEPT_DISPATCHES]
        if self.on_operator:
            self.on_operator(operator)

    def close(self) -> None:
        self._graphs, self._stack = Specializations(), CallStack()
        super().close()

    @contextlib.contextmanager
    def _active(self, mode: EagerMode) -> Iterator[None]:
        self.active.append(self)
        try:
            with mode:
                yield
        finally:
            self.active.pop()

"""Running one function of tensors on the GPU, and accounting for it."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import torch

from pytest_rocemu.device.records import KEPT_DISPATCHES
from pytest_rocemu.frontends.iree import IreeDevice
from pytest_rocemu.frontends.iree.inputs import files_named_by
from pytest_rocemu.frontends.torch.graphs import CompiledGraph, Specializations
from pytest_rocemu.frontends.torch.journaling import note_operator
from pytest_rocemu.frontends.torch.ranges import CallStack, OperatorRange
from pytest_rocemu.frontends.torch.tracing import Unsupported, trace
from pytest_rocemu.targets import Target
from pytest_rocemu.toolchain.file_states import state_of
from pytest_rocemu.toolchain.flags import split_flags


class OperatorDevice(IreeDevice):
    """What eager mode, exported modules and compiled regions need of a `TorchDevice`."""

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
        note_operator(self.recorder, operator)
        self.operators.append(operator)
        del self.operators[:-KEPT_DISPATCHES]
        if self.on_operator:
            self.on_operator(operator)

    def close(self) -> None:
        self._graphs, self._stack = Specializations(), CallStack()
        super().close()

"""Running one function of tensors on the GPU, and accounting for it."""

import contextlib
import dataclasses
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch

from pytest_rocemu.device.records import KEPT_DISPATCHES
from pytest_rocemu.frontends.iree import IreeDevice
from pytest_rocemu.frontends.iree.inputs import files_named_by
from pytest_rocemu.frontends.torch.cuda import SharedGpus
from pytest_rocemu.frontends.torch.graphs import CompiledGraph, Specializations
from pytest_rocemu.frontends.torch.tracing import trace
from pytest_rocemu.library.torch_policy import EMULATED, HOST, Fallback, Policy, following
from pytest_rocemu.runtime.settings import checked_gpus
from pytest_rocemu.targets import Target
from pytest_rocemu.toolchain.file_states import state_of
from pytest_rocemu.toolchain.flags import split_flags
from pytest_rocemu.torch_cuda.journaling import note_operator
from pytest_rocemu.torch_cuda.ranges import CallStack, OperatorRange


class OperatorDevice(IreeDevice):
    """What eager mode, exported modules and compiled regions need of a `TorchDevice`."""

    def __init__(
        self,
        target: str | os.PathLike[str] | Target,
        *,
        gpus: int = 1,
        torch_ops: str = HOST,
        allow_fallback: Fallback = False,
        on_operator: Callable[[OperatorRange], object] | None = None,
        flags: str | Iterable[str] = (),
        **options: Any,
    ) -> None:
        self.policy = Policy(torch_ops, allow_fallback, watch=self.operator_range)
        self.on_operator = on_operator
        self.flags = split_flags(flags)
        self.operators: list[OperatorRange] = []
        """The latest ranges, oldest first."""
        self.fallbacks = self.policy.fallbacks
        """Why each operator that ran on the CPU had to."""
        self._stack = CallStack()
        self._graphs = Specializations()
        self._flag_files: list[tuple[str, str]] = []
        """Those that the graphs were compiled with."""
        self._open = threading.local()
        count = checked_gpus(gpus)
        super().__init__(target, **options)
        self.gpus = SharedGpus(self._chosen._replace(gpus=count), self._record, self.recorder)

    @property
    def allow_fallback(self) -> Fallback:
        return self.policy.fallback

    @allow_fallback.setter
    def allow_fallback(self, fallback: Fallback) -> None:
        self.policy.fallback = fallback

    def emulating(self) -> AbstractContextManager[None]:
        """Inside the block, the operators of cuda tensors run as kernels."""
        return following(dataclasses.replace(self.policy, mode=EMULATED))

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
        self.policy.fall_back(name, reason)

    @contextlib.contextmanager
    def operator_range(self, name: str) -> Iterator[None]:
        """Attribute the block's kernels to `name`, unless it is part of another operator."""
        if getattr(self._open, "name", None):
            yield
            return
        operator, before, self._open.name = self._stack.open_range(name), self._launches, name
        try:
            yield
        finally:
            self._open.name = None
        if count := self._launches - before:
            operator.dispatches = self.dispatches[-count:]
        note_operator(self.recorder, operator)
        self.operators.append(operator)
        del self.operators[:-KEPT_DISPATCHES]
        if self.on_operator:
            self.on_operator(operator)

    def close(self) -> None:
        self._graphs, self._stack = Specializations(), CallStack()
        self.gpus.close()
        super().close()

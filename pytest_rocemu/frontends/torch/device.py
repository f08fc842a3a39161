"""An emulated GPU as PyTorch code sees it."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import torch
from torch.export import ExportedProgram

from pytest_rocemu.frontends.frameworks import serving
from pytest_rocemu.frontends.torch.decompositions import without_cpu_kernels
from pytest_rocemu.frontends.torch.eager import EagerMode
from pytest_rocemu.frontends.torch.exporting import ExportedModule
from pytest_rocemu.frontends.torch.internals import innermost_compile_backend
from pytest_rocemu.frontends.torch.operators import OperatorDevice
from pytest_rocemu.library.gpus import current_gpus
from pytest_rocemu.torch_cuda import serving_torch
from pytest_rocemu.torch_cuda.ranges import callers


class TorchDevice(OperatorDevice):
    """It takes cuda tensors, and CPU tensors too, whose values go to the GPU for each call.

    `gpus` and `torch_ops` describe its cuda devices. `allow_fallback` names the operators to run on
    the CPU, or is True for all that cannot run here.
    `on_operator` gets each range as it ends. `flags` go to `iree-compile`.
    The other options are those of `IreeDevice`.
    """

    active: ClassVar[list["TorchDevice"]] = []
    """`torch.compile(backend="rocemu")` runs on the last of these."""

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
        """Inside the block, this is torch's `cuda`, and the "rocemu" backend runs here."""
        with self._active(EagerMode(self, _inside_our_compiled_function)):
            yield self

    @contextlib.contextmanager
    def eager(self) -> Iterator[Self]:
        """Inside the block, each operator runs as kernels, even one of CPU tensors."""
        with without_cpu_kernels(), self._active(EagerMode(self)), self.emulating():
            yield self

    @property
    def is_active(self) -> bool:
        return self in self.active

    @contextlib.contextmanager
    def _active(self, mode: EagerMode) -> Iterator[None]:
        # Triton's buffers belong to the device that it has already.
        outer = current_gpus()
        serve = serving_torch if outer and outer.target == self.target else serving
        self.active.append(self)
        try:
            with serve(self.gpus, self.policy), mode:
                yield
        finally:
            self.active.pop()


def _inside_our_compiled_function() -> bool:
    backend = innermost_compile_backend(callers())
    return getattr(backend, "__module__", "").startswith("pytest_rocemu.")

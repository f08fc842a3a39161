"""What we use of PyTorch's Python beyond its documented interface, apart from `bindings`."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch._ops import OpOverload
from torch.utils._pytree import tree_leaves, tree_map_only

from pytest_rocemu.patching import replaced

__all__ = ["OpOverload", "tree_leaves", "tree_map_only"]

HIP_VERSION = "7.1.0"

_C = torch._C
_MODULE_CALL = torch.nn.Module._call_impl.__code__
_ABOVE_KERNELS = functools.reduce(
    DispatchKeySet.add,
    [
        *(DispatchKey.Python, DispatchKey.PythonTLSSnapshot),
        *(DispatchKey.AutocastCPU, DispatchKey.AutocastCUDA),
        *(DispatchKey.AutogradOther, DispatchKey.AutogradNestedTensor),
        DispatchKey.ADInplaceOrView,
    ],
    DispatchKeySet(DispatchKey.AutogradFunctionality),
)


def bind(**functions: object) -> None:
    """Give `torch._C` what a GPU's build has there."""
    vars(_C).update(functions)


def bind_in_cuda(**names: object) -> None:
    vars(torch.cuda).update(names)


@contextlib.contextmanager
def as_rocm_build() -> Iterator[None]:
    with (
        replaced(torch.version, hip=HIP_VERSION, rocm=HIP_VERSION, cuda=None),
        replaced(_C, _has_cuda=True, _has_cudnn=False),
        replaced(torch.backends.cudnn.m, is_acceptable=lambda tensor: False),
        # Its fused layers and nested tensors have no kernels here.
        replaced(torch.backends.mha, _is_fastpath_enabled=False),
    ):
        yield


def forget_initialization() -> None:
    torch.cuda._initialized = False
    torch.cuda._queued_calls.clear()


def forget_device_count() -> None:
    torch.cuda._cached_device_count = None


class BelowAutograd:
    """Inside, operators are called as a kernel calls them: no mode or autocast sees them."""

    def __enter__(self) -> None:
        self._guards = _C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS), _C.DisableTorchFunction()
        for guard in self._guards:
            guard.__enter__()

    def __exit__(self, *exception: object) -> None:
        for guard in reversed(self._guards):
            guard.__exit__(*exception)


@contextlib.contextmanager
def with_autograd() -> Iterator[None]:
    """Undoes `BelowAutograd`, so that a kernel can take a gradient on its own thread."""
    kept = _C._dispatch_tls_local_exclude_set()
    kept = kept.remove(DispatchKey.AutogradFunctionality).remove(DispatchKey.ADInplaceOrView)
    included = _C._dispatch_tls_local_include_set().add(DispatchKey.ADInplaceOrView)
    with (
        _C._ForceDispatchKeyGuard(included, kept),
        torch.enable_grad(),
        torch.autograd.set_multithreading_enabled(False),
    ):
        yield


def find_operator(name: str) -> OpOverload:
    """As in `aten::add.Tensor`."""
    namespace, _, rest = name.partition("::")
    base, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")


def schema_of(operator: OpOverload) -> torch.FunctionSchema:
    return operator._schema


def registered_for(key: str) -> set[str]:
    return set(_C._dispatch_get_registrations_for_dispatch_key(key))


def key_number(key: str) -> int:
    return int(_C._parse_dispatch_key(key))


def call_kernel(operator: OpOverload, key: str, /, *args: Any, **kwargs: Any) -> Any:
    return operator._op_dk(getattr(DispatchKey, key), *args, **kwargs)


@functools.cache
def _library(namespace: str) -> Any:
    return _C._dispatch_library("IMPL", namespace, "", "rocemu", 0)


def register(name: str, kernel: Callable[..., Any], key: str = "CUDA") -> None:
    """Not through `torch.library`, which would then refuse a user's own override."""
    _library(name.partition("::")[0]).impl(name, getattr(DispatchKey, key), kernel, False)


def overridden_by_users() -> set[str]:
    """Operators that have a `torch.library` kernel for CUDA. torch's own such kernels go."""
    from torch._native import registry

    for operator, key in list(registry._aten_override_libs):
        registry._destroy_aten_override(operator, key)
    keys = [key.split("/") for key in torch.library._impls if key.endswith("/CUDA")]
    return {f"{namespace}::{name.removesuffix('.')}" for namespace, name, _ in keys}


def is_overridden(operator: OpOverload) -> bool:
    return f"{operator.name().replace('::', '/')}/CUDA" in torch.library._impls


def never_compile(code: CodeType) -> None:
    frames = _C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))


def decomposition_of(operator: OpOverload) -> Callable[..., Any] | None:
    from torch._decomp import decomposition_table

    return decomposition_table.get(operator)


def storage_at(address: int, size: int) -> torch.UntypedStorage:
    """Host memory that something else owns."""
    return _C._construct_storage_from_data_pointer(address, torch.device("cpu"), size)


def copy_flags(source: torch.Tensor, to: torch.Tensor) -> None:
    """Those that defer conjugation and negation."""
    if source.is_conj():
        _C._set_conj(to, True)
    if source.is_neg():
        _C._set_neg(to, True)


def implementation_of(tensor: torch.Tensor) -> int:
    return int(tensor._cdata)


def scope_name(frame: FrameType) -> str | None:
    """What a profiler calls the PyTorch function that `frame` runs, if it lists it."""
    module, function = frame.f_globals.get("__name__"), frame.f_code.co_name
    if frame.f_code is _MODULE_CALL:
        return f"nn.Module.{type(frame.f_locals['self']).__name__}.forward"
    if module == "torch.nn.functional" and not function.startswith(("_", "<")):
        return f"{module}.{function}"
    if (module, function) == ("torch._dynamo.eval_frame", "compile_wrapper"):
        compiled = frame.f_locals.get("fn")
        return f"torch.compile.{getattr(compiled, '__name__', type(compiled).__name__)}"
    if (module, function) == ("torch._tensor", "backward"):
        return "torch.Tensor.backward"
    if function == "step" and str(module).startswith("torch.optim."):
        return f"optimizer.{type(frame.f_locals['self']).__name__}.step"
    return None

"""All that we use of PyTorch beyond its documented interface."""

import contextlib
from collections.abc import Iterable, Iterator
from types import FrameType

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch._dispatch.python import enable_python_dispatcher
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.eval_frame import OptimizeContext, innermost_backend
from torch._guards import CompileContext
from torch._ops import OpOverload
from torch._prims_common import is_non_overlapping_and_dense_or_false
from torch._refs import index_copy as reference_index_copy
from torch._subclasses import fake_tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._python_dispatch import _disable_current_modes as without_dispatch_modes

__all__ = [
    "CompileContext",
    "OpOverload",
    "TorchDispatchMode",
    "aot_autograd",
    "core_aten_decompositions",
    "enable_python_dispatcher",
    "fake_tensor",
    "get_decompositions",
    "is_non_overlapping_and_dense_or_false",
    "pytree",
    "reference_index_copy",
    "without_dispatch_modes",
]


def schema_of(operator: OpOverload) -> torch.FunctionSchema:
    return operator._schema


@contextlib.contextmanager
def without_mkldnn() -> Iterator[None]:
    was_enabled = torch._C._get_mkldnn_enabled()
    torch._C._set_mkldnn_enabled(False)
    try:
        yield
    finally:
        torch._C._set_mkldnn_enabled(was_enabled)


def innermost_compile_backend(frames: Iterable[FrameType]) -> object:
    """That of the first of `frames` that runs a `torch.compile` function, if one does."""
    for frame in frames:
        if frame.f_code.co_name == "compile_wrapper":
            context = frame.f_locals.get("self")
            if isinstance(context, OptimizeContext):
                return getattr(innermost_backend(context.callback), "compiler_fn", None)
    return None

"""Keeps `torch.compile` out of our Python where it stands in for a GPU's native code."""

from collections.abc import Callable
from typing import Any, TypeVar

from pytest_rocemu.imports import after_import

_Function = TypeVar("_Function", bound=Callable[..., Any])


def untraced(function: _Function) -> _Function:
    """It covers all that the function calls, too."""

    def mark() -> None:
        from pytest_rocemu.torch_cuda.internals import never_compile

        never_compile(function.__code__)

    after_import("torch._dynamo.eval_frame", mark)
    return function

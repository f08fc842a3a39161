"""The table of operators that have kernels here."""

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

KERNELS: dict[str, Callable[..., Any]] = {}


class NoKernel(Exception):
    """Why an operator cannot run as kernels."""


def kernel(*operators: str) -> Callable[[_Function], _Function]:
    """The function serves every overload of these, with and without `out=`, in place or not.

    It takes their other arguments in order, and returns their results. If it has the keyword `out`,
    that is where they are to go: torch has checked the arguments and sized it, or else it is the
    caller's own. The name of an overload, such as `max.dim`, outranks that of its operator.
    """

    def register(function: _Function) -> _Function:
        KERNELS.update(dict.fromkeys(operators or [function.__name__.removesuffix("_")], function))
        return function

    return register

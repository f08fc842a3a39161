"""How the arguments of a call become the types that a function is compiled for."""

import functools
import inspect
import typing
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pytest_rocemu.native.values import Value


class Dynamic(NamedTuple):
    """An argument that is known only at run time. Any other is compiled in."""

    kind: type[Value]
    lanes: int = 1


def is_concrete(hint: Any) -> bool:
    """Whether an annotation names one machine type."""
    return isinstance(hint, type) and issubclass(hint, Value) and hasattr(hint, "llvm")


@functools.cache
def type_hints(function: Callable[..., Any]) -> dict[str, Any]:
    return typing.get_type_hints(function)


_signature = functools.cache(inspect.signature)


def bind(
    function: Callable[..., Any], arguments: Sequence[Any], keywords: dict[str, Any]
) -> list[Any]:
    """All the arguments in order, with Python's numbers converted to their annotated types."""
    bound = _signature(function).bind(*arguments, **keywords)
    bound.apply_defaults()
    hints = type_hints(function)
    return [_as_hinted(name, value, hints.get(name)) for name, value in bound.arguments.items()]


def _as_hinted(name: str, argument: Any, hint: Any) -> Any:
    if not is_concrete(hint) or isinstance(argument, hint):
        return argument
    if isinstance(argument, Value) and not argument.weak:
        raise TypeError(f"{name} must be {hint.__name__}, not {type(argument).__name__}")
    return hint(argument)


def describe(arguments: Sequence[Any]) -> tuple[Any, ...]:
    """The arguments, with each value replaced by its type."""
    return tuple(
        Dynamic(type(argument), argument.lanes)
        if isinstance(argument, Value)
        else describe(argument)
        if type(argument) is tuple
        else argument
        for argument in arguments
    )


def values_in(arguments: Sequence[Any]) -> list[Value]:
    """The values among `arguments`, and inside their tuples, in order."""
    found = []
    for argument in arguments:
        if isinstance(argument, Value):
            found.append(argument)
        elif type(argument) is tuple:
            found += values_in(argument)
    return found


def fill(description: Any, make: Callable[[Dynamic], Any]) -> Any:
    """The inverse of `describe`."""
    if isinstance(description, Dynamic):
        return make(description)
    if type(description) is tuple:
        return tuple(fill(part, make) for part in description)
    return description

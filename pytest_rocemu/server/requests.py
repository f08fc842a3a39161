"""Holds what arrives on the socket to the annotations of the function that it is for."""

import functools
import inspect
import os
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any

from pytest_rocemu.errors import RocemuError

_Check = Callable[[Any], bool]


def malformed(what: str) -> RocemuError:
    return RocemuError(
        f"The emulator was sent a malformed {what}. Use one version of pytest-rocemu throughout."
    )


def new_key() -> int:
    """The number by which a client's further connections find it, and no other client can."""
    return 1 << 62 | int.from_bytes(os.urandom(8)) >> 2


def call_checked(function: Callable[..., Any], first: object, arguments: Sequence[Any]) -> Any:
    required, checks = _checks_of(function)
    if not required <= len(arguments) <= len(checks) or not _all_pass(checks, arguments):
        raise malformed(f"request for {function.__name__}")
    return function(first, *arguments)


def _all_pass(checks: Sequence[_Check], values: Sequence[Any]) -> bool:
    return all(check(value) for check, value in zip(checks, values, strict=False))


@functools.cache
def _checks_of(function: Callable[..., Any]) -> tuple[int, list[_Check]]:
    _, *parameters = inspect.signature(function).parameters.values()
    required = sum(parameter.default is parameter.empty for parameter in parameters)
    return required, [_check_for(parameter.annotation) for parameter in parameters]


def _check_for(hint: Any) -> _Check:
    """MessagePack's arrays arrive as tuples."""
    if hint is Any:
        return lambda value: True
    origin, items = typing.get_origin(hint), typing.get_args(hint)
    if origin in (None, types.UnionType):
        return lambda value: isinstance(value, hint)
    checks = [_check_for(item) for item in items if item is not ...]
    if origin is tuple and ... not in items:
        return lambda v: isinstance(v, tuple) and len(v) == len(checks) and _all_pass(checks, v)
    return lambda value: isinstance(value, tuple) and all(map(checks[0], value))

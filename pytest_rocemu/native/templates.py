"""Inlines a scalar function into emitted code, on as many lanes as its arguments have."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import msgpack

from pytest_rocemu.cache import PrebuiltCache, digest
from pytest_rocemu.native import host
from pytest_rocemu.native import values as kinds
from pytest_rocemu.native.builder import current_builder
from pytest_rocemu.native.fingerprint import compiler_fingerprint, fingerprint
from pytest_rocemu.native.signatures import Dynamic, bind, describe, fill, values_in
from pytest_rocemu.native.values import splat
from pytest_rocemu.native.widening import flatten, widen

R = TypeVar("R")
_templates = PrebuiltCache("templates")


def apply(function: Callable[..., R], *arguments: Any, **keywords: Any) -> R:
    """Call `function`, which numba compiles for scalars, once per lane.

    The function may branch, and loop a constant number of times, but not touch memory. Arguments
    that are no values are compiled in. It returns a value or a tuple of them.
    """
    bound = bind(function, arguments, keywords)
    values = values_in(bound)
    lanes = max((value.lanes for value in values), default=1)
    scalars = fill(describe(bound), lambda dynamic: Dynamic(dynamic.kind))
    body, results, is_tuple = _widened(function, scalars, lanes)
    builder = current_builder()
    texts = [splat(value, lanes).text for value in values]
    prefix = builder.fresh_name(lanes)
    builder.append(body.format(*texts, t=prefix), lanes)
    returned = tuple(kind.named(text.format(*texts, t=prefix), lanes) for kind, text in results)
    return returned if is_tuple else returned[0]  # type: ignore[return-value]


@functools.cache
def _widened(
    function: Callable[..., Any], arguments: tuple[Any, ...], lanes: int
) -> tuple[str, list[tuple[type[kinds.Value], str]], bool]:
    def build() -> bytes:
        from pytest_rocemu.native import frontend

        with host.compiler_lock:
            sources, returned, is_tuple = frontend.template_sources(function, arguments)
            body, results = flatten(host.optimise(sources, frontend.TEMPLATE), function.__name__)
        return bytes(msgpack.packb([body, results, [k.__name__ for k in returned], is_tuple]))

    key = digest(compiler_fingerprint(), fingerprint(function), fingerprint(arguments))
    body, results, returned, is_tuple = msgpack.unpackb(_templates.get_or_build(key, build))
    typed = zip(returned, results, strict=True)
    return widen(body, lanes), [(getattr(kinds, k), widen(r, lanes)) for k, r in typed], is_tuple

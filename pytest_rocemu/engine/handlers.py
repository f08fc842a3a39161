"""The compiled handlers of a flavour, by the shape of their instructions."""

import functools
import pickle
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from pytest_rocemu.cache import PrebuiltCache, digest
from pytest_rocemu.engine.recipes import Flavour, flavour_fingerprint
from pytest_rocemu.native.routines import address_of

Transform = Callable[[Any], int]
"""From one of an instruction's numbers to what its handler wants. It must be picklable."""

_catalogs = PrebuiltCache("handlers")


class Handler(NamedTuple):
    symbol: str | None  # if it has anything to do
    slots: list[tuple[int, Transform]]


class _Variants(NamedTuple):
    revealed: list[int]  # the numbers that they compile in
    by_values: dict[tuple[Any, ...], Handler]


class Handlers:
    """Those that came with the package are known without lowering their instructions."""

    def __init__(self, flavour: Flavour) -> None:
        self._key = flavour_fingerprint(flavour)
        self._by_shape: dict[Any, _Variants] = {}
        stored = _catalogs.get(self._key)
        self._catalog: dict[str, bytes] = pickle.loads(stored) if stored else {}

    def find(self, shape: Any, numbers: Sequence[Any]) -> Handler | None:
        if variants := self._by_shape.get(shape) or self._look_up(shape):
            return variants.by_values.get(tuple([numbers[place] for place in variants.revealed]))
        return None

    def add(
        self, shape: Any, numbers: Sequence[Any], revealed: Sequence[int], handler: Handler
    ) -> None:
        variants = self._by_shape.get(shape) or _Variants([], {})
        if not set(revealed) <= set(variants.revealed):
            variants = _Variants(sorted({*variants.revealed, *revealed}), {})
        variants.by_values[tuple(numbers[place] for place in variants.revealed)] = handler
        self._by_shape[shape] = variants

    def save(self) -> None:
        catalog, known = {}, dict[bytes, bytes]()
        for shape, variants in self._by_shape.items():
            packed = pickle.dumps(variants)
            catalog[digest(repr(shape))] = known.setdefault(packed, packed)  # stored only once
        _catalogs.put(self._key, pickle.dumps(catalog))

    def _look_up(self, shape: Any) -> _Variants | None:
        if not (packed := self._catalog.get(digest(repr(shape)))):
            return None
        variants: _Variants = pickle.loads(packed)
        if not all(address_of(symbol) for symbol, _ in variants.by_values.values() if symbol):
            return None
        self._by_shape[shape] = variants
        return variants


handlers_of = functools.cache(Handlers)

"""Finds the function that a reader should open to learn what an instruction does."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pytest_rocemu.engine.lowering.registry import lowering_for
from pytest_rocemu.isa.atomics import Atomic
from pytest_rocemu.isa.semantics.catalogue import operation_for
from pytest_rocemu.isa.semantics.operation import Operation


class Definition(NamedTuple):
    function: Callable[..., Any]
    """The operation or the atomic's update if there is one, and otherwise the lowering."""
    settings: Mapping[str, Any]
    """What this mnemonic fixes, of a function that several share."""
    lowering: Callable[..., Any]


def definition_of(mnemonic: str, arch: str) -> Definition | None:
    """None if the instruction is not implemented."""
    lowering: Any = lowering_for(mnemonic, arch)
    if lowering is None:
        return None
    described = operation_for(mnemonic, arch)
    if isinstance(lowering, functools.partial):
        lowering, described = lowering.func, lowering.args[0]
    if isinstance(described, Operation):
        defaults = Operation._field_defaults
        options = {n: v for n, v in described._asdict().items() if v != defaults.get(n, v)}
        return Definition(described.function, {**described.settings, **options}, lowering)
    if isinstance(described, Atomic):
        return Definition(
            described.definition, {"type": described.half or described.kind}, lowering
        )
    return Definition(lowering, described._asdict() if described else {}, lowering)

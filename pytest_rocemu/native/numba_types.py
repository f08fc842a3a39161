"""Our values and compile-time constants, as types of numba's."""

from __future__ import annotations

import inspect
import itertools
from typing import Any

from llvmlite import ir

from pytest_rocemu.native.builder import Builder
from pytest_rocemu.native.numba_internals import (
    Conversion,
    LoweringRegistry,
    insert,
    models,
    register_default,
    types,
)
from pytest_rocemu.native.signatures import Dynamic
from pytest_rocemu.native.values import Float, Value, boolean, integer, real, splat

lowering = LoweringRegistry("rocemu")
_traces = itertools.count()


class _NativeType(types.Type):
    def unify(self, context: Any, other: types.Type) -> types.Type | None:
        """The type of a variable that holds now one and now the other."""
        mine, theirs = _as_dynamic(self), _as_dynamic(other)
        if mine is None or theirs is None:
            return None
        for wide, narrow in (mine, theirs), (theirs, mine):
            adopts = narrow.kind.weak and issubclass(
                wide.kind, Float if narrow.kind is real else Value
            )
            if (wide.kind is narrow.kind or adopts) and narrow.lanes in (1, wide.lanes):
                return numba_type(wide)
        return None

    def can_convert_to(self, context: Any, other: types.Type) -> Conversion | None:
        fits = other == types.int64 or self.unify(context, other) == other  # int64 is for `range`
        return Conversion.safe if fits else None

    def can_convert_from(self, context: Any, other: types.Type) -> Conversion | None:
        return Conversion.safe if self.unify(context, other) == self else None


class ValueType(_NativeType):
    def __init__(self, dynamic: Dynamic) -> None:
        self.dynamic = dynamic
        super().__init__(dynamic.kind.__name__ + (f"x{dynamic.lanes}" if dynamic.lanes > 1 else ""))

    @property
    def key(self) -> Dynamic:
        return self.dynamic


class ConstantType(_NativeType):
    """The type of one Python object, which takes no room at run time."""

    def __init__(self, constant: Any) -> None:
        self.constant = constant
        super().__init__(f"constant {getattr(constant, '__name__', None) or repr(constant)[:40]}")

    @property
    def key(self) -> Any:
        if isinstance(self.constant, int | float | str | tuple):
            return type(self.constant), repr(self.constant)  # tells 1 from True, and 0.0 from -0.0
        return self.constant if inspect.ismethod(self.constant) else id(self.constant)


class Constant:
    """Hides a Python object from numba's own idea of it."""

    def __init__(self, constant: Any) -> None:
        self._numba_type_ = ConstantType(constant)


class _Spelled(ir.Type):
    """A type that llvmlite needs only to print."""

    def __init__(self, spelling: str) -> None:
        self.spelling = spelling

    def __str__(self) -> str:
        return self.spelling

    def __eq__(self, other: object) -> bool:
        return str(other) == self.spelling

    def __hash__(self) -> int:
        return hash(self.spelling)


@register_default(ValueType)
class _ValueModel(models.PrimitiveModel):
    def __init__(self, manager: Any, fe_type: ValueType) -> None:
        kind, lanes = fe_type.dynamic
        # `ptr` itself cannot be spelled `ptr*`, as llvmlite does for a variable that holds one.
        super().__init__(manager, fe_type, _Spelled(kind.spelled(lanes).replace("ptr", "i8*")))


register_default(ConstantType)(models.OpaqueModel)
_NUMBAS_OWN = {Dynamic(boolean): types.boolean, Dynamic(integer): types.int64}
_FROM_NUMBA = {numbas: ours for ours, numbas in _NUMBAS_OWN.items()}


def _value_type(dynamic: Dynamic) -> types.Type:
    return _NUMBAS_OWN.get(dynamic) or ValueType(dynamic)


def numba_type(thing: Any) -> types.Type:
    """The type of a value, of a description of one, of a tuple or of a constant."""
    thing = _unbound(thing)
    if isinstance(thing, Value):
        return _value_type(Dynamic(type(thing), thing.lanes))
    if isinstance(thing, Dynamic):
        return _value_type(thing)
    if type(thing) is tuple and _holds_values(thing):
        return types.Tuple([numba_type(part) for part in thing])
    return types.none if thing is None else ConstantType(thing)


def _unbound(thing: Any) -> Any:
    """A value's method travels as the pair of its function and the value."""
    if inspect.ismethod(thing) and isinstance(thing.__self__, Value):
        return thing.__func__, thing.__self__
    return thing


def _holds_values(thing: Any) -> bool:
    if type(thing) is tuple:
        return any(map(_holds_values, thing))
    return isinstance(thing, Value | Dynamic)


def description(fe_type: types.Type) -> Any:
    """The inverse of `numba_type`."""
    if isinstance(fe_type, types.BaseTuple):
        return tuple(description(part) for part in fe_type)
    if isinstance(fe_type, ConstantType):
        return fe_type.constant
    if isinstance(fe_type, ValueType):
        return fe_type.dynamic
    return None if fe_type == types.none else _FROM_NUMBA[types.unliteral(fe_type)]


def run_time_type(number: float) -> Dynamic:
    return Dynamic(
        boolean if isinstance(number, bool) else integer if isinstance(number, int) else real
    )


def _as_dynamic(fe_type: types.Type) -> Dynamic | None:
    if isinstance(fe_type, ConstantType):
        is_number = isinstance(fe_type.constant, int | float)
        return run_time_type(fe_type.constant) if is_number else None
    return fe_type.dynamic if isinstance(fe_type, ValueType) else _FROM_NUMBA.get(fe_type)


class _Verbatim(ir.Instruction):
    def __init__(self, block: ir.Block, text: str) -> None:
        super().__init__(block, ir.VoidType(), "verbatim", ())
        self.text = text

    def descr(self, buffer: list[str]) -> None:
        buffer.append(self.text + "\n")


class Trace(Builder):
    """Splices what our operators emit into the function that numba is lowering."""

    def __init__(self, context: Any, builder: ir.IRBuilder) -> None:
        super().__init__(f"n{next(_traces)}.")
        self._context, self._builder = context, builder

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self.flush()
        self._context.callees.update(self.routines)

    def flush(self) -> None:
        builder = self._builder
        if self.allocations:
            with builder.goto_entry_block():
                insert(builder, _Verbatim(builder.block, "\n".join(self.allocations)))
        if self.lines:
            insert(builder, _Verbatim(builder.block, "\n".join(self.lines)))
        self.lines, self.allocations = [], []

    def from_numba(self, fe_type: types.Type, llvm_value: Any) -> Any:
        if isinstance(fe_type, types.BaseTuple):
            return tuple(
                self.from_numba(part, self._builder.extract_value(llvm_value, index))
                for index, part in enumerate(fe_type)
            )
        described = description(fe_type)
        if isinstance(described, Dynamic):
            return described.kind.named(llvm_value.get_reference(), described.lanes)
        return described

    def to_numba(self, fe_type: types.Type, thing: Any) -> Any:
        thing = _unbound(thing)
        if isinstance(fe_type, types.BaseTuple):
            parts = [self.to_numba(*pair) for pair in zip(fe_type, thing, strict=True)]
            return self._context.make_tuple(self._builder, fe_type, parts)
        described = description(fe_type)
        if not isinstance(described, Dynamic):
            return self._context.get_dummy_value()
        value = splat(described.kind(thing), described.lanes)
        self.flush()
        return ir.FormattedConstant(self._context.get_value_type(fe_type), value.text)


@lowering.lower_constant(ConstantType)
def _lower_constant(context: Any, builder: ir.IRBuilder, fe_type: Any, constant: Any) -> Any:
    return context.get_dummy_value()


@lowering.lower_cast(_NativeType, _NativeType)
@lowering.lower_cast(_NativeType, types.Integer)
@lowering.lower_cast(_NativeType, types.Boolean)
@lowering.lower_cast(types.Integer, ValueType)
@lowering.lower_cast(types.Boolean, ValueType)
def _lower_cast(context: Any, builder: ir.IRBuilder, old: Any, new: Any, llvm_value: Any) -> Any:
    with Trace(context, builder) as trace:
        return trace.to_numba(new, trace.from_numba(old, llvm_value))

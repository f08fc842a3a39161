"""Numbers with exact machine types.

A value stands for the result of an LLVM instruction, and each operator emits another. Nothing
widens by itself: both sides of an operator have one type, which Python's own numbers adopt.
Calling a type converts to it. Integers wrap, and shifts use the low bits of their amount.
"""

from __future__ import annotations

import struct
from typing import Any, ClassVar, Self, TypeVar

from pytest_rocemu.native.builder import current_builder

V = TypeVar("V", bound="Value")


class Value:
    """One scalar, or a vector of `lanes` of them."""

    __slots__ = ("lanes", "text")
    llvm: ClassVar[str]
    bits: ClassVar[int]
    weak: ClassVar[bool] = False  # adopts the type of whatever it meets
    text: str
    lanes: int

    def __new__(cls, source: Any) -> Self:
        raise TypeError(f"nothing converts to {cls.__name__}")

    @classmethod
    def named(cls, text: str, lanes: int = 1) -> Self:
        value = object.__new__(cls)
        object.__setattr__(value, "text", text)
        object.__setattr__(value, "lanes", lanes)
        return value

    @classmethod
    def emit(cls, expression: str, lanes: int = 1) -> Self:
        return cls.named(current_builder().assign(expression, lanes), lanes)

    @classmethod
    def spelled(cls, lanes: int) -> str:
        return cls.llvm if lanes == 1 else f"<{lanes} x {cls.llvm}>"

    @property
    def typed(self) -> str:
        return f"{self.spelled(self.lanes)} {self.text}"

    @property
    def is_constant(self) -> bool:
        return self.text[0] != "%"

    def __bool__(self) -> bool:
        raise TypeError("only numba can branch on a value: use `select`, or drop `@primitive`")


def splat(value: V, lanes: int) -> V:
    """`value` in each of `lanes` lanes."""
    if value.lanes == lanes:
        return value
    if value.lanes != 1:
        raise TypeError(f"a vector of {value.lanes} lanes meets one of {lanes}")
    if value.is_constant:
        return value.named(f"splat ({value.typed})", lanes)
    assign, vector = current_builder().assign, value.spelled(lanes)
    first = assign(f"insertelement {vector} poison, {value.typed}, i64 0")
    spread = f"shufflevector {vector} {first}, {vector} poison, <{lanes} x i32> zeroinitializer"
    return value.named(assign(spread), lanes)


def alike(*operands: Any) -> list[Any]:
    """The operands in their one type and number of lanes."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    kinds = {type(value) for value in values if not value.weak}
    if len(kinds) > 1:
        raise TypeError(f"convert one of {' and '.join(sorted(k.__name__ for k in kinds))}")
    has_float = any(isinstance(operand, float | Float) for operand in operands)
    only_truths = all(isinstance(operand, bool) for operand in operands)
    kind: Any = kinds.pop() if kinds else boolean if only_truths else real if has_float else integer
    if has_float and not issubclass(kind, Float):
        raise TypeError(f"a float meets {kind.__name__}")
    lanes = max((value.lanes for value in values), default=1)
    return [splat(x if type(x) is kind else kind(x), lanes) for x in operands]


def select(condition: boolean | bool, yes: V | float, no: V | float) -> V:
    chosen, other = alike(yes, no)
    choice = boolean(condition)
    lanes = max(choice.lanes, chosen.lanes)
    arms = f"{splat(chosen, lanes).typed}, {splat(other, lanes).typed}"
    result: V = chosen.emit(f"select {choice.typed}, {arms}", lanes)
    return result


def cast(opcode: str, value: Value, kind: type[V]) -> V:
    if value.llvm == kind.llvm:
        return kind.named(value.text, value.lanes)
    return kind.emit(f"{opcode} {value.typed} to {kind.spelled(value.lanes)}", value.lanes)


def bitcast(value: Value, kind: type[V]) -> V:
    """The same bits as another type. Other widths change the number of lanes."""
    lanes, remainder = divmod(value.bits * value.lanes, kind.bits)
    if remainder:
        raise TypeError(f"{type(value).__name__} does not fill {kind.__name__}")
    if lanes == value.lanes:
        return cast("bitcast", value, kind)
    expression = f"bitcast {value.typed} to {kind.spelled(lanes)}"
    return kind.named(current_builder().assign(expression, value.lanes), lanes)


def intrinsic(name: str, kind: type[V], *operands: Value, flags: str = "") -> V:
    lanes = operands[0].lanes
    arguments = ", ".join(operand.typed for operand in operands)
    return kind.emit(f"call {kind.spelled(lanes)} @llvm.{name}({arguments}{flags})", lanes)


class Number(Value):
    __slots__ = ()
    __hash__ = object.__hash__
    unsigned: ClassVar[type[Integer]]  # of the same width

    def __new__(cls, source: Value | float) -> Self:
        if type(source) is cls:
            return source
        return cls._convert(source) if isinstance(source, Value) else cls._constant(source)

    @classmethod
    def _constant(cls, number: Any) -> Self:
        raise TypeError(f"{cls.__name__} has no constants")

    @classmethod
    def _convert(cls, source: Value) -> Self:
        raise TypeError(f"{type(source).__name__} does not convert to {cls.__name__}")

    @classmethod
    def _opcode(cls, operator: str) -> str:
        raise TypeError(f"{cls.__name__} has no {operator}")

    def _combine(self, operator: str, other: Self) -> Any:
        opcode = self._opcode(operator)
        kind = boolean if "cmp" in opcode else type(self)
        return kind.emit(f"{opcode} {self.typed}, {other.text}", self.lanes)

    def __add__(self, other: Self | float) -> Self:
        return _binary("+", self, other)

    def __radd__(self, other: float) -> Self:
        return _binary("+", other, self)

    def __sub__(self, other: Self | float) -> Self:
        return _binary("-", self, other)

    def __rsub__(self, other: float) -> Self:
        return _binary("-", other, self)

    def __mul__(self, other: Self | float) -> Self:
        return _binary("*", self, other)

    def __rmul__(self, other: float) -> Self:
        return _binary("*", other, self)

    def __neg__(self) -> Self:
        return 0 - self

    def __abs__(self) -> Self:
        return select(self < 0, -self, self)

    def __eq__(self, other: Self | float) -> boolean:  # type: ignore[override]
        return _binary("==", self, other)

    def __ne__(self, other: Self | float) -> boolean:  # type: ignore[override]
        return _binary("!=", self, other)

    def __lt__(self, other: Self | float) -> boolean:
        return _binary("<", self, other)

    def __le__(self, other: Self | float) -> boolean:
        return _binary("<=", self, other)

    def __gt__(self, other: Self | float) -> boolean:
        return _binary("<", other, self)

    def __ge__(self, other: Self | float) -> boolean:
        return _binary("<=", other, self)


def _binary(operator: str, left: Any, right: Any) -> Any:
    left, right = alike(left, right)
    return left._combine(operator, right)


_INTEGER_OPCODES = {"+": "add", "-": "sub", "*": "mul", "&": "and", "|": "or", "^": "xor"}
_INTEGER_OPCODES |= {"<<": "shl", "==": "icmp eq", "!=": "icmp ne"}
_SIGNED_OPCODES = {"//": "sdiv", "%": "srem", ">>": "ashr", "<": "icmp slt", "<=": "icmp sle"}
_UNSIGNED_OPCODES = {"//": "udiv", "%": "urem", ">>": "lshr", "<": "icmp ult", "<=": "icmp ule"}
_FLOAT_OPCODES = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_FLOAT_OPCODES |= {"==": "fcmp oeq", "!=": "fcmp une", "<": "fcmp olt", "<=": "fcmp ole"}


class Integer(Number):
    """Floats convert towards zero and saturate, with NaN as 0. `//` and `%` are C's."""

    __slots__ = ()
    is_signed: ClassVar[bool]
    signed: ClassVar[type[Integer]]  # of the same width
    lowest: ClassVar[int]
    highest: ClassVar[int]

    def __init_subclass__(cls, bits: int, signed: bool) -> None:
        cls.bits, cls.llvm, cls.is_signed = bits, f"i{bits}", signed
        cls.lowest = -(1 << bits - 1) if signed else 0
        cls.highest = cls.lowest + (1 << bits) - 1

    @classmethod
    def _constant(cls, number: int) -> Self:
        half = 1 << cls.bits - 1
        return cls.named(str((int(number) + half) % (2 * half) - half))

    @classmethod
    def _convert(cls, source: Value) -> Self:
        if isinstance(source, Integer):
            extend = "sext" if source.is_signed else "zext"
            return cast("trunc" if cls.bits < source.bits else extend, source, cls)
        if not isinstance(source, Float):
            return cast("ptrtoint", source, cls)
        wide = f32(source) if source.bits < 32 else source
        inside = cast("fptosi" if cls.is_signed else "fptoui", wide, cls)
        below: Self = select(wide == wide, cls(cls.lowest), 0)
        not_above: Self = select(wide > float(cls.lowest), inside, below)
        return select(wide >= float(cls.highest + 1), cls.highest, not_above)

    @classmethod
    def _opcode(cls, operator: str) -> str:
        by_sign = _SIGNED_OPCODES if cls.is_signed else _UNSIGNED_OPCODES
        return _INTEGER_OPCODES.get(operator) or by_sign[operator]

    def _shift(self, operator: str, amount: Integer | int) -> Self:
        if isinstance(amount, Integer):
            return _binary(operator, self, type(self)(amount) & (self.bits - 1))
        if not 0 <= amount < self.bits:
            raise TypeError(f"{type(self).__name__} cannot shift by {amount}")
        return _binary(operator, self, amount)

    def __lshift__(self, amount: Integer | int) -> Self:
        return self._shift("<<", amount)

    def __rlshift__(self, other: int) -> Self:
        return type(self)(other) << self

    def __rshift__(self, amount: Integer | int) -> Self:
        return self._shift(">>", amount)

    def __rrshift__(self, other: int) -> Self:
        return type(self)(other) >> self

    def __floordiv__(self, other: Self | int) -> Self:
        return _binary("//", self, other)

    def __rfloordiv__(self, other: int) -> Self:
        return _binary("//", other, self)

    def __mod__(self, other: Self | int) -> Self:
        return _binary("%", self, other)

    def __and__(self, other: Self | int) -> Self:
        return _binary("&", self, other)

    def __or__(self, other: Self | int) -> Self:
        return _binary("|", self, other)

    def __xor__(self, other: Self | int) -> Self:
        return _binary("^", self, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __index__(self) -> int:
        raise TypeError("only numba can loop over a `range` of values, or index a tuple by one")

    def __invert__(self) -> Self:
        return self ^ -1


class Float(Number):
    """IEEE arithmetic. Which NaN an operation gives is the host's choice."""

    __slots__ = ()
    mantissa_bits: ClassVar[int]  # as stored
    exponent_bias: ClassVar[int]

    def __init_subclass__(cls, llvm: str, bits: int, mantissa_bits: int) -> None:
        cls.llvm, cls.bits, cls.mantissa_bits = llvm, bits, mantissa_bits
        cls.exponent_bias = (1 << bits - mantissa_bits - 2) - 1

    @classmethod
    def _constant(cls, number: float) -> Self:
        exact = f64.named("0x" + struct.pack(">d", number).hex())
        if cls.bits == 64:
            return cls.named(exact.text)
        if cls.bits == 32 and abs(number) < 3.4e38:
            (single,) = struct.unpack("f", struct.pack("f", number))
            return cls.named("0x" + struct.pack(">d", single).hex())
        return cls(exact)

    @classmethod
    def _convert(cls, source: Value) -> Self:
        if isinstance(source, Integer):
            if cls.bits < 32:
                return cls(f32(source) if source.bits <= 16 else f64(source))
            return cast("sitofp" if source.is_signed else "uitofp", source, cls)
        if isinstance(source, bf16):
            return cls(bitcast(u32(bitcast(source, u16)) << 16, f32))
        if cls.bits < 32 and source.bits != 32:
            return cls(_round_to_odd(f64(source)))
        return cast("fpext" if cls.bits > source.bits else "fptrunc", source, cls)

    @classmethod
    def _opcode(cls, operator: str) -> str:
        return _FLOAT_OPCODES[operator]

    def _combine(self, operator: str, other: Self) -> Any:
        if self.bits >= 32:
            return super()._combine(operator, other)
        # f32 has over twice the digits, so rounding a second time changes nothing.
        result = f32(self)._combine(operator, f32(other))
        return result if isinstance(result, boolean) else type(self)(result)

    def __truediv__(self, other: Self | float) -> Self:
        return _binary("/", self, other)

    def __rtruediv__(self, other: float) -> Self:
        return _binary("/", other, self)

    def __neg__(self) -> Self:
        if self.bits >= 32:
            return self.emit(f"fneg {self.typed}", self.lanes)
        return bitcast(bitcast(self, u16) ^ 0x8000, type(self))

    def __abs__(self) -> Self:
        if self.bits >= 32:
            return intrinsic("fabs", type(self), self)
        return bitcast(bitcast(self, u16) & 0x7FFF, type(self))


def _round_to_odd(wide: f64) -> f32:
    """An f32 that a narrower format rounds as it would round `wide`."""
    near = f32(wide)
    back = f64(near)
    towards_zero = bitcast(near, u32) - u32(abs(back) > abs(wide))
    return bitcast(towards_zero | u32(back != wide), f32)


# ruff: noqa: E701
# fmt: off
class u8(Integer, bits=8, signed=False): __slots__ = ()
class u16(Integer, bits=16, signed=False): __slots__ = ()
class u32(Integer, bits=32, signed=False): __slots__ = ()
class u64(Integer, bits=64, signed=False): __slots__ = ()
class u128(Integer, bits=128, signed=False): __slots__ = ()
class i8(Integer, bits=8, signed=True): __slots__ = ()
class i16(Integer, bits=16, signed=True): __slots__ = ()
class i32(Integer, bits=32, signed=True): __slots__ = ()
class i64(Integer, bits=64, signed=True): __slots__ = ()
class i128(Integer, bits=128, signed=True): __slots__ = ()
class f16(Float, llvm="half", bits=16, mantissa_bits=10): __slots__ = ()
class f32(Float, llvm="float", bits=32, mantissa_bits=23): __slots__ = ()
class f64(Float, llvm="double", bits=64, mantissa_bits=52): __slots__ = ()
# fmt: on


class bf16(Float, llvm="i16", bits=16, mantissa_bits=7):
    """Conversions to it round to nearest even, whatever the host's rounding mode."""

    __slots__ = ()

    @classmethod
    def _convert(cls, source: Value) -> Self:
        if not isinstance(source, f32):
            return super()._convert(source)
        bits = bitcast(source, u32)
        rounded: u32 = select(source != source, bits | 1 << 22, bits + 0x7FFF + (bits >> 16 & 1))
        return bitcast(u16(rounded >> 16), cls)


class boolean(Integer, bits=1, signed=False):
    """Numbers convert to it as they do to `bool`."""

    __slots__ = ()

    @classmethod
    def _constant(cls, number: int) -> Self:
        return cls.named("true" if number else "false")

    @classmethod
    def _convert(cls, source: Value) -> Self:
        return _binary("!=", source if isinstance(source, Number) else u64(source), 0)


class integer(Integer, bits=64, signed=True):
    """A Python int that is known only at run time, such as a loop's counter."""

    __slots__ = ()
    weak = True


class real(Float, llvm="double", bits=64, mantissa_bits=52):
    """A Python float that is known only at run time."""

    __slots__ = ()
    weak = True


UNSIGNED: dict[int, type[Integer]] = {kind.bits: kind for kind in (u8, u16, u32, u64, u128)}
SIGNED: dict[int, type[Integer]] = {kind.bits: kind for kind in (i8, i16, i32, i64, i128)}
for _kind in (*UNSIGNED.values(), *SIGNED.values()):
    _kind.unsigned, _kind.signed = UNSIGNED[_kind.bits], SIGNED[_kind.bits]
integer.unsigned, integer.signed = u64, i64
for _float in (f16, bf16, f32, f64, real):
    _float.unsigned = UNSIGNED[_float.bits]

"""Host memory as native code sees it: pointers, records and atomics."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from pytest_rocemu.native.builder import current_builder
from pytest_rocemu.native.values import (
    Float,
    Integer,
    Number,
    V,
    Value,
    alike,
    boolean,
    cast,
    i64,
    u64,
)

I = TypeVar("I", bound=Integer)  # noqa: E741
_VECTOR_ALIGNMENT = 64


class Address(Value):
    """Any pointer. Calling a pointer type converts another pointer, or an integer, to it."""

    __slots__ = ()
    llvm, bits = "ptr", 64

    def __new__(cls, source: Value | int) -> Self:
        if isinstance(source, Address):
            return cls.named(source.text)
        return cast("inttoptr", u64(source), cls)

    def plus_bytes(self, offset: Integer | int) -> Self:
        return self.emit(f"getelementptr i8, {self.typed}, {i64(offset).typed}")


class Pointer(Address, Generic[V]):
    """`Pointer[u32]` points at u32s, which need not be aligned."""

    __slots__ = ()
    element: ClassVar[Any]

    if not TYPE_CHECKING:

        @classmethod
        @functools.cache
        def __class_getitem__(cls, element):
            if not isinstance(element, type):
                return cls
            return type(f"Pointer[{element.__name__}]", (cls,), {"element": element})

    def __add__(self, index: Integer | int) -> Self:
        return self.emit(f"getelementptr {self.element.llvm}, {self.typed}, {i64(index).typed}")

    def __getitem__(self, index: Integer | int) -> V:
        return load(self + index)

    def __setitem__(self, index: Integer | int, value: V | float) -> None:
        store(self + index, value)


def pointer_to(kind: type[V], source: Value | int) -> Pointer[V]:
    """`Pointer[kind](source)`, for a `kind` that is not fixed."""
    pointer: Pointer[V] = Pointer[kind](source)  # type: ignore[valid-type]
    return pointer


def load(pointer: Pointer[V], lanes: int = 1, *, whole: bool = False) -> V:
    """`lanes` consecutive elements. `whole` keeps LLVM from making narrower accesses of it."""
    kind: type[V] = pointer.element
    verb = "load volatile" if whole else "load"
    return kind.emit(f"{verb} {kind.spelled(lanes)}, {pointer.typed}, align 1", lanes)


def store(pointer: Pointer[V], value: V | float, *, whole: bool = False) -> None:
    """Write a scalar, or a vector's lanes one after the other."""
    kind = pointer.element
    if isinstance(value, Number) and not value.weak and type(value) is not kind:
        raise TypeError(f"convert {type(value).__name__} to store it as {kind.__name__}")
    stored, verb = kind(value), "store volatile" if whole else "store"
    current_builder().append(f"{verb} {stored.typed}, {pointer.typed}, align 1", stored.lanes)


def copy_lanes(destination: Pointer[V], source: Pointer[V], chosen: boolean) -> None:
    """Of consecutive elements, one a lane. The others are not touched, and need not exist."""
    kind = source.element
    unread = f"{kind.spelled(chosen.lanes)} poison"
    call = f"@llvm.masked.load(ptr align 1 {source.text}, {chosen.typed}, {unread})"
    loaded = kind.emit(f"call {kind.spelled(chosen.lanes)} {call}", chosen.lanes)
    arguments = f"{loaded.typed}, ptr align 1 {destination.text}, {chosen.typed}"
    current_builder().append(f"call void @llvm.masked.store({arguments})", chosen.lanes)


def stack_array(kind: type[V], length: int) -> Pointer[V]:
    """Uninitialised elements that live as long as the calling function."""
    builder = current_builder()
    name = "%" + builder.fresh_name()
    builder.allocations.append(f"{name} = alloca [{length} x {kind.llvm}], align 64")
    return pointer_to(kind, Address.named(name))


def copy_bytes(destination: Address, source: Address, count: Integer | int) -> None:
    arguments = f"{destination.typed}, {source.typed}, {i64(count).typed}, i1 false"
    current_builder().append(f"call void @llvm.memmove({arguments})")


def zero_bytes(destination: Address, count: Integer | int) -> None:
    arguments = f"{destination.typed}, i8 0, {i64(count).typed}, i1 false"
    current_builder().append(f"call void @llvm.memset({arguments})")


def prefetch(place: Address) -> None:
    """Start to bring a cache line in. Any address will do."""
    current_builder().append(f"call void @llvm.prefetch.p0({place.typed}, i32 0, i32 3, i32 1)")


def atomic_load(pointer: Pointer[V]) -> V:
    kind: type[V] = pointer.element
    return kind.emit(f"load atomic {kind.llvm}, {pointer.typed} acquire, align {kind.bits // 8}")


def atomic_add(pointer: Pointer[I], amount: I | int) -> I:
    """Add, and return what was there before."""
    kind: type[I] = pointer.element
    return kind.emit(f"atomicrmw add {pointer.typed}, {kind(amount).typed} seq_cst")


def compare_exchange(pointer: Pointer[I], expected: I | int, desired: I | int) -> boolean:
    """Store `desired` if `expected` is there, and say whether it was."""
    old, new = alike(pointer.element(expected), desired)
    pair = Value.emit(f"cmpxchg {pointer.typed}, {old.typed}, {new.typed} seq_cst seq_cst")
    return boolean.emit(f"extractvalue {{{old.llvm}, i1}} {pair.text}, 1")


def fence() -> None:
    current_builder().append("fence seq_cst")


def call_address(function: Address, returns: type[V], *arguments: Value) -> V:
    listed = ", ".join(argument.typed for argument in arguments)
    return returns.emit(f"call {returns.llvm} {function.text}({listed})")


def ctypes_type(kind: type[Value]) -> Any:
    if issubclass(kind, Float):
        return {32: ctypes.c_float, 64: ctypes.c_double}[kind.bits]
    if kind is boolean:
        return ctypes.c_bool
    signed = issubclass(kind, Integer) and kind.is_signed
    return getattr(ctypes, f"c_{'' if signed else 'u'}int{kind.bits}")


class _Array(NamedTuple):
    length: int


def array(length: int) -> Any:
    """Declare a record's `Pointer[T]` field as `length` elements inside the record."""
    return _Array(length)


class _Field:
    def __init__(self, record: type[Record], name: str, inline: _Array | None) -> None:
        self.record, self.name, self.inline = record, name, inline

    @functools.cached_property
    def kind(self) -> Any:
        # Records refer to each other, so annotations are read only once all of them exist.
        annotation = self.record.__annotations__[self.name]
        namespace = vars(sys.modules[self.record.__module__])
        return eval(annotation, namespace) if isinstance(annotation, str) else annotation

    def address(self, record: Record) -> Pointer[Any]:
        element = self.kind.element if self.inline else self.kind
        return pointer_to(element, record.plus_bytes(self.record.offset_of(self.name)))

    def __get__(self, record: Record | None, owner: type) -> Any:
        if record is None:
            return self
        return self.address(record) if self.inline else load(self.address(record))

    def __set__(self, record: Record, value: Any) -> None:
        store(self.address(record), value)


class Record(Address):
    """A pointer to a struct, whose annotations are its fields.

    Native code reads and writes them as attributes. Python does so through `new` and `at`.
    """

    __slots__ = ()
    _fields: ClassVar[dict[str, _Field]]

    def __init_subclass__(cls) -> None:
        cls._fields = {name: _Field(cls, name, vars(cls).get(name)) for name in cls.__annotations__}
        for name, field in cls._fields.items():
            setattr(cls, name, field)

    @classmethod
    @functools.cache
    def layout(cls) -> Any:
        members = [
            (name, ctypes_type(field.kind.element) * field.inline.length)
            if field.inline
            else (name, ctypes_type(field.kind))
            for name, field in cls._fields.items()
        ]
        return type(cls.__name__, (ctypes.Structure,), {"_fields_": members, "__slots__": ()})

    @classmethod
    def size(cls) -> int:
        return ctypes.sizeof(cls.layout())

    @classmethod
    def aligned_size(cls) -> int:
        """The size, rounded up so that vectors can follow."""
        return -(-cls.size() // _VECTOR_ALIGNMENT) * _VECTOR_ALIGNMENT

    @classmethod
    def offset_of(cls, field: str) -> int:
        offset: int = getattr(cls.layout(), field).offset
        return offset

    @classmethod
    def new(cls, **fields: Any) -> Any:
        """A zeroed record that Python owns."""
        return cls.layout()(**fields)

    @classmethod
    def at(cls, address: int) -> Any:
        """Python's view of the record at `address`."""
        return cls.layout().from_address(address)

    def __getitem__(self, index: Integer | int) -> Self:
        return self.plus_bytes(i64(index) * self.size())


def field_address(record: Record, name: str) -> Pointer[Any]:
    return record._fields[name].address(record)

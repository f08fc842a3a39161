"""How a Python function becomes a HIP entry point: its annotations decode the raw arguments.

A plain `int` is a 64-bit pointer or size. HIP's objects are looked up by the calling thread.
Other types are the annotated aliases below, or decode themselves with a `from_word` class method.
"""

import struct
import typing
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, TypeVar

from pytest_rocemu.device.records import Dim3
from pytest_rocemu.hip.server.code import Function
from pytest_rocemu.hip.server.event import Event
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread

_Function = TypeVar("_Function", bound=Callable[..., int | None])
_FIRST_STACK_WORD = 6
_LOOKUPS: dict[type, Callable[[Thread, int], Any]] = {
    Stream: Thread.stream,
    Gpu: Thread.gpu_numbered,
    Function: Thread.function,
}


class Decoder(NamedTuple):
    decode: Callable[..., Any]
    """Takes the calling thread and `words` words."""
    words: int = 1
    on_stack: bool = False
    """Structs of over 16 bytes never travel in registers."""


def _pointer(thread: Thread, word: int) -> int:
    require(word)
    return word


def _dim3(thread: Thread, xy: int, z: int) -> Dim3:
    return xy & 0xFFFFFFFF, xy >> 32, z & 0xFFFFFFFF


Int = Annotated[int, Decoder(lambda _, word: (word + (1 << 31) & 0xFFFFFFFF) - (1 << 31))]
Unsigned = Annotated[int, Decoder(lambda _, word: word & 0xFFFFFFFF)]
Pointer = Annotated[int, Decoder(_pointer)]
"""Null is hipErrorInvalidValue."""
String = Annotated[str, Decoder(lambda thread, word: thread.remote.read_string(word))]
Dimensions = Annotated[Dim3, Decoder(_dim3, words=2)]
"""A `dim3`."""
Triple = Annotated[Dim3, Decoder(lambda _, *xyz: tuple(w & 0xFFFFFFFF for w in xyz), words=3)]
"""Three unsigned arguments."""


def _or_else(kind: type, status: Status) -> Decoder:
    """Some calls give another error than most do for a bad argument of that kind."""

    def decode(thread: Thread, word: int) -> Any:
        try:
            return _decoder(kind).decode(thread, word)
        except HipError:
            raise HipError(status) from None

    return Decoder(decode)


def _module_function(thread: Thread, word: int) -> Function:
    require(word, Status.INVALID_HANDLE)
    return thread.function(word)


GpuValue = Annotated[Gpu, _or_else(Gpu, Status.INVALID_VALUE)]
EventValue = Annotated[Event, _or_else(Event, Status.INVALID_VALUE)]
LivingStream = Annotated[Stream, _or_else(Stream, Status.INVALID_HANDLE)]
ModuleFunction = Annotated[Function, Decoder(_module_function)]


def pointer_to(layout: Any) -> Decoder:
    return Decoder(lambda thread, word: thread.remote.read_struct(layout, word))


def by_value(layout: Any, words: int) -> Decoder:
    pack = struct.Struct(f"<{words}Q").pack
    return Decoder(lambda _, *raw: layout.from_buffer_copy(pack(*raw)), words, on_stack=True)


class Entry:
    def __init__(
        self, function: Callable[..., int | None], annotations: Sequence[Any], needs_gpu: bool
    ) -> None:
        self.needs_gpu = needs_gpu
        self._function = function
        self._decoders: list[tuple[Callable[..., Any], slice]] = []
        next_word = {False: 0, True: _FIRST_STACK_WORD}
        for decode, count, on_stack in map(_decoder, annotations):
            self._decoders.append((decode, slice(next_word[on_stack], next_word[on_stack] + count)))
            next_word[on_stack] += count

    def __call__(self, thread: Thread, words: Sequence[int]) -> int | None:
        arguments = [decode(thread, *words[part]) for decode, part in self._decoders]
        return self._function(thread, *arguments)


def _decoder(annotation: Any) -> Decoder:
    if annotation is int:
        return Decoder(lambda _, word: word)
    if typing.get_origin(annotation) is Annotated:
        return annotation.__metadata__[0]
    if annotation in _LOOKUPS:
        return Decoder(_LOOKUPS[annotation])
    if issubclass(annotation, Handle) and not hasattr(annotation, "from_word"):
        return Decoder(lambda thread, word: thread.find(annotation, word))
    return Decoder(annotation.from_word)


ENTRIES: dict[str, Entry] = {}


def api(*aliases: str, needs_gpu: bool = True) -> Callable[[_Function], _Function]:
    """Export a function under its own name and `aliases`.

    It fails by raising `HipError`. A number that it returns is the call's result, not an error.
    """

    def register(function: _Function) -> _Function:
        entry = Entry(function, annotations_of(function), needs_gpu)
        ENTRIES.update(dict.fromkeys((function.__name__, *aliases), entry))
        return function

    return register


def export(
    name: str,
    function: Callable[..., int | None],
    rest: Callable[..., Any] | None = None,
    then: type | None = None,
) -> None:
    """Export a function whose `*arguments` are the parameters of `rest`, and maybe one more."""
    annotations = annotations_of(function) + (annotations_of(rest) if rest else [])
    ENTRIES[name] = Entry(function, [*annotations, then] if then else annotations, needs_gpu=True)


def annotations_of(function: Callable[..., Any]) -> list[Any]:
    code = function.__code__
    return [function.__annotations__[name] for name in code.co_varnames[1 : code.co_argcount]]

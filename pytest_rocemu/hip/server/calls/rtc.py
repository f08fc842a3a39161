"""hipRTC: compiling and linking device code for the program."""

import enum
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from pytest_rocemu.codeobject import MAX_FILE_BYTES
from pytest_rocemu.codeobject.bundle import BUNDLE_MAGICS, read_bundles
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.hip.server.api import (
    ENTRIES,
    Entry,
    Int,
    Pointer,
    String,
    Unsigned,
    annotations_of,
)
from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.status import HipError, require
from pytest_rocemu.hip.server.thread import Thread

if TYPE_CHECKING:  # Most programs never compile, and must start fast.
    from pytest_rocemu.toolchain.kernels.at_run_time import Compiled, RuntimeSource

_Function = TypeVar("_Function", bound=Callable[..., None])
_BITCODE, _BUNDLED_BITCODE = 100, 101


class Result(enum.IntEnum):
    SUCCESS = 0
    PROGRAM_CREATION_FAILURE = 2
    INVALID_INPUT = 3
    INVALID_PROGRAM = 4
    COMPILATION = 6
    NO_NAME_EXPRESSIONS_AFTER_COMPILATION = 8
    NO_LOWERED_NAMES_BEFORE_COMPILATION = 9
    NAME_EXPRESSION_NOT_VALID = 10
    LINKING = 100


class RtcError(Exception):
    def __init__(self, result: Result, explanation: object = "") -> None:
        self.result, self.explanation = result, str(explanation)


class _RtcEntry(Entry):
    """It always gives a result, and so leaves HIP's last error alone."""

    def __init__(self, function: Callable[..., None]) -> None:
        super().__init__(function, annotations_of(function), needs_gpu=False)
        self._name = function.__name__

    def __call__(self, thread: Thread, words: Sequence[int]) -> int:
        try:
            return super().__call__(thread, words) or Result.SUCCESS
        except HipError:
            failure = RtcError(Result.INVALID_INPUT)
        except RocemuError as error:
            failure = RtcError(Result.INVALID_INPUT, error)
        except RtcError as error:
            failure = error
        if failure.explanation:
            thread.program.console.say_once(f"{self._name}: {failure.explanation}")
        error_name = f"HIPRTC_ERROR_{failure.result.name}"
        thread.program.failed_calls.note(self._name, error_name, failure.explanation)
        return failure.result


def _rtc_api(function: _Function) -> _Function:
    ENTRIES[function.__name__] = _RtcEntry(function)
    return function


class RtcProgram(Handle):
    def __init__(self, thread: Thread, source: "RuntimeSource") -> None:
        super().__init__(thread.program)
        self.source = source
        self.compiled: Compiled | None = None
        self.log = b""

    def output(self, is_bitcode: bool) -> bytes:
        if not self.compiled or self.compiled.is_bitcode != is_bitcode:
            raise RtcError(Result.INVALID_PROGRAM)
        return self.compiled.data


class Link(Handle):
    def __init__(self, thread: Thread) -> None:
        super().__init__(thread.program)
        self.parts: list[bytes] = []


def _strings(thread: Thread, array: int, count: int) -> list[str]:
    require(count >= 0)
    return list(map(thread.remote.read_string, thread.remote.read_words(array, count)))


@_rtc_api
def hiprtcCreateProgram(
    thread: Thread, out: int, text: String, name: int, count: Int, headers: int, names: int
) -> None:
    from pytest_rocemu.toolchain.kernels.at_run_time import RuntimeSource

    if not out:
        raise RtcError(Result.INVALID_PROGRAM)
    named = dict(zip(_strings(thread, names, count), _strings(thread, headers, count), strict=True))
    require(len(named) == count and all(named))
    title = thread.remote.read_string(name) if name else ""
    source = RuntimeSource(text, title or "CompileSource", named)
    thread.remote.write_word(out, RtcProgram(thread, source).handle)


@_rtc_api
def hiprtcDestroyProgram(thread: Thread, place: Pointer) -> None:
    thread.find(RtcProgram, *thread.remote.read_words(place, 1)).destroy()


@_rtc_api
def hiprtcAddNameExpression(thread: Thread, program: RtcProgram, expression: String) -> None:
    if program.compiled:
        raise RtcError(Result.NO_NAME_EXPRESSIONS_AFTER_COMPILATION)
    if not expression.strip():
        raise RtcError(Result.NAME_EXPRESSION_NOT_VALID)
    program.source.expressions.append(expression)


@_rtc_api
def hiprtcCompileProgram(thread: Thread, program: RtcProgram, count: Int, options: int) -> None:
    architecture = thread.program.target.target_id if thread.program.gpus else ""
    workdir, program.compiled = str(thread.program.path_of(".")), None
    try:
        given = _strings(thread, options, count)
        program.compiled = program.source.compile(given, architecture, workdir)
    except (RocemuError, OSError) as error:
        program.log = os.fsencode(f"{error}\n")
        raise RtcError(Result.COMPILATION) from None
    program.log = os.fsencode(program.compiled.log)


@_rtc_api
def hiprtcGetLoweredName(
    thread: Thread, program: RtcProgram, expression: String, out: Pointer
) -> None:
    if not program.compiled:
        raise RtcError(Result.NO_LOWERED_NAMES_BEFORE_COMPILATION)
    names = {"".join(key.split()): name for key, name in program.compiled.lowered_names.items()}
    if not (name := names.get("".join(expression.split()))):
        raise RtcError(Result.NAME_EXPRESSION_NOT_VALID)
    thread.remote.write_word(out, thread.program.constant(os.fsencode(name) + b"\0"))


def _export_result(name: str, read: Callable[[RtcProgram], bytes]) -> None:
    def contents(thread: Thread, program: RtcProgram, out: Pointer) -> None:
        thread.remote.write(out, read(program))

    def size(thread: Thread, program: RtcProgram, out: Pointer) -> None:
        thread.remote.write_word(out, len(read(program)))

    contents.__name__, size.__name__ = name, f"{name}Size"
    _rtc_api(contents)
    _rtc_api(size)


_export_result("hiprtcGetCode", lambda program: program.output(is_bitcode=False))
_export_result("hiprtcGetBitcode", lambda program: program.output(is_bitcode=True))
_export_result("hiprtcGetProgramLog", lambda program: program.log and program.log + b"\0")


@_rtc_api
def hiprtcLinkCreate(
    thread: Thread, count: Unsigned, options: int, values: int, out: Pointer
) -> None:
    require(not count or (options and values))
    thread.remote.write_word(out, Link(thread).handle)


def _require_bitcode(kind: int) -> None:
    if kind not in (_BITCODE, _BUNDLED_BITCODE):
        raise RtcError(Result.INVALID_INPUT, "the emulator links only bitcode, plain or bundled")


def _add(thread: Thread, link: Link, data: bytes) -> None:
    if data.startswith(BUNDLE_MAGICS):
        entries, arch = next(read_bundles(data)).items(), thread.program.target.arch
        data = next((code for name, code in entries if f"-{arch}:" in f"{name}:"), b"")
        if not data:
            raise RtcError(Result.INVALID_INPUT, f"the bundle has no bitcode for {arch}")
    link.parts.append(data)


@_rtc_api
def hiprtcLinkAddData(thread: Thread, link: Link, kind: Int, data: Pointer, size: int) -> None:
    require(0 < size <= MAX_FILE_BYTES)
    _require_bitcode(kind)
    _add(thread, link, thread.remote.read(data, size))


@_rtc_api
def hiprtcLinkAddFile(thread: Thread, link: Link, kind: Int, name: String) -> None:
    _require_bitcode(kind)
    path = thread.program.path_of(name)
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        raise RtcError(Result.PROGRAM_CREATION_FAILURE, f"cannot read {name}")
    require(0 < path.stat().st_size <= MAX_FILE_BYTES)
    _add(thread, link, path.read_bytes())


@_rtc_api
def hiprtcLinkComplete(thread: Thread, link: Link, out: Pointer, size: Pointer) -> None:
    from pytest_rocemu.toolchain.kernels import at_run_time

    try:
        code = at_run_time.link(link.parts, thread.program.target.arch)
    except CompileError as error:
        raise RtcError(Result.LINKING, error) from None
    thread.remote.write_word(out, thread.program.constant(code))
    thread.remote.write_word(size, len(code))


@_rtc_api
def hiprtcLinkDestroy(thread: Thread, link: Link) -> None:
    link.destroy()

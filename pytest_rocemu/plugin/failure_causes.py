"""Why a test failed, as far as the exception tells."""

import enum
import re
import traceback

import pytest

from pytest_rocemu.errors import CompileError, KernelFault
from pytest_rocemu.plugin.pytest_internals import FIXTURE_SET_UP_FRAME, FRAME_PREFIX

# How clang, lld, iree-compile and LLVM's option parser refuse their command line.
_REFUSED_FLAG = re.compile(
    r"^(?:[^\s:]+: )?error: (?:unknown argument|unsupported (?:option|argument)|argument to "
    r"|invalid (?:integral )?value '.*' in '-|invalid (?:argument|target ID) '|no such file)"
    r"|^[^:\n]+: (?:Unknown command line argument|for the --?\S+ option:|Too many positional)"
    r"|error: (?:unknown custom value for --|unregistered device alias)",
    re.MULTILINE,
)


class Cause(enum.Enum):
    WRONG_RESULT = "a wrong result"
    FAULT = "a fault"
    COMPILE_ERROR = "a compile error"
    BAD_FLAG = "a bad flag"
    SET_UP = "a set-up error"
    OTHER = "another error"


def causes_of(error: BaseException) -> set[Cause]:
    """There is one, unless the error is a group."""
    if isinstance(error, BaseExceptionGroup):
        return set().union(*map(causes_of, error.exceptions))
    return {_cause_of(error)}


def _cause_of(error: BaseException) -> Cause:
    from pytest_rocemu.library.programs import ProgramFailed

    chain = [error]  # PyTorch, for one, raises its own errors from ours.
    while (origin := chain[-1].__cause__) and origin not in chain:
        chain.append(origin)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    places = [f"{frame.f_globals.get('__name__')}:{frame.f_code.co_name}" for frame in frames]

    if refusals := [str(link) for link in chain if isinstance(link, CompileError)]:
        return Cause.BAD_FLAG if any(map(_REFUSED_FLAG.search, refusals)) else Cause.COMPILE_ERROR
    # Triton has no one type for these, and checks its options with assert.
    if "triton.compiler.compiler:compile" in places:
        return Cause.COMPILE_ERROR
    if any(re.fullmatch(r"triton\..*:parse_options", place) for place in places):
        return Cause.BAD_FLAG
    if {FIXTURE_SET_UP_FRAME, "unittest.case:_callSetUp"} & set(places):
        return Cause.SET_UP
    if any(isinstance(link, KernelFault) for link in chain):
        return Cause.FAULT
    if isinstance(error, pytest.fail.Exception):
        # The plugin's own verdicts, such as a baseline's, are not about the test's result.
        callers = (place for place in reversed(places) if not place.startswith(FRAME_PREFIX))
        is_ours = next(callers, "").startswith(f"{__package__}.")
        return Cause.OTHER if is_ours else Cause.WRONG_RESULT
    is_wrong = any(isinstance(link, AssertionError | ProgramFailed) for link in chain)
    return Cause.WRONG_RESULT if is_wrong else Cause.OTHER

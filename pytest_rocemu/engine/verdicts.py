"""Lets native code ask Python whether what it has found is to stop the launch.

The answer depends only on the instructions concerned, so each thread remembers it.
"""

import ctypes
import threading
from collections.abc import Callable
from enum import IntEnum

from pytest_rocemu.engine.state import VERDICT_SLOTS, Wave
from pytest_rocemu.native import boolean, call_address, routine, u32, u64


class Verdict(IntEnum):
    FINDING = 1
    EXCUSED = 2
    SYNCHRONISES = 3  # it is no finding, but the way in which two waves meet


class _Thread(threading.local):
    judge: Callable[[int, int, int, int], Verdict]
    """Takes a cause, the pc of the finding, that of another instruction, and a detail."""
    failure: Exception | None = None
    """Of the judge. It cannot pass through native code, so it stops the launch as a finding."""


this_thread = _Thread()


def _ask(cause: int, pc: int, other: int, detail: int) -> Verdict:
    try:
        return this_thread.judge(cause, pc, other, detail)
    except Exception as error:
        this_thread.failure = error
        return Verdict.FINDING


_CALLBACK = ctypes.CFUNCTYPE(*[ctypes.c_uint32] * 5)(_ask)
JUDGE = ctypes.cast(_CALLBACK, ctypes.c_void_p).value


@routine
def verdict_on(wave: Wave, cause: u32, pc: u32, other: u32, detail: u32) -> u32:
    runner, places, question = wave.runner, u64(pc) << 32 | u64(other), detail << 8 | cause
    slot = (places * 0x9E3779B97F4A7C15 >> 40) % VERDICT_SLOTS
    if runner.verdict_places[slot] != places or runner.verdicts[slot] >> 2 != question:
        verdict = call_address(wave.launch.judge, u32, cause, pc, other, detail)
        runner.verdict_places[slot], runner.verdicts[slot] = places, question << 2 | verdict & 3
    return runner.verdicts[slot] & 3


def is_excused(wave: Wave, cause: u32, pc: u64, other: u64) -> boolean:
    return verdict_on(wave, cause, u32(pc), u32(other), u32(0)) == Verdict.EXCUSED

"""The queues in which memory instructions complete, and what each wait instruction waits for."""

import re
from collections.abc import Callable, Mapping
from enum import IntEnum
from functools import cache

from pytest_rocemu.isa.encodings.fields import Field, fields
from pytest_rocemu.isa.instruction import Instruction


class Queue(IntEnum):
    """Within one, instructions complete in order. Scalar loads do not."""

    VECTOR = 1
    LDS = 2
    SCALAR = 3
    ASYNC = 4
    TENSOR = 5
    STORE = 6  # GFX9 has stores in VECTOR


def queues_of(instruction: Instruction, generation: int, returns: bool) -> list[Queue]:
    """The queues that count an instruction, first the one that its result comes through."""
    name, encoding = instruction.name, instruction.encoding
    if encoding == "SMEM" or name.startswith(("s_sendmsg_rtn", "s_get_barrier_state")):
        return [Queue.SCALAR]
    if "async" in name:
        return [Queue.ASYNC]
    if encoding in ("DS", "TENSOR"):
        return [Queue.LDS if encoding == "DS" else Queue.TENSOR]
    if encoding not in ("FLAT", "GLOBAL", "SCRATCH", "MUBUF", "MTBUF") or "prefetch" in name:
        return []
    loads = generation == 9 or returns or re.search("_load|_inv", name)
    return [Queue.VECTOR if loads else Queue.STORE, *([Queue.LDS] if encoding == "FLAT" else [])]


_COUNTERS = {
    "vmcnt": [Queue.VECTOR],
    "loadcnt": [Queue.VECTOR],
    "vscnt": [Queue.STORE],
    "storecnt": [Queue.STORE],
    "lgkmcnt": [Queue.LDS, Queue.SCALAR],
    "dscnt": [Queue.LDS],
    "kmcnt": [Queue.SCALAR],
    "asynccnt": [Queue.ASYNC],
    "tensorcnt": [Queue.TENSOR],
}


@cache
def waitcnt_fields(is_gfx9: bool) -> Mapping[str, Field]:
    """Where `s_waitcnt` has each counter in its immediate."""
    if is_gfx9:
        return fields(vmcnt="3:0 15:14", expcnt="6:4", lgkmcnt="11:8")
    return fields(vmcnt="15:10", expcnt="2:0", lgkmcnt="9:4")


def limits_of(name: str, generation: int) -> dict[Queue, Callable[[int], int]]:
    """How many instructions each queue may still hold afterwards, from the wait's immediate."""
    if name.startswith(("s_wait_idle", "s_endpgm")) or (name, generation) == ("s_waitcnt", 12):
        return dict.fromkeys(Queue, _none_left)
    if not name.startswith("s_wait"):
        return {}
    match name.split("_")[2:]:
        case [first, second]:
            counters: Mapping[str, Field] = {first: Field("13:8"), second: Field("5:0")}
        case [only]:
            counters = {only: Field("15:0")}
        case _:
            counters = waitcnt_fields(generation == 9)
    return {queue: at.read for key, at in counters.items() for queue in _COUNTERS.get(key, ())}


def _none_left(immediate: int) -> int:
    return 0

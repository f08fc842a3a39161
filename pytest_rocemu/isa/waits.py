"""The queues in which memory instructions complete, and what each wait instruction waits for."""

import re
from collections.abc import Callable
from enum import IntEnum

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


def _field(shift: int, width: int) -> Callable[[int], int]:
    return lambda immediate: immediate >> shift & (1 << width) - 1


_WHOLE = _field(0, 16)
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


def limits_of(name: str, generation: int) -> dict[Queue, Callable[[int], int]]:
    """How many instructions each queue may still hold afterwards, from the wait's immediate."""
    if (
        name == "s_wait_idle"
        or name.startswith("s_endpgm")
        or (name, generation) == ("s_waitcnt", 12)
    ):
        return dict.fromkeys(Queue, _field(0, 0))
    fields: dict[str, Callable[[int], int]] = {}
    if name == "s_waitcnt" and generation == 9:
        fields = {"vmcnt": lambda bits: bits & 15 | bits >> 10 & 0x30, "lgkmcnt": _field(8, 4)}
    elif name == "s_waitcnt":
        fields = {"vmcnt": _field(10, 6), "lgkmcnt": _field(4, 6)}
    elif name.startswith("s_wait"):
        first, *second = name.split("_")[2:]
        fields = {first: _field(8, 6), second[0]: _field(0, 6)} if second else {first: _WHOLE}
    return {queue: limit for field, limit in fields.items() for queue in _COUNTERS.get(field, ())}

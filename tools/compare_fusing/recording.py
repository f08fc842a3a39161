"""The emulator's side: one line for each launch."""

import ctypes
import os
import struct
import zlib
from collections.abc import Iterator
from typing import Any

from pytest_rocemu.runtime.launcher import Launcher, Submission
from pytest_rocemu.runtime.memory import Memory
from pytest_rocemu.runtime.plan import Plan

LOG_VARIABLE = "ROCEMU_LAUNCH_LOG"


def record_launches() -> None:
    run = Launcher.run

    def run_and_record(launcher: Launcher, plan: Plan, *arguments: Any) -> Submission:
        finished = run(launcher, plan, *arguments)
        record = finished.record
        outcome = record.instructions, finished.fault_kind, dict(record.counters)
        memory = " ".join(_checksums(launcher._memory, plan))
        with open(os.environ[LOG_VARIABLE], "a") as log:
            log.write(f"{record.symbol} {record.grid}\t{memory} {outcome}\n")
        return finished

    Launcher.run = run_and_record  # type: ignore[method-assign,assignment]


def _checksums(memory: Memory, plan: Plan) -> Iterator[str]:
    """Of each allocation that an argument points into."""
    words = struct.unpack_from(f"<{plan.loaded.kernel.kernarg_size // 8}Q", plan.kernarg)
    for allocation in dict.fromkeys(filter(None, map(memory.find, words))):
        contents = (ctypes.c_char * allocation.size).from_address(allocation.block.host_address)
        yield f"{zlib.crc32(contents):08x}"

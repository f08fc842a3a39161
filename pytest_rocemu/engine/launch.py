"""What the engine is asked to run, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pytest_rocemu.codeobject import Kernel
from pytest_rocemu.engine.memory.address_space import AddressSpace
from pytest_rocemu.engine.observers import Watch
from pytest_rocemu.engine.program import Program

Triple = tuple[int, int, int]
FaultKind = Literal["memory", "trap", "instruction", "timeout", "deadlock", "check", "cancelled"]


BOUNDS = "bounds"  # the check that finds reads out of bounds
HAZARD = "hazard"


class Finding(NamedTuple):
    """A fault that users may silence."""

    check: str
    pcs: tuple[int, ...]  # of the instructions that it is about


@dataclass(slots=True)
class Launch:
    program: Program
    kernel: Kernel
    memory: AddressSpace
    grid: Triple  # in work-items
    block: Triple
    lds_bytes: int  # static and dynamic
    scratch_bytes: int  # for each lane
    workgroups_per_cu: int  # how many the real product would keep resident
    kernarg_address: int
    packet_address: int
    queue_address: int
    dispatch_id: int
    timeout: float | None  # seconds of execution
    threads: int
    cluster: Triple = (1, 1, 1)  # in workgroups
    on_interrupt: Callable[[], object] | None = None
    schedule_seed: int | None = None  # varies the order of waves, on one thread
    watches: list[Watch] = field(default_factory=list)  # those that are bounded come last
    silences: Callable[[Finding], bool] = lambda finding: False
    cancelled: bool = field(default=False, init=False)

    def cancel(self) -> None:
        """Stop at the end of the time slice. Any thread may call this."""
        self.cancelled = True


class Fault(NamedTuple):
    kind: FaultKind
    report: str
    finding: Finding | None = None


class Outcome(NamedTuple):
    fault: Fault | None
    seconds: float  # of execution, on the busiest thread
    instructions: int  # of whole waves

"""How counters and checks watch a launch.

An observer adds code of its own to each instruction. A kernel is translated once per set of
observers, so those that are off cost nothing.
"""

from enum import Enum
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from pytest_rocemu.engine.state import Cause
from pytest_rocemu.engine.verdicts import Verdict
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.native import Address, Pointer, u32, u64

if TYPE_CHECKING:
    from pytest_rocemu.engine.emitter import Emitter
    from pytest_rocemu.engine.program import KernelCode


Space = Literal["global", "lds", "scratch", "flat"]


class Use(Enum):
    READ = "read"
    WRITE = "write"
    ATOMIC = "atomic"


class Access(NamedTuple):
    """What the lanes of `mask` are about to touch. It has not been checked against bounds yet.

    A lane's address is flat, so LDS and scratch lie in their apertures: it is `base` plus the
    lane's dwords of `high` and `low`. A scalar access is one of lane 0. gfx908 and gfx90a
    also reach scratch through `SCRATCH_WINDOW`, where it is swizzled.
    """

    use: Use
    space: Space  # as far as the instruction tells
    size: int  # bytes a lane
    base: u64
    low: Pointer[u32]
    high: Pointer[u32]
    mask: u64
    data: Pointer[u32] | None = None  # the rows that a write stores


class Notes(NamedTuple):
    """An observer's own memory, as the running wave sees it. Nothing clears it."""

    code: "Emitter"
    slot: int

    @property
    def cause(self) -> u32:
        """What to give `state.fail`, for the observer's `Watch` to explain the fault."""
        return u32(Cause.OBSERVED + self.slot)

    @property
    def of_wave(self) -> Address:
        wave = self.code.wave
        return Address(wave.plus_bytes(wave.launch.wave_notes[self.slot]))

    @property
    def of_group(self) -> Address:
        wave = self.code.wave
        return Address(wave.lds.plus_bytes(wave.launch.group_notes[self.slot]))

    @property
    def of_thread(self) -> Address:
        return Address(self.code.wave.runner.notes[self.slot])


class Observer:
    """The part that is compiled in. Equal observers share code, so make it a frozen dataclass.

    A hook is a lowering like any other, and sees only the shape of an instruction.
    """

    def wave_bytes(self, grid: Any) -> int:
        return 0

    def group_bytes(self, grid: Any) -> int:
        return 0

    def on_group_start(self, code: "Emitter", notes: Notes) -> None:
        """In whichever wave of a workgroup starts first."""

    def on_wave_start(self, code: "Emitter", notes: Notes) -> None:
        """Before the wave's first instruction."""

    def on_instruction(self, code: "Emitter", notes: Notes, instruction: Instruction) -> None:
        """Before it runs. Only an observer that closes the lane loop may read lane masks."""

    def on_access(
        self, code: "Emitter", notes: Notes, instruction: Instruction, access: Access
    ) -> None:
        """One instruction may make several."""

    def after_memory_instruction(
        self, code: "Emitter", notes: Notes, instruction: Instruction
    ) -> None:
        """Once all its accesses are made."""


class Scene(Protocol):
    """A launch at the moment of a fault."""

    runner: Any
    wave: Any
    generation: int
    workgroup: tuple[int, ...]

    def instruction_at(self, pc: int) -> str: ...

    def place_of(self, address: int) -> str: ...


class Watch:
    """An observer's state during one launch."""

    observer: Observer
    check = ""  # the name that its findings have
    is_serial = False  # whether the launch must keep to one thread
    is_bounded = False  # whether it leaves a launch that has spent its budget
    gave_up = False  # whether it has missed some of the launch

    def thread_notes(self) -> int:
        """The address of the notes for one more of the launch's threads."""
        return 0

    def excuse(self, code: "KernelCode", pc: int, other: int, detail: int) -> Verdict | None:
        """Its answer to `verdicts.verdict_on`, if the code shows that there is no finding."""
        return None

    def culprit(self, scene: Scene) -> int:
        """The pc of the instruction by whose source line a finding is best silenced."""
        return int(scene.wave.pc)

    def finish(self) -> None:
        """The launch has ended, and any fault has been explained."""

    def explain(self, scene: Scene) -> list[str]:
        """The headline and the details of a fault that the observer has found."""
        return []

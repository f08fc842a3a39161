"""What lowerings write with: a wave's registers as values, and the ways out of a step."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from operator import mul
from typing import Any, TypeVar

from pytest_rocemu.engine.handlers import Transform
from pytest_rocemu.engine.lane_loops import LaneLoops
from pytest_rocemu.engine.machine import Machine, Mode, Unsupported
from pytest_rocemu.engine.observers import Access, Notes, Observer
from pytest_rocemu.engine.shapes import Hidden
from pytest_rocemu.engine.state import NO_LANE, SPARE_ROWS, Cause, Exit, Step, Wave, fail
from pytest_rocemu.isa.instruction import EXEC, M0, VCC, Instruction, Kind, Operand
from pytest_rocemu.native import Integer, Pointer, boolean, i32, load, select, splat, u32, u64
from pytest_rocemu.native.routines import ENTRY, Specialisation

I = TypeVar("I", bound=Integer)  # noqa: E741

EXEC_OPERAND = Operand("exec", Kind.SGPR, EXEC)
VCC_OPERAND = Operand("vcc", Kind.SGPR, VCC)
M0_OPERAND = Operand("m0", Kind.SGPR, M0)

_LINES_PER_BLEND = 100


class LoopMustClose(Exception):
    """Scalar code needs a mask that the open loop is still making. Close it, and lower again."""


class Emitter(LaneLoops):
    """Emits a handler for one shape of instruction, or a fused run of actual instructions.

    Lowerings need not know which. They follow two rules: read all sources before writing any
    result, and keep no lane value across a routine's call or `close_loop`.
    """

    def __init__(self, machine: Machine, observers: tuple[Observer, ...], *, fused: bool) -> None:
        super().__init__(machine.wave_size)
        self.machine, self.fused = machine, fused
        self.observers = [(each, Notes(self, slot)) for slot, each in enumerate(observers)]
        self.instruction: Instruction  # being lowered, as observers see it
        self.wave, self._step = Wave.named("%wave"), Step.named("%step")
        self.slots: list[tuple[int, Transform]] = []  # what a handler expects after its step
        self.revealed: list[int] = []  # the numbers that a handler has compiled in
        self._scalars: dict[Hashable, u32] = {}
        self._most_staged = 0
        self._allowed: u64 | None = None
        self._forget_loop()

    def _forget_loop(self) -> None:
        self._vectors: dict[Hashable, u32] = {}
        self._stores: dict[Hashable, int] = {}
        # Masks in the making, by SGPR: the operand, which dword, the lane value and the bits.
        self._masks: dict[Hashable, tuple[Operand, int, boolean, u64]] = {}
        self._active: boolean | None = None
        self._sealed = False  # the next instruction cannot share the loop

    def begin(self, numbers: list[Any], mode: Mode, distance: int) -> None:
        """Start an instruction that lies `distance` bytes after the step's first."""
        if self._sealed or self._allowed is not None:
            self.close_loop()
        self._allowed = None
        self._numbers, self.mode, self._distance = numbers, mode, distance
        self._redirected: dict[str, Pointer[u32]] = {}
        self._staged = 0

    def function(self, otherwise: Exit) -> str:
        """The IR of all that was emitted, once the last loop is closed."""
        has_left = bool(self.lines) and self.lines[-1].startswith("ret ")
        return "\n".join([
            *self.constants.values(),
            f"define i32 @{ENTRY}(ptr %wave, ptr %step) nounwind {{",
            f"%staging = alloca [{self._most_staged * self.wave_size} x i32], align 32",
            *self.allocations, *self.lines, "" if has_left else f"ret i32 {otherwise:d}", "}",
        ])  # fmt: skip

    def close_loop(self) -> None:
        super().close_loop()
        masks = self._masks
        self._forget_loop()
        for operand, dword, _, bits in masks.values():
            # Inactive lanes are cleared here: LLVM would do that one lane at a time in the loop.
            self.write(operand, u32((bits & self._active_bits) >> 32 * dword), dword)
        self._sealed = False

    def shortcut(self, length: int) -> tuple[boolean, boolean] | None:
        """Hot code has a path for a full EXEC, unless blending is a small part of its work."""
        if not self.fused or self._active is None or length > _LINES_PER_BLEND * len(self._stores):
            return None
        return self._active_bits == (1 << self.wave_size) - 1, self._active

    def prepare_call(self, callee: Specialisation) -> None:
        super().prepare_call(callee)
        self.close_loop()
        self._scalars.clear()

    @contextmanager
    def repeating(self) -> Iterator[Callable[[boolean], None]]:
        """Run the enclosed code again and again, until the function given here is passed true."""
        self.close_loop()
        self._scalars.clear()
        label = self.fresh_name()

        def stop_if(condition: boolean) -> None:
            self.close_loop()
            arms = f"label %stop.{label}, label %rest.{label}"
            self.lines.append(f"br {condition.typed}, {arms}\nrest.{label}:")

        self.lines.append(f"br label %again.{label}\nagain.{label}:")
        yield stop_if
        self.close_loop()
        self._scalars.clear()
        self.lines.append(f"br label %again.{label}\nstop.{label}:")

    # The instruction's numbers

    def number(self, field: Any, kind: type[I], transform: Transform = int) -> I:
        """An operand's value or an offset. `transform` runs in Python, and sees nothing else."""
        if self.fused or not isinstance(field, Hidden):
            return kind(transform(self.reveal(field)))
        self.slots.append((field.position, transform))
        return kind(Pointer[u64](self._step[1])[len(self.slots) - 1])

    def reveal(self, field: Any) -> Any:
        """The number itself, at the cost of one handler for each value that it takes."""
        if not isinstance(field, Hidden):
            return field
        self.revealed.append(field.position)
        return self._numbers[field.position]

    def pc(self) -> u64:
        """The instruction's offset in the image."""
        return u64(self._step.pc) + self._distance

    def whole_mode(self) -> u64:
        """`mode` lacks the VGPR MSBs, which `shapes.split` has applied. This has them."""
        return self.number(Hidden(0), u64)

    # Registers

    def _key(self, operand: Operand, dword: int) -> Hashable:
        field: Any = operand.value
        if self.fused or not isinstance(field, Hidden):
            return self.reveal(field) + dword
        return field, dword

    def address_of(self, operand: Operand, dword: int = 0) -> Pointer[u32]:
        """Where a register is kept. Only routines, or code after `close_loop`, may use that."""
        if operand.kind is Kind.NULL:  # a descriptor, which is only read
            return self.wave.runner.zeros
        if operand.kind not in (Kind.SGPR, Kind.VGPR):  # its value could lead anywhere
            raise Unsupported(f"its {operand.role} must be a register")
        if operand.kind is Kind.SGPR:
            return self.wave.sgprs + self.number(operand.value, u64) + dword
        size = self.wave_size
        first = self._redirected.get(operand.role)
        if first is None:
            first = self.wave.vgprs + self.number(operand.value, u64, partial(mul, size))
        return first + dword * size

    def read(self, operand: Operand, dword: int = 0) -> u32:
        """One dword of a register: a lane value of a VGPR, a uniform one of an SGPR or `null`."""
        if operand.kind is Kind.NULL:
            return u32(0)
        key = self._key(operand, dword)
        if operand.kind is Kind.VGPR:
            if operand.role in self._redirected:
                return self.load_lanes(self.address_of(operand, dword))
            if key not in self._vectors:
                self._vectors[key] = self.load_lanes(self.address_of(operand, dword))
            return self._vectors[key]
        if key in self._masks:
            raise LoopMustClose
        # In a handler, two operands may turn out to be one register.
        if key not in self._scalars or not self.fused:
            # One load of a pair would have to wait until both stores had reached the cache.
            self._scalars[key] = load(self.address_of(operand, dword), whole=True)
        return self._scalars[key]

    def write(self, operand: Operand, value: u32, dword: int = 0) -> None:
        """Write one dword of a register; of a VGPR, in the active lanes."""
        if operand.kind is Kind.NULL:
            return
        key = self._key(operand, dword)
        if operand.kind is Kind.VGPR:
            # Inactive lanes of a register matter only in memory, so only its last write blends.
            row, self._vectors[key] = self.address_of(operand, dword), splat(value, self.chunk)
            if key in self._stores:
                self.cancel_store(self._stores[key])
            old = self.load_lanes(row)
            self._stores[key] = self.store_lanes(row, select(self.active(), value, old))
        else:
            self._masks.pop(key, None)
            self._scalars[key] = self.address_of(operand, dword)[0] = value
            self._sealed |= key in (EXEC, EXEC + 1)

    def forget_scalars(self) -> None:
        """Call this after writing SGPRs through `address_of`."""
        self._scalars.clear()

    @property
    def scc(self) -> boolean:
        if "scc" not in self._scalars:
            self._scalars["scc"] = self.wave.scc
        return self._scalars["scc"] != 0

    @scc.setter
    def scc(self, value: boolean) -> None:
        self._scalars["scc"] = self.wave.scc = u32(value)

    # Lane masks, which take one SGPR in wave32 and two in wave64

    def mask_bits(self, operand: Operand = EXEC_OPERAND) -> u64:
        low = u64(self.read(operand))
        return low if self.wave_size == 32 else low | u64(self.read(operand, 1)) << 32

    def active(self) -> boolean:
        """Whether the lane's results are written."""
        if self._active is None:
            bits = self.mask_bits()
            self._active_bits = bits if self._allowed is None else bits & self._allowed
            self._active = self.spread_mask(self._active_bits)
        return self._active

    def read_mask(self, operand: Operand) -> boolean:
        """The lane's bit of an SGPR mask."""
        dwords = range(self.wave_size // 32) if operand.kind is Kind.SGPR else ()
        pending = [self._masks.get(self._key(operand, dword)) for dword in dwords]
        if pending and pending[0] and pending[-1] and pending[0][2] is pending[-1][2]:
            return pending[0][2]
        return self.spread_mask(self.mask_bits(operand))

    def write_mask(self, operand: Operand, truths: boolean) -> None:
        """Write one bit a lane, and 0 for inactive ones."""
        if operand.kind is Kind.NULL:
            return
        if self.fused:  # the write is delayed, and later instructions have other numbers
            operand = operand._replace(value=self.reveal(operand.value))
        self.active()  # `close_loop` needs its bits
        truths = splat(truths, self.chunk)
        bits = self.gather_mask(truths)
        for dword in range(self.wave_size // 32):
            key = self._key(operand, dword)
            self._masks[key] = operand, dword, truths, bits
            self._sealed |= key in (EXEC, EXEC + 1)

    # Passing lane values to routines and back

    def rows(self, count: int) -> Pointer[u32]:
        """Room for `count` registers, until the end of the instruction."""
        first = Pointer[u32].named("%staging") + self._staged * self.wave_size
        self._staged += count
        self._most_staged = max(self._most_staged, self._staged)
        return first

    def stage(self, *values: u32) -> Pointer[u32]:
        """Lay out lane values like consecutive registers. `load_lanes` reads such rows back."""
        first = self.rows(len(values))
        for row, value in enumerate(values):
            self.store_lanes(first + row * self.wave_size, splat(value, self.chunk))
        return first

    def redirect(self, role: str, rows: Pointer[u32]) -> None:
        """Make this instruction's VGPR operand `role` mean `rows`. Call `close_loop` first."""
        self._redirected[role] = rows
        self._sealed = True

    def restrict(self, allowed: u64) -> None:
        """Let this instruction write only these of its active lanes. Call `close_loop` first."""
        self._allowed = allowed
        self._sealed = True

    def displace(self, operand: Operand, rows: u32) -> None:
        """Add `rows` to a VGPR operand's number. Past the kernel's registers lie spare ones."""
        if operand.dwords > SPARE_ROWS:
            raise Unsupported(f"M0 cannot index an operand of {operand.dwords} registers")
        self.close_loop()
        row = self.number(operand.value, u64) + u64(rows)
        count = u64(self.wave.launch.vgpr_count)
        row = select(row + operand.dwords <= count, row, count)
        self.redirect(operand.role, self.wave.vgprs + row * self.wave_size)

    def observe(self, describe: Callable[[], Access]) -> None:
        """Tell the observers, if there are any, of an access that is about to be made."""
        if self.observers:
            access = describe()
            self.close_loop()
            for observer, notes in self.observers:
                observer.on_access(self, notes, self.instruction, access)

    # Ways out

    def leave(self, how: Exit | i32) -> None:
        self.close_loop()
        self.lines.append(f"ret {i32(how).typed}")

    def jump(self, pc: u64, mode: u64) -> None:
        self.wave.pc, self.wave.mode = pc, mode
        self.leave(Exit.JUMP)

    def check(self, succeeded: boolean) -> None:
        """Fault unless a routine succeeded. It has recorded why."""
        with self.only_if(~succeeded):
            self.wave.pc = self.pc()
            self.leave(Exit.FAULT)

    def fault(self, cause: Cause, value: Integer | int = 0, when: boolean | None = None) -> None:
        with self.only_if(boolean(True) if when is None else when):
            fail(self.wave, u32(cause), u32(NO_LANE), u64(value), u32(0), u32(0))
            self.wave.pc = self.pc()
            self.leave(Exit.FAULT)

"""Where each lane of a vector memory instruction points, by the instruction's encoding."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from pytest_rocemu.engine import marks
from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.operands import read_source
from pytest_rocemu.engine.machine import PRIVATE_APERTURE, SHARED_APERTURE
from pytest_rocemu.engine.memory import buffers, spaces
from pytest_rocemu.engine.memory.atomics import locate_lanes
from pytest_rocemu.engine.memory.moves import Transfer
from pytest_rocemu.engine.observers import Access, Space, Use
from pytest_rocemu.isa.instruction import Instruction, Kind, Operand
from pytest_rocemu.native import Pointer, i32, u32, u64

Rows = Pointer[u32]


def present(instruction: Instruction, role: str) -> Operand | None:
    """The operand, unless it is `off`."""
    operand = instruction.operand(role)
    return None if operand is None or operand.kind is Kind.NULL else operand


def required(instruction: Instruction, role: str) -> Operand:
    return next(operand for operand in instruction.operands if operand.role == role)


@dataclass
class Addresses(ABC):
    space: ClassVar[Space] = "global"
    code: Emitter
    lanes: u64 | None = field(default=None, kw_only=True)  # that take part, if not EXEC's

    @property
    def mask(self) -> u64:
        return self.code.mask_bits() if self.lanes is None else self.lanes

    def transfer(self, data: Rows, transfer: Transfer) -> None:
        """Load or store the active lanes of `data`."""
        use, size = Use.WRITE if transfer.stores else Use.READ, transfer.size
        written = data if transfer.stores else None
        if not transfer.stores:
            self.code.wave.pc = self.code.pc()
        self.code.observe(lambda: Access(use, self.space, size, *self.flat(size), written))
        self._move(data, transfer)

    @abstractmethod
    def _move(self, data: Rows, transfer: Transfer) -> None: ...

    @abstractmethod
    def flat(self, size: int) -> tuple[u64, Rows, Rows, u64]:
        """A base, rows of low and high dwords to add to it, and the lanes that take part."""

    def locate(self, size: int, changes: Rows) -> tuple[Pointer[u64], u64]:
        """Host addresses for an atomic, and the lanes that have one."""
        base, low, high, mask = self.flat(size)
        self.code.observe(lambda: Access(Use.ATOMIC, self.space, size, base, low, high, mask))
        hosts = Pointer[u64](self.code.rows(2))
        lanes = base, low, high, u32(size), mask
        self.code.check(locate_lanes(self.code.wave, *lanes, changes, hosts, self.code.wave_size))
        return hosts, mask

    @property
    def zeros(self) -> Rows:
        return self.code.wave.runner.zeros


@dataclass
class GlobalAddresses(Addresses):
    base: u64
    low: Rows
    high: Rows

    def _move(self, data: Rows, transfer: Transfer) -> None:
        code, where = self.code, (self.base, self.low, self.high)
        code.check(spaces.access_global(code.wave, *where, data, self.mask, transfer))

    def flat(self, size: int) -> tuple[u64, Rows, Rows, u64]:
        return self.base, self.low, self.high, self.mask


class FlatAddresses(GlobalAddresses):
    space = "flat"

    def _move(self, data: Rows, transfer: Transfer) -> None:
        code, where = self.code, (self.low, self.high)
        code.check(spaces.access_flat(code.wave, *where, data, self.mask, transfer))


@dataclass
class ScratchAddresses(Addresses):
    space = "scratch"
    offsets: Rows

    def _move(self, data: Rows, transfer: Transfer) -> None:
        code = self.code
        code.check(spaces.access_scratch(code.wave, self.offsets, data, self.mask, transfer))

    def flat(self, size: int) -> tuple[u64, Rows, Rows, u64]:
        return u64(PRIVATE_APERTURE), self.offsets, self.zeros, self.mask


@dataclass
class LdsAddresses(Addresses):
    space = "lds"
    offsets: Rows
    # The registers that a load is for, as an operand and a first dword. Lanes that read out of
    # bounds are marked there. Without this they fault at once.
    destination: tuple[Operand, int] | None = None

    def _move(self, data: Rows, transfer: Transfer) -> None:
        code, mask = self.code, self.mask
        in_bounds = spaces.access_lds(code.wave, self.offsets, data, mask, transfer)
        if self.destination is None:
            code.check(in_bounds)
            return
        with code.only_if(~in_bounds):
            marked = marks.marks_of(code, *self.destination)
            size = u32(transfer.size)
            marks.load_what_exists(code.wave, self.offsets, data, mask, size, marked, code.pc())

    def flat(self, size: int) -> tuple[u64, Rows, Rows, u64]:
        return u64(SHARED_APERTURE), self.offsets, self.zeros, self.mask


@dataclass
class BufferAddresses(Addresses):
    descriptor: Rows
    form: int
    indices: Rows
    offsets: Rows
    scalar_offset: u32

    @property
    def _request(self) -> tuple[Rows, u32, Rows, Rows, u32]:
        return self.descriptor, u32(self.form), self.indices, self.offsets, self.scalar_offset

    def _move(self, data: Rows, transfer: Transfer) -> None:
        code, family = self.code, buffers.Family.of(self.code.machine)
        request = *self._request, data, self.mask, transfer, family
        code.check(buffers.access_buffer(code.wave, *request))

    def flat(self, size: int | u32) -> tuple[u64, Rows, Rows, u64]:
        places, family = self.code.rows(1), buffers.Family.of(self.code.machine)
        in_range = buffers.buffer_offsets(*self._request, u32(0), u32(size), places, family)
        base = buffers.buffer_base(self.descriptor, family) + u64(self.scalar_offset)
        return base, places, self.zeros, self.mask & in_range


def addresses_of(
    code: Emitter, instruction: Instruction, size: int, beyond: u32 | None = None
) -> Addresses:
    """`size` is what each lane accesses, by which gfx1250 may scale its offsets.

    `beyond` is added to the instruction's own offset.
    """
    scale = size if instruction.modifiers.get("scale_offset") else 1
    offset = code.number(instruction.modifiers["offset"], u64)
    if beyond is not None:
        offset += u64(beyond)
    match instruction.encoding:
        case "DS":
            return lds_addresses(code, instruction, u32(offset))
        case "SCRATCH":
            return _scratch_addresses(code, instruction, u32(offset), scale)
        case "MUBUF":
            return buffer_addresses(code, instruction, u32(offset))
    return _flat_addresses(code, instruction, offset, scale)


def lds_addresses(code: Emitter, instruction: Instruction, offset: u32) -> LdsAddresses:
    return LdsAddresses(code, code.stage(code.read(required(instruction, "vaddr")) + offset))


def _flat_addresses(code: Emitter, instruction: Instruction, base: u64, scale: int) -> Addresses:
    vaddr, saddr = instruction.operand("vaddr"), present(instruction, "saddr")
    if saddr is not None:
        base += read_source(code, saddr, u64)
    if vaddr is None:  # addtid
        return GlobalAddresses(code, base, code.stage(code.lane_ids() * 4), code.wave.runner.zeros)
    if instruction.encoding == "GLOBAL" and (saddr is None or not code.machine.is_gfx1250):
        high = code.address_of(vaddr, 1) if saddr is None else code.wave.runner.zeros
        return GlobalAddresses(code, base, code.address_of(vaddr), high)
    if saddr is None:
        address = base + read_source(code, vaddr, u64)
    else:
        address = base + u64(read_source(code, vaddr, i32)) * scale
    rows = code.stage(u32(address), u32(address >> 32))
    kind = GlobalAddresses if instruction.encoding == "GLOBAL" else FlatAddresses
    return kind(code, u64(0), rows, rows + code.wave_size)


def _scratch_addresses(
    code: Emitter, instruction: Instruction, offset: u32, scale: int
) -> Addresses:
    if saddr := present(instruction, "saddr"):
        offset += read_source(code, saddr, u32)
    if vaddr := present(instruction, "vaddr"):
        offset += code.read(vaddr) * scale
    return ScratchAddresses(code, code.stage(offset))


def buffer_addresses(
    code: Emitter, instruction: Instruction, offset: u32, form: int = 0
) -> BufferAddresses:
    scalar_offset = read_source(code, required(instruction, "soffset"), u32)
    indexed, indices = "idxen" in instruction.modifiers, code.wave.runner.zeros
    if indexed:
        form, indices = (
            form | buffers.INDEXED,
            code.stage(code.read(required(instruction, "vaddr"))),
        )
    if "offen" in instruction.modifiers:
        offset += code.read(required(instruction, "vaddr"), int(indexed))
    descriptor = code.address_of(required(instruction, "srsrc"))
    return BufferAddresses(code, descriptor, form, indices, code.stage(offset), scalar_offset)

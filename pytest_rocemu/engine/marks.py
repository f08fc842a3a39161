"""Follows values that are legal only while they are discarded.

Compilers hoist an LDS read above the test that guards it. So one that is out of bounds gives 0, as
on hardware, and marks its lanes. The `init` check marks what it finds in the same way.

From then on the wave runs in a mode that carries the marks along with the data,
and faults when a marked value is stored, goes to another lane, addresses memory or steers a branch.

Each VGPR has one mark a lane, and each SGPR one a bit.
"""

import re

from pytest_rocemu.engine.emitter import EXEC_OPERAND, VCC_OPERAND, Emitter
from pytest_rocemu.engine.machine import POISON, Mode
from pytest_rocemu.engine.state import Cause, Wave, fail
from pytest_rocemu.engine.verdicts import is_excused
from pytest_rocemu.isa.instruction import EXEC, M0, SCALAR_REGISTERS, Instruction, Kind, Operand
from pytest_rocemu.isa.memory_operands import MEMORY_ENCODINGS
from pytest_rocemu.native import (
    Pointer,
    boolean,
    copy_bytes,
    lanes_to_mask,
    load,
    minimum,
    routine,
    select,
    trailing_zeros,
    u32,
    u64,
    zero_bytes,
)

_SCC = Operand("scc", Kind.SGPR, M0 + 1)  # its marks are kept in place of those of `null`
_PERMUTES = re.compile(r"v_permlane\w*|ds_(b?permute|swizzle)\w*")
_MIXES_LANES = re.compile(r"v_(read\w*lane|s?mfmac?|s?wmmac?)_\w*")
_BY_HALVES = re.compile(r"v_pk_(add|mul|fma)_f32|v_pk_mov_b32|v_mov_b64")
_TAKES_MASK = re.compile(r"v_(dual_)?cndmask\w*|v_(addc|subb|subbrev|\w+_co_ci)_\w*")
_ACCUMULATES = re.compile(r"v_\w*(mac|dot\dc|dot2acc)_\w+")
_MASK_LOGIC = re.compile(r"s_(and|or|xor|mov|not)(n2|_not1)?(_saveexec)?_b(32|64)")
_READS_SCC = re.compile(r"s_(cselect|cmov|addc|subb|add_co_ci|sub_co_ci)\w*")


@routine
def note_origin(wave: Wave, pc: u64, address: u64, cause: u32, is_padding: boolean) -> None:
    """Call this before a load marks anything. `cause` is that of the fault if the value is used."""
    if not wave.mark_cause:
        wave.marks_only_padding = u32(1)
        zero_bytes(wave.marks, 8 * (SCALAR_REGISTERS + wave.launch.vgpr_count))
    wave.mark_cause, wave.marked_at, wave.marked_address = cause, pc, address
    wave.marks_only_padding &= u32(is_padding)


@routine
def _may_use(wave: Wave, lanes: u64, pc: u64) -> boolean:
    if is_excused(wave, wave.mark_cause, pc, wave.marked_at):
        return boolean(True)
    fail(wave, wave.mark_cause, u32(trailing_zeros(lanes)), wave.marked_address, u32(0), u32(0))
    return boolean(False)


@routine
def load_what_exists(
    wave: Wave,
    offsets: Pointer[u32],
    data: Pointer[u32],
    mask: u64,
    size: u32,
    marks: Pointer[u64],
    pc: u64,
) -> None:
    piece = u64(minimum(size, 4))
    while mask:
        lane = trailing_zeros(mask)
        for dword in range((size + 3) // 4):
            offset, row = u64(offsets[lane]) + 4 * dword, data + dword * wave.launch.wave_size
            row[lane] = 0
            if offset + piece <= u64(wave.lds_bytes):
                copy_bytes(row + lane, wave.lds + offset, piece)
            else:
                note_origin(wave, pc, offset, u32(Cause.LDS_OVERREAD_USED), boolean(False))
                marks[dword] |= 1 << lane
        mask &= mask - 1


def marks_of(code: Emitter, register: Operand, dword: int = 0) -> Pointer[u64]:
    first = SCALAR_REGISTERS if register.kind is Kind.VGPR else 0
    return code.wave.marks + (code.number(register.value, u64) + (first + dword))


def track_from_here(code: Emitter, instruction: Instruction) -> None:
    """End a load: if it has marked lanes, go on in the mode that follows them."""
    if not code.mode.has(Mode.FOLLOWS_MARKS):
        with code.only_if(code.wave.mark_cause != 0):
            code.jump(code.pc() + instruction.size, code.whole_mode() | Mode.FOLLOWS_MARKS)


def may_be_spill(code: Emitter, instruction: Instruction) -> bool:
    through_buffer = instruction.encoding == "MUBUF" and not code.machine.has_architected_scratch
    return through_buffer or instruction.encoding == "SCRATCH"


def follow_marks(code: Emitter, instruction: Instruction) -> None:
    """Emit what an instruction that is about to run does to the marks."""
    code.close_loop()
    marks = _Marks(code)
    name = instruction.name
    if _PERMUTES.fullmatch(name) or {"dpp_ctrl", "dpp8"} & set(instruction.modifiers):
        marks.forbid(marks.of_sources(instruction) & marks.active)
        marks.set_results(instruction, u64(0))
    elif name.startswith("v_writelane"):  # Spilled SGPRs go to a VGPR whose other lanes are unset.
        marks_of(code, instruction.operands[0])[0] = u64(0)
    elif _MIXES_LANES.fullmatch(name):
        # Which lanes it reads is not followed. A mark goes on only if all lanes have it.
        lanes = u64((1 << code.wave_size) - 1) if "readlane" in name else marks.active
        everywhere = (marks.of_sources(instruction) & lanes) == lanes
        marks.set_results(instruction, select(everywhere, marks.active, 0))
    elif instruction.encoding in MEMORY_ENCODINGS:
        marks.follow_memory(instruction)
    elif _BY_HALVES.fullmatch(name):
        marks.follow_halves(instruction)
    elif instruction.encoding.startswith("V"):
        parts = [instruction, *([instruction.partner] if instruction.partner else [])]
        for part, lanes in [(part, marks.of_lanes(part)) for part in parts]:
            marks.set_results(part, lanes)
    else:
        marks.follow_scalar(instruction)


class _Marks:
    def __init__(self, code: Emitter) -> None:
        self._code = code
        self.active = code.mask_bits()

    def _bits(self, operand: Operand) -> u64:
        """The marks of up to two SGPRs, bit by bit."""
        marks = u64(0)
        for dword in range(min(operand.dwords, 2) if operand.kind is Kind.SGPR else 0):
            marks |= marks_of(self._code, operand, dword)[0] << 32 * dword
        return marks

    def _set_bits(self, operand: Operand, marks: u64) -> None:
        for dword in range(operand.dwords if operand.kind is Kind.SGPR else 0):
            marks_of(self._code, operand, dword)[0] = u64(u32(marks >> 32 * (dword % 2)))

    def _lanes(self, operand: Operand) -> u64:
        """The lanes that would read something marked."""
        if operand.kind is not Kind.VGPR:
            return _all_or_nothing(self._bits(operand))
        marks = u64(0)
        for dword in range(operand.dwords):
            marks |= marks_of(self._code, operand, dword)[0]
        return marks

    def forbid(self, lanes: u64) -> None:
        code = self._code
        with code.only_if(lanes != 0):
            code.check(_may_use(code.wave, lanes, code.pc()))

    def of_sources(self, instruction: Instruction, skip: Operand | None = None) -> u64:
        marks = u64(0)
        for operand in instruction.operands:
            if operand.role not in ("vdst", "sdst") and operand is not skip:
                marks |= self._lanes(operand)
        return marks

    def of_lanes(self, instruction: Instruction) -> u64:
        name, operands = instruction.name, instruction.operands
        if not _TAKES_MASK.fullmatch(name):
            kept = self._lanes(operands[0]) if _ACCUMULATES.fullmatch(name) else u64(0)
            return self.of_sources(instruction) | kept
        mask = instruction.operand("src2") or VCC_OPERAND
        if "cndmask" not in name:
            return self.of_sources(instruction, skip=mask) | self._bits(mask)
        chosen = self._code.mask_bits(mask) if mask.kind is Kind.SGPR else u64(0)
        return (
            self._lanes(operands[1]) & ~chosen
            | self._lanes(operands[2]) & chosen
            | self._bits(mask)
        )

    def set_results(self, instruction: Instruction, lanes: u64, role: str = "vdst") -> None:
        lanes &= self.active
        if instruction.name.startswith("v_cmpx"):
            self.forbid(lanes)
        for operand in instruction.operands:
            if operand.role == "sdst":
                is_mask = "lane" not in instruction.name and not instruction.name.startswith("v_s_")
                self._set_bits(operand, lanes if is_mask else _all_or_nothing(lanes))
            elif operand.role == role and operand.kind is Kind.VGPR:
                for dword in range(operand.dwords):
                    marks = marks_of(self._code, operand, dword)
                    marks[0] = marks[0] & ~self.active | lanes

    def follow_memory(self, instruction: Instruction) -> None:
        loads = re.search("_load|_read", instruction.name) is not None
        # A spill is no use. Its marks are lost, which errs on the side of silence.
        spills = may_be_spill(self._code, instruction)
        data = instruction.operand("vdata") or instruction.operand("sdata")
        if re.search("_(store|write)(?!xchg)", instruction.name) and not spills:
            self.forbid(self._of_store(instruction) & self.active)
        else:
            self.forbid(
                self.of_sources(instruction, data if loads or spills else None) & self.active
            )
        if data and loads:
            self._set_bits(data, u64(0))
        self.set_results(instruction, u64(0), data.role if data and loads else "vdst")

    def _of_store(self, instruction: Instruction) -> u64:
        """Poison that is stored as it is will be found again.

        So it may be staged in LDS, and go anywhere with the struct whose padding it is.
        """
        code, marks = self._code, u64(0)
        may_copy = (code.wave.marks_only_padding != 0) | (instruction.encoding == "DS")
        for operand in instruction.operands:
            if operand.kind is not Kind.VGPR or "data" not in operand.role:
                marks |= self._lanes(operand)
                continue
            for dword in range(operand.dwords):
                row = load(code.address_of(operand, dword), code.wave_size)
                copied = select(may_copy, _lanes_with_poison(row, instruction.name), 0)
                marks |= marks_of(code, operand, dword)[0] & ~copied
        return marks

    def follow_halves(self, instruction: Instruction) -> None:
        """Each dword of the result comes from one dword of each source."""
        code, (result, *sources) = self._code, instruction.operands
        choices = instruction.modifiers.get("op_sel", 0), instruction.modifiers.get("op_sel_hi", 7)
        halves = [u64(0), u64(0)]
        for index, source in enumerate(sources):
            for half in (index,) if instruction.name == "v_pk_mov_b32" else (0, 1):
                dword = choices[half and instruction.name != "v_pk_mov_b32"] >> index & 1
                is_vector = source.kind is Kind.VGPR
                halves[half] |= (
                    marks_of(code, source, dword)[0] if is_vector else self._lanes(source)
                )
        for half, lanes in enumerate(halves):
            marks = marks_of(code, result, half)
            marks[0] = marks[0] & ~self.active | lanes & self.active

    def follow_scalar(self, instruction: Instruction) -> None:
        name, result = instruction.name, instruction.operand("sdst")
        if name.startswith(("s_cbranch_scc", "s_cbranch_vcc")):
            tested = (
                _SCC if "scc" in name else VCC_OPERAND._replace(dwords=self._code.wave_size // 32)
            )
            self.forbid(_all_or_nothing(self._bits(tested)) & self.active)
        logic = _MASK_LOGIC.fullmatch(name)
        if logic:
            marks = self._of_mask_logic(instruction, logic)
        else:
            carried = self._bits(_SCC) if _READS_SCC.fullmatch(name) else u64(0)
            marks = _all_or_nothing(self.of_sources(instruction) | carried)
        if logic and logic[3]:
            self.forbid(marks)
            marks = u64(0)
        elif result and result.kind is Kind.SGPR:
            is_exec = self._code.number(result.value, u32) >= EXEC
            self.forbid(select(is_exec, marks, 0))
        if result:
            self._set_bits(result, marks)
        if name.startswith(("s_cmp", "s_bitcmp")) or (
            result and not re.match("s_c?mov|s_csel", name)
        ):
            self._set_bits(_SCC, _all_or_nothing(marks))

    def _of_mask_logic(self, instruction: Instruction, logic: re.Match[str]) -> u64:
        """A marked bit does not matter where the other side alone decides the result."""
        operator, negates, saves, width = logic.groups()
        sources = list(instruction.operands[1:])
        sources += [EXEC_OPERAND._replace(dwords=int(width) // 32)] if saves else []
        marks = [self._bits(source) for source in sources]
        if operator not in ("and", "or") or any(s.kind is not Kind.SGPR for s in sources):
            return marks[0] | marks[-1]
        left, right = (self._scalar_bits(source) for source in sources)
        right = ~right if negates else right
        if operator == "or":
            left, right = ~left, ~right
        return marks[0] & (right | marks[1]) | marks[1] & left

    def _scalar_bits(self, operand: Operand) -> u64:
        high = self._code.read(operand, 1) if operand.dwords > 1 else u32(0)
        return u64(self._code.read(operand)) | u64(high) << 32


def _lanes_with_poison(row: u32, store: str) -> u64:
    """Padding may begin at any byte of a dword."""
    bits = 8 if re.search("byte|b8", store) else 16 if re.search("short|b16", store) else 32
    stored, lanes = row >> 16 if "d16_hi" in store else row, u64(0)
    for shift in range(0, 32, 8):
        pattern = (POISON << 32 | POISON) >> shift & (1 << bits) - 1
        lanes |= lanes_to_mask(stored & (1 << bits) - 1 == pattern, u64)
    return lanes


def _all_or_nothing(marks: u64) -> u64:
    return select(marks != 0, ~u64(0), 0)

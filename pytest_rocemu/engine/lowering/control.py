"""Branches, calls, messages, and the instructions that only pace real hardware."""

from pytest_rocemu.engine.emitter import EXEC_OPERAND, VCC_OPERAND, Emitter
from pytest_rocemu.engine.lowering.operands import read_source, write_result
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.machine import Mode, Unsupported
from pytest_rocemu.engine.state import Cause, Exit
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.native import Pointer, boolean, count_ones, i16, i32, i64, select, u32, u64

_DEBUG_TRAP = 3
_INTERRUPT_MESSAGE = 1
_FREE_VGPRS_MESSAGE = 3


@lowers(
    r"s_(nop|waitcnt\w*|wait_\w+|clause|delay_alu|setprio\w*|wakeup|ttracedata\w*)",
    r"s_(version|set_inst_prefetch_distance|incperflevel|decperflevel|singleuse_vdst)",
    "ds_nop",
)
def do_nothing(code: Emitter, instruction: Instruction) -> None:
    """Each instruction is complete before the next one starts, so there is nothing to wait for."""


@lowers(r"s_endpgm(_saved|_ordered_ps_done)?")
def end_program(code: Emitter, instruction: Instruction) -> None:
    code.leave(Exit.END)


@lowers(r"s_sleep(_var)?|s_monitor_sleep")
def sleep(code: Emitter, instruction: Instruction) -> None:
    code.leave(Exit.YIELD)


@lowers("s_trap")
def trap(code: Emitter, instruction: Instruction) -> None:
    # With no debugger attached, its trap is ignored.
    if code.reveal(instruction.operands[0].value) != _DEBUG_TRAP:
        code.fault(Cause.TRAP)


@lowers("v_illegal|s_code_end")
def raise_illegal_instruction(code: Emitter, instruction: Instruction) -> None:
    code.fault(Cause.ILLEGAL)


@lowers("s_sethalt")
def halt(code: Emitter, instruction: Instruction) -> None:
    code.fault(Cause.HALTED, when=code.number(instruction.operands[0].value, u32) & 1 != 0)


@lowers("s_setkill")
def kill(code: Emitter, instruction: Instruction) -> None:
    with code.only_if(code.number(instruction.operands[0].value, u32) & 1 != 0):
        code.leave(Exit.END)


@lowers("s_setvskip")
def skip_vector_instructions(code: Emitter, instruction: Instruction) -> None:
    bits, position = (read_source(code, source, u32) for source in instruction.operands)
    skips = u64(bits >> position & 1) * Mode.SKIPS_VECTORS
    code.jump(code.pc() + instruction.size, code.whole_mode() & ~Mode.SKIPS_VECTORS | skips)


@lowers("s_sendmsg")
def send_message(code: Emitter, instruction: Instruction) -> None:
    is_gfx9 = code.machine.generation == 9
    message = code.reveal(instruction.operands[0].value) & (0xF if is_gfx9 else 0xFF)
    if message == _INTERRUPT_MESSAGE:
        code.leave(Exit.INTERRUPT)
    elif is_gfx9 or message != _FREE_VGPRS_MESSAGE:
        raise Unsupported(f"message {message} is for graphics or for the trap handler")


@lowers("s_branch")
def branch(code: Emitter, instruction: Instruction) -> None:
    code.leave(Exit.TAKEN)


@lowers(r"s_cbranch_(scc[01]|vccn?z|execn?z|cdbg\w+)")
def branch_if(code: Emitter, instruction: Instruction) -> None:
    code.close_loop()
    condition = instruction.name.removeprefix("s_cbranch_")
    if condition.startswith("cdbg"):
        taken = boolean(False)
    elif condition.startswith("scc"):
        taken = code.scc == int(condition[-1])
    else:
        mask = code.mask_bits(VCC_OPERAND) if condition.startswith("vcc") else code.mask_bits()
        taken = mask != 0 if condition.endswith("nz") else mask == 0
    code.leave(select(taken, i32(Exit.TAKEN), Exit.NEXT))


@lowers("s_subvector_loop_begin")
def begin_halves(code: Emitter, instruction: Instruction) -> None:
    """The loop runs for each half of a wave64 that has active lanes. An SGPR keeps the other."""
    code.close_loop()
    low, high = code.read(EXEC_OPERAND), code.read(EXEC_OPERAND, 1)
    with code.only_if(low | high == 0):
        code.leave(Exit.TAKEN)
    code.write(instruction.operands[0], select(low == 0, low, high))
    code.write(EXEC_OPERAND, select(low == 0, high, 0), 1)


@lowers("s_subvector_loop_end")
def end_halves(code: Emitter, instruction: Instruction) -> None:
    code.close_loop()
    keeper = instruction.operands[0]
    low, high, kept = code.read(EXEC_OPERAND), code.read(EXEC_OPERAND, 1), code.read(keeper)
    goes_on = (high == 0) & (kept != 0)
    code.write(keeper, select(goes_on, low, kept))
    code.write(EXEC_OPERAND, select(goes_on, u32(0), select(high != 0, kept, low)))
    code.write(EXEC_OPERAND, select(goes_on, kept, high), 1)
    code.leave(select(goes_on, i32(Exit.TAKEN), Exit.NEXT))


def _fork_depth(code: Emitter) -> u64:
    return code.whole_mode() >> Mode.FORK_DEPTH_SHIFT & 7


def _fork_record(code: Emitter, depth: u64) -> Pointer[u64]:
    """The lanes that were put off, and their address. These are stacked in the first SGPRs."""
    return Pointer[u64](code.wave.sgprs + 4 * (depth & 7))


def _resume(code: Emitter, lanes: u64, address: u64, depth: u64) -> None:
    write_result(code, EXEC_OPERAND, lanes)
    mode = code.whole_mode() & ~(7 << Mode.FORK_DEPTH_SHIFT) | (depth & 7) << Mode.FORK_DEPTH_SHIFT
    code.jump(address - code.wave.launch.code_base & ~3, mode)


@lowers("s_cbranch_[ig]_fork")
def fork(code: Emitter, instruction: Instruction) -> None:
    """If the lanes disagree, the smaller party goes first."""
    code.close_loop()
    condition, destination = instruction.operands
    following, depth = _following_address(code, instruction), _fork_depth(code)
    if destination.role == "simm16":
        target = following + 4 * u64(code.number(destination.value, i16))
    else:
        target = read_source(code, destination, u64)
    active = code.mask_bits()
    passing = read_source(code, condition, u64) & active
    failing = active & ~passing
    diverges = (passing != 0) & (failing != 0)
    is_taken = select(diverges, count_ones(passing) <= count_ones(failing), failing == 0)
    with code.only_if(diverges):
        record = _fork_record(code, depth)
        record[0], record[1] = (
            select(is_taken, failing, passing),
            select(is_taken, following, target),
        )
    lanes, address = select(is_taken, passing, failing), select(is_taken, target, following)
    _resume(code, lanes, address, depth + u64(diverges))


@lowers("s_cbranch_join")
def join(code: Emitter, instruction: Instruction) -> None:
    code.close_loop()
    depth = _fork_depth(code)
    with code.only_if(u64(read_source(code, instruction.operands[0], u32)) != depth):
        record = _fork_record(code, depth - 1)
        _resume(code, record[0], record[1], depth - 1)
    code.forget_scalars()


def _following_address(code: Emitter, instruction: Instruction) -> u64:
    return code.wave.launch.code_base + code.pc() + instruction.size


@lowers(r"s_get_?pc_[bi]64")
def get_pc(code: Emitter, instruction: Instruction) -> None:
    write_result(code, instruction.operands[0], _following_address(code, instruction))


@lowers(r"s_call_[bi]64")
def call(code: Emitter, instruction: Instruction) -> None:
    get_pc(code, instruction)
    code.leave(Exit.TAKEN)


@lowers(r"s_(set|swap)_?pc_[bi]64")
def jump(code: Emitter, instruction: Instruction) -> None:
    target = read_source(code, instruction.operands[-1], u64)
    if "swap" in instruction.name:
        get_pc(code, instruction)
    code.jump(target - code.wave.launch.code_base & ~3, code.whole_mode())


@lowers("s_add_pc_i64")
def jump_by(code: Emitter, instruction: Instruction) -> None:
    distance = u64(read_source(code, instruction.operands[0], i64))
    code.jump(code.pc() + instruction.size + distance, code.whole_mode())

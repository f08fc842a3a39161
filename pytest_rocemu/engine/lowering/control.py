"""Branches, calls, messages, and the instructions that only pace real hardware."""


from pytest_rocemu.engine.emitter import VCC_OPERAND, Emitter
from pytest_rocemu.engine.lowering.operands import read_source, write_result
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.machine import Unsupported
from pytest_rocemu.engine.state import Cause, Exit
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.native import boolean, i32, i64, select, u64

_DEBUG_TRAP = 3
_INTERRUPT_MESSAGE = 1
_FREE_VGPRS_MESSAGE = 3


@lowers(
    r"s_(nop|waitcnt\w*|wait_\w+|clause|delay_alu|setprio\w*|wakeup|ttracedata\w*)",
    r"s_(version|set_inst_prefetch_distance|incperflevel|decperflevel|singleuse_vdst)",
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


@lowers(r"s_get_?pc_[bi]64")
def get_pc(code: Emitter, instruction: Instruction) -> None:
    following = code.wave.launch.code_base + code.pc() + instruction.size
    write_result(code, instruction.operands[0], following)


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

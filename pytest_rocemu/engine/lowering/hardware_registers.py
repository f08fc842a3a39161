"""The MODE register, the few other hardware registers that kernels read, and the clocks."""

from pytest_rocemu.engine.emitter import VCC_OPERAND, Emitter
from pytest_rocemu.engine.flow import MODE_REGISTER, SCHEDULING_REGISTER, RegisterField
from pytest_rocemu.engine.lowering.operands import read_source, write_result
from pytest_rocemu.engine.lowering.registry import lowers
from pytest_rocemu.engine.machine import PRIVATE_APERTURE, SHARED_APERTURE, Unsupported
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.native import Pointer, call_address, i32, select, u32, u64

_CLOCK_MONOTONIC = 1
_REAL_TIME_MESSAGE, _LOCATION_MESSAGE = 131, 135
_STATUS, _STATE_PRIV, _APERTURES = 2, 4, 15
_IB_STS2, _SHADER_CYCLES_LO, _SHADER_CYCLES_HI = 28, 29, 30
_FLAT_SCRATCH = (20, 21)
# Which exceptions a wave has seen, what it has in flight, and where it runs: none, nothing, and all
# in one place.
_READ_AS_ZERO = {9: (3, 7, 4, 20), 11: (3, 7, 23, 24), 12: (17, 18, 19, 7, 23, 24)}


@lowers(r"s_(round_mode|denorm_mode|set_vgpr_msb|set_gpr_idx_off)")
def set_mode(code: Emitter, instruction: Instruction) -> None:
    """What follows is translated for the new mode: see `flow.mode_after`."""


@lowers(r"s_setreg(_imm32)?_b32")
def set_register(code: Emitter, instruction: Instruction) -> None:
    name, source = instruction.operands
    field = RegisterField.decode(code.reveal(name.value))
    if field.register != MODE_REGISTER:
        harmless = (*_FLAT_SCRATCH, SCHEDULING_REGISTER, *_READ_AS_ZERO[code.machine.generation])
        if field.register not in harmless:
            raise Unsupported(f"hardware register {field.register} cannot be written")
    elif "imm32" not in instruction.name:
        mask = (1 << field.width) - 1 << field.shift
        value = u64(read_source(code, source, u32)) << field.shift
        code.jump(code.pc() + instruction.size, code.whole_mode() & ~mask | value & mask)


@lowers("s_getreg_b32")
def get_register(code: Emitter, instruction: Instruction) -> None:
    result, name = instruction.operands
    field = RegisterField.decode(code.reveal(name.value))
    code.write(result, _register(code, field.register) >> field.shift & (1 << field.width) - 1)


def _register(code: Emitter, register: int) -> u32:
    generation, grid = code.machine.generation, code.wave.launch
    if register == MODE_REGISTER:
        return u32(code.whole_mode())
    if register in _READ_AS_ZERO[generation]:
        return u32(0)
    if register == _STATUS:
        flags = u32(code.mask_bits() == 0) << 9 | u32(code.mask_bits(VCC_OPERAND) == 0) << 10
        return flags | 1 << 16 | (u32(code.scc) if generation < 12 else 0)
    if register == _STATE_PRIV and generation == 12:
        return u32(code.scc) << 9
    if register == _APERTURES and generation < 12:
        return u32(SHARED_APERTURE >> 32 | PRIVATE_APERTURE >> 48)
    if register == _SHADER_CYCLES_LO and generation > 9:
        return u32(_ticks(code, grid.clock_mhz)) & (0xFFFFF if generation == 11 else 0xFFFFFFFF)
    if register == _SHADER_CYCLES_HI and generation == 12:
        return u32(_ticks(code, grid.clock_mhz) >> 32)
    if register == _IB_STS2 and code.machine.is_gfx1250:
        group = code.wave.group
        member = u32((u64(group) - u64(group.cluster.groups)) // group.size())
        return select(grid.has_clusters != 0, 1 << 6 | member << 21, 0)
    raise Unsupported(f"hardware register {register} is not modelled")


def _ticks(code: Emitter, megahertz: u32) -> u64:
    """Clocks follow the host's, so that a kernel that waits for a time waits that long."""
    now = Pointer[u64](code.rows(1))
    call_address(code.wave.launch.clock_gettime, i32, i32(_CLOCK_MONOTONIC), now)
    return now[0] * 1_000_000 * u64(megahertz) + now[1] * u64(megahertz) // 1000


@lowers("s_memtime|s_get_shader_cycles_u64")
def read_shader_clock(code: Emitter, instruction: Instruction) -> None:
    code.close_loop()
    write_result(code, instruction.operands[0], _ticks(code, code.wave.launch.clock_mhz))


@lowers(r"s_memrealtime|s_sendmsg_rtn_b\d+")
def read_wall_clock(code: Emitter, instruction: Instruction) -> None:
    result, *message = instruction.operands
    asked = code.reveal(message[0].value) if message else _REAL_TIME_MESSAGE
    if asked not in (_REAL_TIME_MESSAGE, _LOCATION_MESSAGE):
        raise Unsupported(f"message {asked} is for graphics or for the trap handler")
    code.close_loop()
    is_time = asked == _REAL_TIME_MESSAGE
    answer = _ticks(code, code.wave.launch.wall_clock_mhz) if is_time else u64(0)
    write_result(code, result, answer if result.dwords == 2 else u32(answer))

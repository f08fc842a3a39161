"""Words a stopped wave's state as a report: what happened, where in the code, and to whom."""

from collections.abc import Iterator
from typing import Any

from pytest_rocemu.engine.barriers import Scope
from pytest_rocemu.engine.launch import Fault, FaultKind, Launch
from pytest_rocemu.engine.machine import SCRATCH_WINDOW
from pytest_rocemu.engine.program import KernelCode
from pytest_rocemu.engine.state import NO_LANE, Block, Cause, Cluster, Event, Grid, Group, Wave
from pytest_rocemu.isa.decoder import DecodeError
from pytest_rocemu.isa.disassembly import disassemble
from pytest_rocemu.isa.instruction import EXEC

_KINDS: dict[Cause, FaultKind] = {
    Cause.TRAP: "trap",
    Cause.OBSERVED: "check",
    Cause.UNSUPPORTED: "instruction",
    Cause.BAD_OPERAND: "instruction",
    Cause.BAD_TENSOR: "instruction",
    Cause.BAD_FORMAT: "instruction",
    Cause.ILLEGAL: "instruction",
    Cause.HALTED: "trap",
}


def describe(event: Event, launch: Launch, code: KernelCode, runner: Any) -> Fault:
    if event is Event.DEADLOCK:
        return _describe_deadlock(launch, code, runner)
    wave, cause = Wave.at(runner.wave), Cause(min(runner.fault_cause, Cause.OBSERVED))
    headline, *details = _explain(cause, launch, code, runner, wave)
    report = _report(headline, details, launch, code, wave, wave.pc, runner.fault_lane)
    return Fault(_KINDS.get(cause, "memory"), report)


def describe_timeout(launch: Launch, code: KernelCode, runner: Any) -> Fault:
    wave = Wave.at(runner.wave)
    headline = f"timeout: still running after {launch.timeout:g} s"
    remedy = "If it is slow and not stuck, raise --rocemu-timeout, or Device's timeout."
    pc = Block.at(wave.block).pc if wave.block else wave.pc
    return Fault("timeout", _report(headline, [remedy], launch, code, wave, pc, NO_LANE))


def _describe_deadlock(launch: Launch, code: KernelCode, runner: Any) -> Fault:
    cluster, stride = Cluster.at(runner.cluster), Grid.at(runner.launch).wave_stride
    waves = [Wave.at(cluster.waves + index * stride) for index in range(cluster.wave_count)]
    waiting = [wave for wave in waves if not wave.ended]
    scope = str(Scope(waiting[0].awaited).name).lower()
    headline = f"deadlock: a {scope} barrier can never complete"
    details = [f"All {len(waiting)} live waves are waiting. Check that each wait has its signals."]
    pc = Block.at(waiting[0].block).pc - 4
    return Fault("deadlock", _report(headline, details, launch, code, waiting[0], pc, NO_LANE))


def _explain(cause: Cause, launch: Launch, code: KernelCode, runner: Any, wave: Any) -> list[str]:
    address, grid = runner.fault_address, Grid.at(runner.launch)
    access = f"{'write' if runner.fault_writes else 'read'} of {runner.fault_bytes} bytes"
    if cause is Cause.GLOBAL and address >> 32 == SCRATCH_WINDOW >> 32:
        cause, address = Cause.SCRATCH, (address - SCRATCH_WINDOW) // (4 * grid.wave_size) * 4
    match cause:
        case Cause.GLOBAL:
            problem, place = launch.memory.explain(address, runner.fault_bytes)
            return [f"{problem} {access} at {address:#x}", place]
        case Cause.LDS | Cause.LDS_OVERREAD_USED:
            limit = f"The workgroup has {wave.lds_bytes} bytes of LDS; `shared=` gives it more."
            if cause is Cause.LDS:
                return [f"out-of-bounds LDS {access} at offset {address}", limit]
            source = f"It was read at offset {address & 0xFFFFFFFF} by"
            read_at = _instruction_at(address >> 32, launch, code)
            return ["use of an out-of-bounds LDS read", f"{source} {read_at}.", limit]
        case Cause.SCRATCH:
            limit = f"Each lane has {grid.scratch_bytes} bytes of scratch."
            return [f"out-of-bounds scratch {access} at offset {address}", limit]
        case Cause.MISALIGNED:
            return [f"misaligned atomic on {runner.fault_bytes} bytes at {address:#x}"]
        case Cause.TRAP:
            return ["trap, as from a failed assert, abort() or __builtin_trap()"]
        case Cause.UNSUPPORTED:
            return [f"unsupported instruction: {code.translation.refusals[wave.pc]}"]
        case Cause.OBSERVED:
            return launch.watches[runner.fault_cause - Cause.OBSERVED].explain(runner)
        case Cause.BAD_TENSOR:
            return [
                "invalid tensor descriptor",
                "Its count must be 0 or 1, its tile at most 1 MiB with no empty dimension below a "
                "used one, and its indices at most 16, or 8 wide ones.",
            ]
        case Cause.BAD_FORMAT:
            return [f"unsupported format or channel order in the descriptor word {address:#x}"]
        case Cause.ILLEGAL:
            return ["illegal instruction"]
        case Cause.HALTED:
            return ["the wave halted itself, and no debugger will resume it"]
        case Cause.BAD_OPERAND:
            return [f"unsupported or invalid operand value {address:#x}"]


def _report(
    headline: str,
    details: list[str],
    launch: Launch,
    code: KernelCode,
    wave: Any,
    pc: int,
    lane: int,
) -> str:
    def lines() -> Iterator[str]:
        yield f"kernel {launch.kernel.display_name} on {launch.program.target.name}: {headline}"
        yield f"instruction: {_instruction_at(pc, launch, code)}"
        if source := launch.program.code_object.source_line(pc):
            yield f"source: {source}"
        yield _who(wave, lane, code.machine.wave_size)
        yield from details

    return "\n  ".join(lines())


def _instruction_at(pc: int, launch: Launch, code: KernelCode) -> str:
    place = launch.program.code_object.symbol_at(pc) or f"offset {pc:#x}"
    try:
        text = disassemble(code.translation.decode(pc), code.machine.arch, code.machine.wave_size)
    except DecodeError:
        text = "(undecodable)"
    return f"{text}  at {place}"


def _who(wave: Any, lane: int, wave_size: int) -> str:
    if lane == NO_LANE:  # the whole wave: name its first active lane
        active = wave.sgprs[EXEC] | wave.sgprs[EXEC + 1] << 32
        lane = max((active & -active).bit_length() - 1, 0) % wave_size
    group = Group.at(wave.group)
    above, x = divmod(wave.index * wave_size + lane, group.sizes[0])
    z, y = divmod(above, group.sizes[1])
    return f"workgroup {tuple(group.ids)}, wave {wave.index}, lane {lane}, thread {(x, y, z)}"

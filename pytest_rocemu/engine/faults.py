"""Says what stopped a launch, and what to do about it."""

from typing import Any

from pytest_rocemu.engine.barriers import Scope
from pytest_rocemu.engine.launch import BOUNDS, HAZARD, Fault, FaultKind, Finding, Launch
from pytest_rocemu.engine.program import KernelCode
from pytest_rocemu.engine.scenes import WaveScene
from pytest_rocemu.engine.state import Block, Cause, Cluster, Event, Grid, Wave

_KINDS: dict[Cause, FaultKind] = {
    Cause.TRAP: "trap",
    Cause.OBSERVED: "check",
    Cause.HAZARD: "check",
    Cause.UNSUPPORTED: "instruction",
    Cause.BAD_OPERAND: "instruction",
    Cause.BAD_TENSOR: "instruction",
    Cause.BAD_FORMAT: "instruction",
    Cause.ILLEGAL: "instruction",
    Cause.HALTED: "trap",
}


def describe(event: Event, launch: Launch, code: KernelCode, runner: Any) -> Fault:
    """A launch that stops at any other event than a fault or a deadlock has run out of time."""
    if event is Event.DEADLOCK:
        return _describe_deadlock(launch, code, runner)
    if event is not Event.FAULT:
        return describe_timeout(launch, code, runner)
    wave, cause = Wave.at(runner.wave), Cause(min(runner.fault_cause, Cause.OBSERVED))
    scene = WaveScene(launch, code, runner, wave)
    headline, *details = _explain(cause, scene)
    report = scene.report(headline, details, wave.pc, runner.fault_lane)
    return Fault(_KINDS.get(cause, "memory"), report, _finding(cause, scene))


def _finding(cause: Cause, scene: WaveScene) -> Finding | None:
    runner, wave = scene.runner, scene.wave
    if cause is Cause.OBSERVED:
        watch = scene.launch.watches[runner.fault_cause - Cause.OBSERVED]
        return Finding(watch.check, (watch.culprit(scene),))
    if cause is Cause.HAZARD:
        return Finding(HAZARD, (wave.pc,))
    if cause is Cause.LDS_OVERREAD_USED:
        return Finding(BOUNDS, (wave.marked_at,))
    in_window = cause is Cause.GLOBAL and scene.scratch_offset(runner.fault_address) is not None
    is_near = in_window or cause in (Cause.OVERREAD, Cause.LDS, Cause.SCRATCH)
    return Finding(BOUNDS, (wave.pc,)) if is_near and not runner.fault_writes else None


def describe_timeout(launch: Launch, code: KernelCode, runner: Any) -> Fault:
    wave = Wave.at(runner.wave)
    headline = f"timeout: still running after {launch.timeout:g} s"
    remedy = "If it is slow and not stuck, raise --rocemu-timeout, or Device's timeout."
    pc = Block.at(wave.block).pc if wave.block else wave.pc
    return Fault("timeout", WaveScene(launch, code, runner, wave).report(headline, [remedy], pc))


def _describe_deadlock(launch: Launch, code: KernelCode, runner: Any) -> Fault:
    cluster, stride = Cluster.at(runner.cluster), Grid.at(runner.launch).wave_stride
    waves = [Wave.at(cluster.waves + index * stride) for index in range(cluster.wave_count)]
    waiting = [wave for wave in waves if not wave.ended]
    scope = str(Scope(waiting[0].awaited).name).lower()
    headline = f"deadlock: a {scope} barrier can never complete"
    details = [f"All {len(waiting)} live waves are waiting. Check that each wait has its signals."]
    pc = Block.at(waiting[0].block).pc - 4
    return Fault(
        "deadlock", WaveScene(launch, code, runner, waiting[0]).report(headline, details, pc)
    )


def _explain(cause: Cause, scene: WaveScene) -> list[str]:
    launch, code, runner, wave = scene.launch, scene.code, scene.runner, scene.wave
    address, grid = runner.fault_address, Grid.at(runner.launch)
    access = f"{'write' if runner.fault_writes else 'read'} of {runner.fault_bytes} bytes"
    if cause is Cause.GLOBAL and (offset := scene.scratch_offset(address)) is not None:
        cause, address = Cause.SCRATCH, offset
    match cause:
        case Cause.GLOBAL | Cause.OVERREAD:
            problem, place = launch.memory.explain(address, runner.fault_bytes)
            return [f"{problem} {access} at {address:#x}", place]
        case Cause.LDS | Cause.LDS_OVERREAD_USED:
            limit = f"The workgroup has {wave.lds_bytes} bytes of LDS; `shared=` gives it more."
            if cause is Cause.LDS:
                return [f"out-of-bounds LDS {access} at offset {address}", limit]
            source = f"It was read at offset {address} by"
            read_at = scene.instruction_at(wave.marked_at)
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
        case Cause.HAZARD:
            return [
                "hazard: an instruction follows another too closely",
                f"first: {scene.instruction_at(address)}",
                code.translation.hazards[address, wave.pc],
            ]
        case Cause.OBSERVED:
            return launch.watches[runner.fault_cause - Cause.OBSERVED].explain(scene)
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

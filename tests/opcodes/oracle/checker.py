"""Runs cases on edge values and random ones, and compares every register afterwards."""

import itertools
import zlib
from collections.abc import Sequence

import numpy as np

from pytest_rocemu import RocemuError
from tests.opcodes.oracle.cases import Case, Place, parse_place, split_signature
from tests.opcodes.oracle.formats import KEEP_INPUTS, Float, Mode, accepts
from tests.support.assembly import (
    PARTIAL_EXEC,
    Machine,
    Program,
    Registers,
    Snippet,
    assemble,
    lane_bits,
    lane_mask,
)

EDGE_COMBINATIONS = 350
RANDOM_SAMPLES = 130
FAULTS_SHOWN = 3

Files = dict[str, np.ndarray]  # uint32 (waves, lanes or 1, registers), by a place's `file`


def check(machine: Machine, cases: Sequence[Case], device=None) -> list[str]:
    """A description of each case that went wrong. The others are recorded as tested."""
    programs = assemble(machine, [snippet(machine, case) for case in cases], device)
    failures = []
    for case, program in zip(cases, programs, strict=True):
        try:
            faults = _faults(case, program)
        except RocemuError as error:
            faults = [str(error)]
        if faults:
            shown = "".join(f"\n    {fault}" for fault in faults[:FAULTS_SHOWN])
            mode = "" if case.mode == Mode() else f" under {case.mode}"
            failures.append(f"{case.code}{mode}: {len(faults)} wrong{shown}")
        else:
            program.record()
    return failures


def _places(case: Case) -> list[list[Place]]:
    """Results, sources, cleared and clobbered places."""
    groups = [*split_signature(case.signature), case.cleared.split(), case.clobbered.split()]
    return [
        [
            place._replace(element=place.element.under(case.mode))
            for place in map(parse_place, group)
        ]
        for group in groups
    ]


def snippet(machine: Machine, case: Case) -> Snippet:
    def window(file: str) -> int:
        places = itertools.chain(*_places(case))
        return max((p.register + p.dwords + 3 & ~3 for p in places if p.file == file), default=4)

    mode = Mode() if case.mode_set_by_code else case.mode
    descriptor = {
        "float_round_mode_32": mode.round32,
        "float_round_mode_16_64": mode.round64,
        "float_denorm_mode_32": mode.denormals32,
        "float_denorm_mode_16_64": mode.denormals64,
        "fp16_overflow": int(mode.saturate16),
    }
    if machine.generation < 12:
        descriptor["ieee_mode"] = int(mode.ieee)
    return Snippet(case.code, window("v"), window("s"), descriptor=descriptor | case.descriptor)


def _faults(case: Case, program: Program) -> list[str]:
    results, sources, cleared, clobbered = _places(case)
    is_scalar = not any(place.file == "v" or place.is_mask for place in results)
    rng = np.random.default_rng(zlib.crc32(case.code.encode()))
    before, active = _inputs(rng, program, sources, is_scalar)
    after = _files(
        program.run(
            v=dict(enumerate(np.moveaxis(before["v"], -1, 0))),
            s=dict(enumerate(before["s"][:, 0].T)),
            exec=_wide(before["exec"]),
            vcc=_wide(before["vcc"]),
            scc=before["scc"][:, 0, 0],
        )
    )

    faults = []
    columns = [_values(before, place, active, source=True) for place in sources]
    arguments = list(zip(*columns, strict=True)) or [()] * active.sum()
    outcomes = zip(*(_values(after, place, active) for place in results), strict=True)
    expectations = _expect(case, before, sources, arguments, active)
    for inputs, outcome, expected in zip(arguments, outcomes, expectations, strict=True):
        wanted = expected if len(results) > 1 else (expected,)
        if not all(map(_matches, results, outcome, wanted)):
            faults.append(f"{inputs} gave {outcome}, not {wanted}")

    for place in results + clobbered:
        for index in range(max(1, place.count)):
            _store(before, place, index, active, _load(after, place, index, active)[active])
    for place in cleared:
        _store(before, place, 0, active, np.uint64(0))
    for file, registers in after.items():
        for wave, lane, number in np.argwhere(registers != before[file])[:FAULTS_SHOWN]:
            got, wanted = registers[wave, lane, number], before[file][wave, lane, number]
            faults.append(
                f"{file}[{number}] of wave {wave}, lane {lane}: {got:#x}, not {wanted:#x}"
            )
    return faults


def _expect(case: Case, before: Files, sources, arguments, active) -> list:
    if not case.whole_wave:
        return [case.function(*inputs) for inputs in arguments]
    everyone = np.ones_like(active)
    columns = [_values(before, place, everyone, source=True) for place in sources]
    lanes, expected = active.shape[1], []
    for start in range(0, active.size, lanes):
        expected += case.function(*(column[start : start + lanes] for column in columns))
    return list(itertools.compress(expected, active.flat))


def _matches(place: Place, got, expected) -> bool:
    if not place.count:
        return accepts(place.element, got, expected)
    return all(accepts(place.element, *pair) for pair in zip(got, expected, strict=True))


def _samples(rng, sources: list[Place]) -> list[np.ndarray]:
    """Codes for each source: combinations of edges, then edges mixed with random values."""
    edges = [place.element.edges() for place in sources]
    kept = max(map(len, edges))
    while np.prod([min(kept, len(codes)) for codes in edges]) > EDGE_COMBINATIONS:
        kept -= 1
    combined = np.meshgrid(*(codes[:kept] for codes in edges))
    return [
        np.concatenate(
            [
                grid.ravel(),
                np.where(
                    rng.random(RANDOM_SAMPLES) < 0.25,
                    rng.choice(codes, RANDOM_SAMPLES),
                    place.element.random(rng, RANDOM_SAMPLES),
                ),
            ]
        )
        for place, codes, grid in zip(sources, edges, combined, strict=True)
    ]


def _inputs(rng, program: Program, sources: list[Place], is_scalar: bool):
    """Registers of junk, with every sample in an active lane. Odd waves have a partial EXEC."""
    lanes, window = program.machine.lanes, program.snippet
    varied = [place for place in sources if place.file not in ("", "id")] or [parse_place("scc:u1")]
    samples = _samples(rng, varied)
    widest = max(1, *(place.count for place in varied))
    needed = -(-len(samples[0]) // widest)
    waves = needed if is_scalar else 2 * -(-needed * 2 // (3 * lanes))

    def junk(*shape):
        return rng.integers(0, 2**32, (waves, *shape), np.uint32)

    masks = np.resize(np.array([2**64 - 1, PARTIAL_EXEC], np.uint64), waves)
    masks &= np.uint64(2**lanes - 1)
    files = {
        "v": junk(lanes, window.vgprs),
        "s": junk(1, window.sgprs),
        "vcc": junk(1, 2),
        "exec": masks.view(np.uint32).reshape(waves, 1, 2),
        "scc": junk(1, 1) & 1,
    }
    active = np.ones((waves, 1), bool) if is_scalar else lane_bits(masks, lanes)
    order = np.resize(rng.permutation(len(samples[0])), (active.sum(), widest))
    for place, codes in zip(varied, samples, strict=True):
        for index in range(max(1, place.count)):
            _store(files, place, index, active, codes[order[:, index]])
    return files, active


def _files(registers: Registers) -> Files:
    waves = len(registers.scc)
    return {
        "v": registers.vgprs,
        "s": registers.sgprs[:, None],
        "vcc": registers.vcc.copy().view(np.uint32).reshape(waves, 1, 2),
        "exec": registers.exec.view(np.uint32).reshape(waves, 1, 2),
        "scc": registers.scc.reshape(waves, 1, 1),
    }


def _wide(registers: np.ndarray) -> np.ndarray:
    return _pair(registers, 0)[:, 0]


def _pair(registers: np.ndarray, first: int) -> np.ndarray:
    dwords = registers[..., first : first + 2].astype(np.uint64)
    return dwords[..., 0] | dwords[..., 1:].sum(axis=-1, dtype=np.uint64) << np.uint64(32)


def _field(place: Place, index: int, lanes: int) -> tuple[int, np.uint64, np.uint64]:
    """The register in which an element starts, its first bit there, and a mask of its size."""
    register, shift = divmod(place.offset + index * place.element.bits, 32)
    size = lanes if place.is_mask else place.element.bits
    return place.register + register, np.uint64(shift), np.uint64(2**size - 1)


def _load(files: Files, place: Place, index: int, active: np.ndarray) -> np.ndarray:
    """The codes of one element, in every lane."""
    lanes = active.shape[1]
    register, shift, mask = _field(place, index, lanes)
    if place.file == "id":
        codes = np.arange(lanes, dtype=np.uint64)
    elif place.constant is not None:
        codes = np.uint64(place.constant) >> np.uint64(32 * register) + shift & mask
    else:
        codes = _pair(files[place.file], register) >> shift & mask
    if place.is_mask:
        codes = lane_bits(codes[:, 0], lanes).astype(np.uint64)
    return np.broadcast_to(codes, active.shape)


def _store(files: Files, place: Place, index: int, active: np.ndarray, codes) -> None:
    """Write the active lanes' codes. A lane mask gets zeros for the others."""
    registers = files[place.file]
    register, shift, mask = _field(place, index, active.shape[1])
    old = _pair(registers, register)
    new = np.zeros(active.shape, np.uint64)
    new[active] = codes
    if place.is_mask:
        new = lane_mask(new)[:, None]
    elif place.file == "v":
        new = np.where(active, new, old >> shift & mask)
    else:
        new = new[:, 2 % active.shape[1], None]  # a lane that is always active
    merged = old & ~(mask << shift) | new << shift
    for n in range(min(2, registers.shape[-1] - register)):
        registers[..., register + n] = (merged >> np.uint64(32 * n)).astype(np.uint32)


def _values(files: Files, place: Place, active: np.ndarray, source: bool = False) -> list:
    """What each active lane has in a place, as Python numbers or tuples of them."""
    element, columns = place.element, []
    for index in range(max(1, place.count)):
        values = element.decode(_load(files, place, index, active)[active])
        if source and isinstance(element, Float) and not element.denormals & KEEP_INPUTS:
            values = [element.flush(value) for value in values]
        columns.append(values)
    return list(zip(*columns, strict=True)) if place.count else columns[0]

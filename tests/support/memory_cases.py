"""Runs memory instructions in one wave, and compares all its memory and registers with a model.

    def expect(state):            # does to a `State` what the instruction should do
        ...
    check(machine, [Case("ds_write_b32 v0, v4", expect, v={0: offsets})])

Global memory, LDS and scratch start with random bytes. s[8:9] points at global memory, and s[12:15]
describes it as a raw buffer. A case owns v0 to v39 and s0 to s15.
"""

import zlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.testing import assert_array_equal

from tests.support.assembly import PARTIAL_EXEC, Snippet, assemble, device
from tests.support.kernel_text import register_range

GLOBAL_BYTES, LDS_BYTES, SCRATCH_BYTES = 16384, 4096, 144
POINTER, RESOURCE = "s[8:9]", "s[12:15]"
_VGPRS = 40


def vgprs(first: int, size: int) -> str:
    """The registers that hold `size` bytes."""
    return register_range("v", first, -(-size // 4))


def returning_flag(machine) -> str:
    """The modifier that makes a vector atomic return the old value."""
    if machine.generation == 12:
        return "th:TH_ATOMIC_RETURN"
    return "sc0" if machine.target in ("gfx942", "gfx950") else "glc"


def random_for(*key) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def descriptor(machine, base, records, *, stride=0, flags=None) -> list[int]:
    """The four words of a buffer resource. Without `flags`, a raw one, as compilers make them."""
    if machine.target == "gfx1250":
        bits = base | records << 57 | stride << 108 | (flags or 0) << 96
    else:
        usual = 0x00027FAC if machine.generation == 9 else 0x31016FAC
        bits = base | stride << 48 | records << 64 | (usual if flags is None else flags) << 96
    return words_of(bits, 4)


def words_of(bits: int, count: int) -> list[int]:
    return [bits >> 32 * n & 0xFFFFFFFF for n in range(count)]


@dataclass
class State:
    """What a case's model changes. Memory is bytes; scratch has a row of them for each lane."""

    memory: np.ndarray
    lds: np.ndarray
    scratch: np.ndarray
    v: np.ndarray  # uint32 (lanes, registers)
    s: np.ndarray
    active: list[int]  # the lanes

    def register(self, lane: int, first: int, size: int) -> np.ndarray:
        """A lane's registers as bytes, which may be assigned to."""
        return self.v[lane].view(np.uint8)[4 * first : 4 * first + size]

    def space(self, name: str, lane: int) -> np.ndarray:
        return {"global": self.memory, "lds": self.lds, "scratch": self.scratch[lane]}[name]


@dataclass
class Case:
    code: str
    expect: Callable[[State], None]
    # Registers by number, or a function of global memory's address that gives them.
    v: dict | Callable[[int], dict] = field(default_factory=dict)
    s: dict | Callable[[int], dict] = field(default_factory=dict)
    m0: int = 0
    exec: int = PARTIAL_EXEC
    prepare: Callable[[State], None] | None = None  # sets up memory; its state has no registers
    directives: dict = field(default_factory=dict)
    setup: str = ""  # code that runs first, and may change v1 and s16 to s19

    @property
    def opcodes(self) -> set[str]:
        return {line.split()[0] for line in self.code.splitlines()}


def check(machine, cases) -> None:
    cases = list(cases)
    assert cases, "nothing to check"
    by_kernel = defaultdict(list)
    for case in cases:
        by_kernel[case.setup, case.code, *case.directives.items()].append(case)
    programs = assemble(machine, [_snippet(machine, alike[0]) for alike in by_kernel.values()])
    for alike, program in zip(by_kernel.values(), programs, strict=True):
        for case in alike:
            _check_case(machine, case, program)
        program.record(only=alike[0].opcodes)


def _check_case(machine, case: Case, program) -> None:
    sizes = GLOBAL_BYTES, LDS_BYTES, SCRATCH_BYTES * machine.lanes
    image = np.frombuffer(random_for(case.code).bytes(sum(sizes)), np.uint8).copy()

    def state_of(image, v=None, s=None, active=()):
        memory, lds, scratch = np.split(image, np.cumsum(sizes)[:-1])
        return State(memory, lds, scratch.reshape(machine.lanes, -1), v, s, list(active))

    if case.prepare:
        case.prepare(state_of(image))
    buffer = device(machine.target).to_device(image)
    base = buffer.data_ptr()
    v, s = (each(base) if callable(each) else each for each in (case.v, case.s))
    usual = dict(enumerate(descriptor(machine, base, GLOBAL_BYTES), 12))
    pointers = {8: np.uint64(base), 20: np.uint64(base + GLOBAL_BYTES)}
    after = program.run(v, usual | pointers | s, exec=case.exec, m0=case.m0, waves=1)
    before, active = after.before, np.flatnonzero(after.active[0]).tolist()
    expected = state_of(image, before.vgprs[0].copy(), before.sgprs[0, :16].copy(), active)
    case.expect(expected)
    if case.setup:
        expected.v[:, 1] = after.vgprs[0, :, 1]
    actual = state_of(buffer.numpy(), after.vgprs[0], after.sgprs[0, :16])
    for part in ("v", "s", "memory", "lds", "scratch"):
        assert_array_equal(getattr(actual, part), getattr(expected, part), f"{part}: {case.code}")


def _snippet(machine, case: Case) -> Snippet:
    text = case.setup + case.code
    uses_lds = any(word in text for word in ("ds_", "lds", "shared"))
    uses_scratch = "scratch" in text or "private" in text
    fill, dump = (_mirror(machine, uses_lds, uses_scratch, fills) for fills in (True, False))
    return Snippet(
        "\n".join([*fill, case.setup, case.code, *dump]),
        vgprs=_VGPRS,
        sgprs=24,
        lds=LDS_BYTES,
        scratch=SCRATCH_BYTES * uses_scratch,
        descriptor=case.directives,
    )


def _mirror(machine, lds: bool, scratch: bool, fills: bool) -> list[str]:
    """Copy LDS and scratch from or to their images, which s[20:21] points at."""
    size, data = machine.lanes, "v[44:47]"
    lines = [
        f"s_mov_b{size} {machine.mask(22)}, {machine.exec}\ns_mov_b{size} {machine.exec}, -1",
        "v_mbcnt_lo_u32_b32 v42, -1, 0\nv_mbcnt_hi_u32_b32 v42, -1, v42",
    ]
    for start in range(0, LDS_BYTES * lds, 16 * size):
        lines.append(f"v_mad_u32_u24 v43, v42, 16, 0\nv_or_b32 v43, {start}, v43")
        lines.append(
            f"global_load_dwordx4 {data}, v43, s[20:21]\nds_write_b128 v43, {data}"
            if fills
            else f"ds_read_b128 {data}, v43\nglobal_store_dwordx4 v43, {data}, s[20:21]"
        )
    lines.append(f"s_mov_b32 s24, {SCRATCH_BYTES}\nv_mov_b32 v43, {LDS_BYTES}")
    lines.append("v_mad_u32_u24 v43, v42, s24, v43\nv_mov_b32 v42, 0")
    for start in range(0, SCRATCH_BYTES * scratch, 16):
        image, own = f"s[20:21] offset:{start}", f"off offset:{start}"
        lines.append(
            f"global_load_dwordx4 {data}, v43, {image}\nscratch_store_dwordx4 v42, {data}, {own}"
            if fills
            else f"scratch_load_dwordx4 {data}, v42, {own}\n"
            f"global_store_dwordx4 v43, {data}, {image}"
        )
    return [*lines, f"s_mov_b{size} {machine.exec}, {machine.mask(22)}"]

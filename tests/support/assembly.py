"""Runs snippets of assembly on any target, through the public API.

    machine = Machine("gfx1100", lanes=64)
    add, = assemble(machine, [Snippet("v_add_f32 v2, v0, v1")])
    after = add.run(v={0: x, 1: y}, exec=PARTIAL_EXEC)      # x and y: (lanes,) or (waves, lanes)
    assert_array_equal(after.v(2, np.float32)[after.active], (x + y)[...])
    add.record()                                            # counts towards docs/coverage.md

One call of `assemble` is one run of the assembler, so give it many snippets. Each becomes a kernel
that loads a window of registers, runs the snippet, waits for memory and stores the window again.
Registers without an input hold junk, which `Registers.before` shows. A snippet may use any VGPR,
and the SGPRs below s80; its labels must be numeric (`1:`, `s_branch 1f`).
"""

import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

import pytest_rocemu
from tests.support import coverage
from tests.support.kernel_text import STATUS, Machine, Snippet, module_text

__all__ = [
    "ALL_LANES",
    "MACHINES",
    "PARTIAL_EXEC",
    "Machine",
    "Program",
    "Registers",
    "Snippet",
    "assemble",
    "device",
]

MACHINES = (
    *(Machine(target, 64) for target in ("gfx908", "gfx90a", "gfx942", "gfx950")),
    *(Machine(target, n) for target in ("gfx1100", "gfx1151", "gfx1201") for n in (32, 64)),
    Machine("gfx1250", 32),
)
ALL_LANES = 2**64 - 1
PARTIAL_EXEC = 0x7DB3_0F5A_B6E1_F09C  # the first and the last lane are off, and whole quads too


@functools.lru_cache(maxsize=2)
def device(target: str):
    """The device that programs for `target` run on. Allocate their buffers from it."""
    return pytest_rocemu.Device(target, sanitize="none")  # Snippets leave their waits out.


def assemble(machine: Machine, snippets: Iterable[Snippet | str], owner=None) -> list["Program"]:
    """`owner` is a device to use in place of the shared one."""
    snippets = [Snippet(each) if isinstance(each, str) else each for each in snippets]
    owner = owner or device(machine.target)
    module = owner.compile(module_text(machine, snippets), language="assembly")
    return [
        Program(machine, snippet, owner, module, f"snippet{index}")
        for index, snippet in enumerate(snippets)
    ]


@dataclass
class Registers:
    """The window of every wave. A type wider than 32 bits takes consecutive registers."""

    vgprs: np.ndarray  # uint32 (waves, lanes, registers)
    sgprs: np.ndarray  # uint32 (waves, registers)
    vcc: np.ndarray  # uint64 (waves,), with VCC_HI in wave32 too
    exec: np.ndarray  # uint64 (waves,)
    scc: np.ndarray  # uint32 (waves,)
    m0: np.ndarray  # uint32 (waves,)
    before: "Registers | None" = None  # what the snippet started from

    def v(self, first: int, dtype=np.uint32) -> np.ndarray:
        """Shape (waves, lanes). A narrow type gives the register's low bits."""
        return _read(self.vgprs, first, dtype)

    def s(self, first: int, dtype=np.uint32) -> np.ndarray:
        """Shape (waves,)."""
        return _read(self.sgprs, first, dtype)

    @property
    def active(self) -> np.ndarray:
        """The lanes that were on when the snippet started, as bool (waves, lanes)."""
        return lane_bits((self.before or self).exec, self.vgprs.shape[1])


def lane_bits(masks, lanes: int) -> np.ndarray:
    """Lane masks as booleans, along a new last axis."""
    return np.asarray(masks, np.uint64)[..., None] >> np.arange(lanes, dtype=np.uint64) & 1 == 1


def lane_mask(bits) -> np.ndarray:
    """The inverse of `lane_bits`."""
    bits = np.asarray(bits, np.uint64)
    return (bits << np.arange(bits.shape[-1], dtype=np.uint64)).sum(axis=-1, dtype=np.uint64)


@dataclass
class Program:
    machine: Machine
    snippet: Snippet
    device: object
    module: object
    name: str
    has_run: bool = False

    def run(
        self,
        v: Mapping[int, object] = {},
        s: Mapping[int, object] = {},
        *,
        exec=ALL_LANES,
        vcc=0,
        scc=0,
        m0=0,
        waves: int | None = None,
    ) -> Registers:
        """Run the snippet once in each wave.

        `v` and `s` give registers by number: Python ints (32 bits) or NumPy values, which broadcast
        to (waves, lanes) and (waves,). 64-bit types fill two registers, so a pointer is
        `np.uint64(buffer.data_ptr())`. The number of waves follows from the inputs.
        """
        lanes, snippet = self.machine.lanes, self.snippet
        status = {"exec": exec, "vcc": vcc, "scc": scc, "m0": m0}
        if waves is None:
            shapes = [np.shape(values)[:-1] for values in v.values()]
            shapes += [np.shape(values) for values in (*s.values(), *status.values())]
            (waves,) = np.broadcast_shapes((snippet.waves_per_group,), *shapes)
        groups, spare = divmod(waves, snippet.waves_per_group)
        assert not spare, "the waves must fill whole workgroups"

        rows = _junk((waves, lanes, snippet.row_dwords))
        scalars = rows[:, 0, snippet.vgprs :]
        for first, values in v.items():
            _write(rows[..., : snippet.vgprs], first, values)
        for first, values in s.items():
            _write(scalars[:, : snippet.sgprs], first, values)
        status["exec"] = np.asarray(exec, np.uint64) & np.uint64(2**lanes - 1)
        status["vcc"] = np.asarray(vcc, np.uint64)
        for name, values in status.items():
            _write(scalars, snippet.sgprs + STATUS[name], values)

        buffer = self.device.to_device(rows)
        block = lanes * snippet.waves_per_group
        self.module[self.name].launch(grid=groups, block=block, args=(buffer,))
        self.has_run = True
        return self._registers(buffer.numpy(), before=self._registers(rows))

    def record(self, only: Iterable[str] | None = None) -> None:
        """Count the snippet's opcodes as tested. Call it after the checks have passed.

        Where the snippet also sets things up or skips code, `only` names the opcodes under test.
        """
        assert self.has_run, "only what ran can be recorded"
        coverage.record_snippet(self.machine, self.module, self.name, only)

    def _registers(self, rows: np.ndarray, before: Registers | None = None) -> Registers:
        sgprs, status = np.split(rows[:, 0, self.snippet.vgprs :], [self.snippet.sgprs], axis=1)
        return Registers(
            vgprs=rows[..., : self.snippet.vgprs],
            sgprs=sgprs,
            vcc=_read(status, STATUS["vcc"], np.uint64),
            exec=_read(status, STATUS["exec"], np.uint64) & np.uint64(2**self.machine.lanes - 1),
            scc=status[:, STATUS["scc"]],
            m0=status[:, STATUS["m0"]],
            before=before,
        )


def _junk(shape: tuple[int, ...]) -> np.ndarray:
    counter = np.arange(1, np.prod(shape) + 1, dtype=np.uint32)
    return (counter * np.uint32(0x9E3779B1)).reshape(shape)


def _read(registers: np.ndarray, first: int, dtype) -> np.ndarray:
    dwords = max(1, np.dtype(dtype).itemsize // 4)
    return np.ascontiguousarray(registers[..., first : first + dwords]).view(dtype)[..., 0]


def _write(registers: np.ndarray, first: int, values) -> None:
    if isinstance(values, np.ndarray | np.generic):
        values = np.asarray(values)
    else:
        values = np.asarray(np.asarray(values, object) % 2**32, np.uint32)
    bits = values.view(f"u{values.itemsize}")
    registers[..., first] = bits.astype(np.uint32)
    if values.itemsize == 8:
        registers[..., first + 1] = (bits >> np.uint64(32)).astype(np.uint32)

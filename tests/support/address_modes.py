"""The ways in which each kind of vector memory instruction can name one place a lane."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tests.support.memory_cases import POINTER, RESOURCE, Case


class AddressMode(NamedTuple):
    """It uses v0, v1 and s0."""

    space: str
    operands: str  # with `{data}` where a store's data goes
    v: Callable[[int], dict]
    s: dict
    setup: str = ""

    def case(self, name, expect, *, result="", data="", flags="", v=None, **options) -> Case:
        if name.startswith("buffer"):  # one operand is both
            result, data = "", data or result
        operands = (
            self.operands.format(data=data) if data else self.operands.replace(", {data}", "")
        )
        code = f"{name} {f'{result}, ' * bool(result)}{operands} {flags}"
        registers = {"v": lambda base: self.v(base) | (v or {}), "s": self.s, "setup": self.setup}
        return Case(code, expect, **registers, **options)


def address_modes(machine, name, size, places) -> Iterator[AddressMode]:
    """Each one makes lane n access `places(space)[n]`, which are multiples of `size`."""
    kind = name.partition("_")[0]
    space = {"ds": "lds", "scratch": "scratch"}.get(kind, "global")
    offsets = places(space).astype(np.uint32)

    def mode(operands, v, s=None):
        return AddressMode(space, operands, v if callable(v) else lambda base: {0: v}, s or {})

    def pointers(less):
        return lambda base: {0: offsets.astype(np.uint64) + np.uint64(base - less)}

    scales = machine.target == "gfx1250"
    if kind == "ds":
        yield mode("v0, {data} offset:528", offsets - 528)
    elif kind == "buffer":
        yield mode(f"{{data}}, v0, {RESOURCE}, s0 offen offset:16", offsets - 48, {0: 32})
    elif kind == "scratch":
        yield mode("v0, {data}, off offset:16", offsets - 16)
        if machine.target not in ("gfx908", "gfx90a"):
            yield mode("v0, {data}, s0 offset:-16", offsets - 32, {0: 48})
        if scales:
            yield mode("v0, {data}, off scale_offset", offsets // size)
    elif kind == "flat":
        yield mode("v[0:1], {data} offset:32", pointers(32))
        yield from _apertures(machine, name, places)
        if scales:
            yield mode(f"v0, {{data}}, {POINTER} scale_offset", offsets // size)
    else:
        yield mode("v[0:1], {data}, off offset:-32", pointers(-32))
        yield mode(f"v0, {{data}}, {POINTER} offset:48", offsets - 48)
        if scales:  # its offsets are signed
            operands = f"v0, {{data}}, {POINTER} offset:{size * 300} scale_offset"
            yield mode(operands, offsets // size - 300)


def _apertures(machine, name, places) -> Iterator[AddressMode]:
    """Flat pointers to LDS and scratch, made as compilers make them."""
    setups = {
        "lds": "s_mov_b64 s[16:17], src_shared_base\nv_mov_b32 v1, s17\n",
        "scratch": "s_mov_b64 s[16:17], src_private_base\nv_mov_b32 v1, s17\n",
    }
    if machine.target == "gfx1250":
        setups["scratch"] = (
            "v_mbcnt_lo_u32_b32 v1, -1, 0\nv_lshlrev_b32 v1, 20, v1\n"
            "v_add_nc_u64 v[0:1], src_flat_scratch_base_lo, v[0:1]\n"
        )
    if "atomic" in name:
        del setups["scratch"]
    for space, setup in setups.items():
        registers = {0: places(space).astype(np.uint32)}
        yield AddressMode(space, "v[0:1], {data}", lambda base, v=registers: v, {}, setup)

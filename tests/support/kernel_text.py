"""The assembly source that turns snippets into kernels. `tests.support.assembly` runs them.

A kernel's one argument points to a row for each lane: its VGPRs, then the SGPRs, then `STATUS`. The
scalars are read from the row of a wave's first lane. The scaffolding owns s80 to s99.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

STATUS = {"vcc": 0, "exec": 2, "scc": 4, "m0": 5}
STATUS_DWORDS = 8


class Machine(NamedTuple):
    target: str
    lanes: int

    def __str__(self) -> str:
        return f"{self.target}-wave{self.lanes}"

    @property
    def generation(self) -> int:
        """9, 11 or 12."""
        return int(self.target[3:-2])

    @property
    def vcc(self) -> str:
        return "vcc" if self.lanes == 64 else "vcc_lo"

    @property
    def exec(self) -> str:
        return "exec" if self.lanes == 64 else "exec_lo"

    def mask(self, first: int) -> str:
        """The SGPRs from `first` that hold a bit for each lane."""
        return register_range("s", first, self.lanes // 32)


@dataclass(frozen=True)
class Snippet:
    code: str
    vgprs: int = 16  # v0 up to this are loaded and stored; a multiple of 4, at most 252
    sgprs: int = 8  # likewise; a multiple of 4, at most 80
    lds: int = 0  # bytes per workgroup
    scratch: int = 0  # bytes per lane
    waves_per_group: int = 1
    # `.amdhsa_` directives without the prefix, such as {"float_round_mode_32": 3}.
    # Unless they say otherwise, subnormals are kept.
    descriptor: Mapping[str, int] = field(default_factory=dict)

    @property
    def row_dwords(self) -> int:
        return self.vgprs + self.sgprs + STATUS_DWORDS


def register_range(file: str, first: int, dwords: int) -> str:
    return f"{file}{first}" if dwords == 1 else f"{file}[{first}:{first + dwords - 1}]"


def module_text(machine: Machine, snippets: Sequence[Snippet]) -> str:
    """Kernels `snippet0`, `snippet1`, ...; symbols `NAME_begin` and `NAME_end` mark the code."""
    lines, metadata = [], []
    for index, snippet in enumerate(snippets):
        name = f"snippet{index}"
        descriptor = _descriptor(machine, snippet)
        lines += [
            f".text\n.globl {name}\n.p2align 8\n.type {name},@function\n{name}:",
            *_prologue(machine, snippet),
            f"{name}_begin:\n{snippet.code}\n{name}_end:",
            *_epilogue(machine, snippet),
            f".size {name}, .-{name}\n.rodata\n.p2align 6\n.amdhsa_kernel {name}",
            *(f".amdhsa_{key} {value}" for key, value in descriptor.items()),
            ".end_amdhsa_kernel",
        ]
        metadata.append(
            f"- {{.name: {name}, .symbol: {name}.kd, .wavefront_size: {machine.lanes},"
            " .kernarg_segment_size: 8, .kernarg_segment_align: 8, .max_flat_workgroup_size: 1024,"
            f" .group_segment_fixed_size: {snippet.lds},"
            f" .private_segment_fixed_size: {snippet.scratch},"
            f" .sgpr_count: 100, .vgpr_count: {descriptor['next_free_vgpr']},"
            " .args: [{.offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global}]}"
        )
    header = ".amdgpu_metadata\n---\namdhsa.version: [1, 2]\namdhsa.kernels:"
    return "\n".join([*lines, header, *metadata, "...\n.end_amdgpu_metadata\n"])


def _sets_up_scratch(machine: Machine, snippet: Snippet) -> bool:
    return snippet.scratch > 0 and machine.target in ("gfx908", "gfx90a")


def _registers_named(file: str, code: str) -> int:
    numbers = re.findall(rf"\b{file}(?:\[\d+:)?(\d+)", code)
    return max((int(number) + 1 for number in numbers), default=0)


def _descriptor(machine: Machine, snippet: Snippet) -> dict[str, int]:
    vgprs = max(snippet.vgprs + 4, -(-_registers_named("v", snippet.code) // 4) * 4)
    agprs = _registers_named("a", snippet.code)
    fields = {
        "kernarg_size": 8,
        "user_sgpr_kernarg_segment_ptr": 1,
        "group_segment_fixed_size": snippet.lds,
        "private_segment_fixed_size": snippet.scratch,
        "next_free_vgpr": max(vgprs, agprs),
        "next_free_sgpr": 100,
        "float_denorm_mode_32": 3,
        "float_denorm_mode_16_64": 3,
    }
    if machine.target in ("gfx90a", "gfx942", "gfx950"):
        fields |= {"accum_offset": vgprs, "next_free_vgpr": vgprs + agprs}
    if machine.generation > 9:
        fields["wavefront_size32"] = int(machine.lanes == 32)
    if _sets_up_scratch(machine, snippet):
        fields["user_sgpr_private_segment_buffer"] = 1
        fields["user_sgpr_flat_scratch_init"] = 1
        fields["system_sgpr_private_segment_wavefront_offset"] = 1
    elif snippet.scratch:
        fields["enable_private_segment"] = 1
    return fields | dict(snippet.descriptor)


def _wait(machine: Machine) -> str:
    if machine.generation == 12:
        return "s_wait_loadcnt_dscnt 0\ns_wait_storecnt 0\ns_wait_kmcnt 0"
    return "s_waitcnt vmcnt(0) lgkmcnt(0)"


def _row_offset(machine: Machine, snippet: Snippet) -> list[str]:
    """Put the offset of the lane's row in the first VGPR past the window."""
    row = f"v{snippet.vgprs}"
    lines = [f"v_mbcnt_lo_u32_b32 {row}, -1, 0"]
    if machine.lanes == 64:
        lines.append(f"v_mbcnt_hi_u32_b32 {row}, -1, {row}")
    return [*lines, f"v_mul_u32_u24 {row}, {4 * snippet.row_dwords}, {row}"]


def _prologue(machine: Machine, snippet: Snippet) -> list[str]:
    kernarg, group, lines = "s[0:1]", "ttmp9" if machine.generation == 12 else "s2", []
    if _sets_up_scratch(machine, snippet):
        kernarg, group = "s[4:5]", "s8"
        lines += [
            "s_add_u32 flat_scratch_lo, s6, s9\ns_addc_u32 flat_scratch_hi, s7, 0",
            "s_add_u32 s80, s0, s9\ns_addc_u32 s81, s1, 0\ns_mov_b64 s[82:83], s[2:3]",
        ]
    scalars = 4 * snippet.vgprs
    status = scalars + 4 * snippet.sgprs
    return [
        *lines,
        f"s_load_dwordx2 s[96:97], {kernarg}, 0",
        "v_readfirstlane_b32 s98, v0",
        f"s_mul_i32 s99, {group}, {machine.lanes * snippet.waves_per_group}",
        f"s_add_u32 s98, s98, s99\ns_mul_i32 s98, s98, {4 * snippet.row_dwords}",
        *_row_offset(machine, snippet),
        _wait(machine),
        "s_add_u32 s96, s96, s98\ns_addc_u32 s97, s97, 0",
        *(
            f"global_load_dwordx4 v[{n}:{n + 3}], v{snippet.vgprs}, s[96:97] offset:{4 * n}"
            for n in range(0, snippet.vgprs, 4)
        ),
        *(
            f"s_load_dwordx4 s[{n}:{n + 3}], s[96:97], {scalars + 4 * n}"
            for n in range(0, snippet.sgprs, 4)
        ),
        f"s_load_dwordx4 s[88:91], s[96:97], {status}",
        f"s_load_dwordx4 s[92:95], s[96:97], {status + 16}",
        _wait(machine),
        "s_mov_b32 vcc_lo, s88\ns_mov_b32 vcc_hi, s89\ns_mov_b32 m0, s93",
        f"s_mov_b{machine.lanes} {machine.exec}, {machine.mask(90)}",
        "s_cmp_lg_u32 s92, 0",
    ]


def _epilogue(machine: Machine, snippet: Snippet) -> list[str]:
    def store(first: int, dword: int) -> str:
        data = f"v[{first}:{first + 3}]"
        return f"global_store_dwordx4 v{snippet.vgprs}, {data}, s[96:97] offset:{4 * dword}"

    lines = [
        _wait(machine),
        f"s_cselect_b32 s92, 1, 0\ns_mov_b{machine.lanes} {machine.mask(90)}, {machine.exec}",
        f"s_mov_b{machine.lanes} {machine.exec}, -1",
        *_row_offset(machine, snippet),
        *(store(n, n) for n in range(0, snippet.vgprs, 4)),
        "s_nop 1",
    ]
    scalars = [f"s{n}" for n in range(snippet.sgprs)]
    scalars += ["vcc_lo", "vcc_hi", "s90", "s91", "s92", "m0"]
    for n in range(0, len(scalars), 4):
        lines += [f"v_mov_b32 v{i}, {name}" for i, name in enumerate(scalars[n : n + 4])]
        lines += [store(0, snippet.vgprs + n), "s_nop 1"]
    return [*lines, "s_endpgm"]

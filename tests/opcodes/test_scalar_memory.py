"""Scalar loads and stores."""

import re

from tests.support.kernel_text import register_range
from tests.support.memory_cases import GLOBAL_BYTES, POINTER, RESOURCE, Case, check, descriptor
from tests.support.opcode_matrix import on_machines, opcodes_matching

WIDTH = r"(dword(x\d+)?|[biu]\d+)"


def access(machine, name, *, limit=GLOBAL_BYTES, stride=0, scaled=False):
    words, letter, bits = re.search(r"(?:dwordx?(\d*)|([biu])(\d+))$", name).groups()
    size = int(bits) // 8 if bits else 4 * int(words or 1)
    dwords, piece = max(size // 4, 1), min(size, 4)
    # A dword's address loses its two low bits.
    start = 8 + 19 * (64 if "scratch" in name else size if scaled else 1) & -piece

    def expect(state):
        for n in range(dwords):
            cell = state.memory[start + 4 * n :][:piece]
            in_range = start + 4 * n + piece <= limit
            if "load" in name:
                value = int.from_bytes(cell.tobytes(), "little", signed=letter == "i")
                state.s[n] = value % 2**32 * in_range
            elif in_range:
                cell[:] = state.s[n : n + 1].view("u1")

    def registers(base):
        words = descriptor(machine, base, limit // max(stride, 1), stride=stride)
        return dict(enumerate(words, 12)) | {16: 19}

    base = RESOURCE if "buffer" in name else POINTER
    code = f"{name} {register_range('s', 0, dwords)}, {base}, s16 offset:8"
    return Case(code + " scale_offset" * scaled, expect, s=registers, exec=0)


@on_machines()
def test_pointers(machine):
    names = opcodes_matching(machine, f"s_(scratch_)?(load|store)_{WIDTH}")
    scalings = (False, True) if machine.target == "gfx1250" else (False,)
    check(machine, [access(machine, name, scaled=each) for name in names for each in scalings])


@on_machines()
def test_buffers_check_each_dword(machine):
    names = opcodes_matching(machine, f"s_buffer_(load|store)_{WIDTH}")
    ranges = (4096, 0), (32, 0), (36, 12), (24, 0)
    cases = [access(machine, name, limit=n, stride=step) for name in names for n, step in ranges]
    check(machine, cases)

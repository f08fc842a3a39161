"""Runs a snippet on columns of inputs, one row to a lane."""

import numpy as np

from tests.support.assembly import Machine, assemble

IEEE_WITH_DENORMALS = 0x3F0


def cases_in(text, columns):
    """Hexadecimal words, dealt to so many columns."""
    return np.array([int(word, 16) for word in text.split()], np.uint32).reshape(-1, columns).T


def run(target, code, *columns, mode=IEEE_WITH_DENORMALS):
    """The columns go to v0 and on. Further lanes repeat them."""
    lanes = 64 if target.startswith("gfx9") else 32
    mode &= ~0x300 if target.startswith("gfx12") else -1
    fields = {"0, 10": mode & 0x3FF, "23, 1": mode >> 23}
    set_mode = "".join(f"s_setreg_imm32_b32 hwreg(1, {at}), {n}\n" for at, n in fields.items())
    (program,) = assemble(Machine(target, lanes), [set_mode + code])
    shape = -(-np.size(columns[0]) // lanes), lanes
    return program.run(v={n: np.resize(np.uint32(each), shape) for n, each in enumerate(columns)})

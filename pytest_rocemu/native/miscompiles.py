"""Recognises AVX-512 code that LLVM 22.1 may have got wrong.

No way of writing the IR rules these out, so the object code is searched for their bytes. A chance
match costs only speed.
"""

import re
from collections.abc import Iterable


def _one_of(values: Iterable[int]) -> bytes:
    return b"[" + re.escape(bytes(values)) + b"]"


def _with(mask: int, bits: int) -> bytes:
    return _one_of(byte for byte in range(256) if byte & mask == bits)


# vpternlog under a mask gets the wrong truth table when a memory operand changes places
# (llvm-project issue 157929). EVEX, opcode map 3, any byte, a mask other than k0, the opcode.
_MASKED_TERNARY_LOGIC = (
    rb"\x62" + _with(7, 3) + b"." + _one_of(byte for byte in range(256) if byte & 7) + rb"\x25"
)
# vpmovmskb or vmovmskps may stand for a mask register that is still needed, or read the wrong
# vector (issues 191304 and 198197). VEX in either length, no second source, the opcode, registers.
_MOVE_MASK = rb"(\xc5|\xc4" + _with(31, 1) + b")" + _with(0x7A, 0x78) + rb"[\x50\xd7][\xc0-\xff]"


def may_be_miscompiled(object_code: bytes) -> bool:
    return any(re.search(each, object_code, re.S) for each in (_MASKED_TERNARY_LOGIC, _MOVE_MASK))

"""Graphics encodings, described just far enough to name an instruction when refusing it."""

from collections.abc import Iterator

from pytest_rocemu.isa.encodings.architectures import GFX11, GFX12
from pytest_rocemu.isa.encodings.fields import Format, declare


def graphics_formats(version: int) -> Iterator[Format]:
    if version < GFX11:
        yield declare("MIMG", 8, "1111 00", "24:18")
        yield declare("EXP", 8, "1100 01", "")
        yield declare("VINTRP", 4, "1101 01", "17:16")
        return
    if version < GFX12:
        yield declare("MIMG", 8, "1111 00", "25:18")
    else:
        yield declare("VIMAGE", 12, "1101 00", "21:14")
        yield declare("VSAMPLE", 12, "1110 01", "21:14")
    yield declare("EXP", 8, "1111 10", "")
    yield declare("VINTERP", 8, "1100 1101", "22:16" if version < GFX12 else "20:16")
    yield declare("LDSDIR", 4, "1100 1110", "21:20")

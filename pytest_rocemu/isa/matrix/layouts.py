"""Which element of a matrix each lane holds.

Every operand is dealt out alike. The wave is cut into groups of consecutive lanes. Within a group,
the lanes are the rows of A, or the columns of B, C and D, block after block. The other dimension
is dealt to the groups in runs, and each lane packs what it gets into consecutive slots.
"""

from typing import Any, NamedTuple

from pytest_rocemu.isa.matrix.shapes import MatrixShape, bits_in


class Layout(NamedTuple):
    length: int  # of the dimension that is dealt out
    width: int  # lanes in a group
    groups: int
    run: int
    square: int = 0  # if the groups form a square of this side, and take turns by columns

    @property
    def slots(self) -> int:
        return self.length // self.groups

    def element_at(self, slot: Any, group: Any) -> Any:
        """The k of an element of A or B, or the row of an element of C or D, counting all blocks.

        Takes Python's integers or native ones.
        """
        turn = group % self.square * self.square + group // self.square if self.square else group
        return (slot // self.run * self.groups + turn) * self.run + slot % self.run


class Layouts(NamedTuple):
    a: Layout
    b: Layout
    d: Layout
    indices: Layout  # of a sparse A


def layouts_of(shape: MatrixShape, arch: str, wave_size: int) -> Layouts:
    if shape.is_cdna:
        return _cdna(shape)
    if arch.startswith("gfx11"):
        return _rdna3(wave_size)
    # LLVM accepts RDNA4's instructions for gfx1250 too. They fill at most half of its registers.
    if shape.a != "f32" and shape.products * bits_in(shape.a) <= 256:
        return _rdna4(shape, wave_size)
    return _gfx1250(shape)


def scale_layout(shape: MatrixShape) -> Layout:
    """CDNA gives each lane one scale. gfx1250 gives it all those of a row or column."""
    count = shape.k // shape.scale_block
    return Layout(count, shape.n, count if shape.is_cdna else 1, run=1)


def _in_long_runs(length: int, width: int, groups: int, element_type: str) -> Layout:
    """Runs of 16 bytes, or of 32 elements if those are smaller than a byte."""
    bits = bits_in(element_type)
    return Layout(length, width, groups, min(length // groups, 128 // bits if bits >= 8 else 32))


def _cdna(shape: MatrixShape) -> Layouts:
    width = shape.m * shape.blocks
    a = _in_long_runs(shape.products, width, 64 // width, shape.a)
    b = _in_long_runs(shape.k, width, 64 // width, shape.b)
    d = Layout(width, shape.n, 64 // shape.n, run=4)
    if shape.d == "f64":
        d = d._replace(run=1) if shape.blocks == 1 else d._replace(run=1, square=4)
    return Layouts(a, b, d, indices=a)


def _rdna3(wave_size: int) -> Layouts:
    """Each 16 lanes hold a copy of A and of B, from which they compute their own results."""
    copies = Layout(16, wave_size, groups=1, run=16)
    return Layouts(copies, copies, Layout(16, 16, wave_size // 16, run=1), indices=copies)


def _rdna4(shape: MatrixShape, wave_size: int) -> Layouts:
    def halved(length: int, groups: int) -> Layout:
        """In wave64, the upper lanes take the second half of what wave32 gives the lower ones."""
        return Layout(length, 16, groups, length // groups, square=2 if groups == 4 else 0)

    def source(length: int) -> Layout:
        bits = bits_in(shape.a)
        if bits == 16:
            return Layout(length, 16, wave_size // 16, run=length // 4)
        return halved(length, min(wave_size // 16, length * bits // 32))

    a = source(shape.products)
    return Layouts(a, source(shape.k), halved(16, wave_size // 16), indices=a)


def _gfx1250(shape: MatrixShape) -> Layouts:
    """An instruction with 32 rows is two of 16, of which this describes either."""
    a = _in_long_runs(shape.products, 16, 2, shape.a)
    b = _in_long_runs(shape.k, 16, 2, shape.b)
    if shape.is_sparse:
        b = b._replace(run=2 * a.run)
    return Layouts(a, b, Layout(16, 16, 2, run=8), indices=a._replace(run=a.slots))

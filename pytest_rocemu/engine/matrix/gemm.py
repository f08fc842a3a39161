"""The micro-GEMM of matrix instructions whose sums are exact, chained, or have not been measured.

It works on tiles of D that fit in the host's registers: the same few slots of some lanes of one
group. Integers are multiplied as f32, which holds every sum of their products exactly.
"""

from typing import Any, NamedTuple

from pytest_rocemu.isa.matrix.layouts import Layout
from pytest_rocemu.native import (
    Address,
    Float,
    Pointer,
    bitcast,
    copy_bytes,
    f32,
    f64,
    fma,
    i32,
    load,
    pointer_to,
    primitive,
    routine,
    saturating_add,
    shuffle,
    splat,
    store,
    u32,
    u64,
)
from pytest_rocemu.native.values import cast

# Eight accumulators are what two FMA units with a latency of four need.
AVX2_TILE_BYTES = 8 * 32
_FEWEST_ROWS = 4


class Product(NamedTuple):
    """What `multiply` is compiled for."""

    kind: type[Float]  # of the panels
    depth: int  # products in each result
    panel_width: int
    results: Layout
    wave_size: int
    is_chain: bool = False  # each product is added to C in turn, instead of their sum
    is_integer: bool = False
    clamp_every: int = 0  # so many products, an integer sum saturates
    is_sparse: bool = False
    scale_block: int = 0
    tile_bytes: int = AVX2_TILE_BYTES

    @property
    def rows(self) -> int:
        return min(self._tile_size // self.columns, self.results.slots)

    @property
    def columns(self) -> int:
        return min(self._tile_size // _FEWEST_ROWS, self.results.width)

    @property
    def _tile_size(self) -> int:
        return self.tile_bytes * 8 // self.kind.bits

    @property
    def block_depth(self) -> int:
        return self.scale_block or self.clamp_every or self.depth

    @property
    def result_bytes(self) -> int:
        return self.results.slots * self.wave_size * self.kind.bits // 8


@routine
def multiply(
    d: Pointer[u32],
    c: Pointer[u32],
    a: Address,
    b: Address,
    a_side: Address,
    b_side: Address,
    product: Product,
) -> None:
    """D = A x B + C. C and D are registers, and may overlap. The others are panels.

    The sides are the scales of A and of B. A sparse A has its indices there instead.
    """
    if u64(c) != u64(d):
        copy_bytes(d, c, product.result_bytes)
    for strip in range(product.wave_size // product.columns):
        for tile_row in range(product.results.slots // product.rows):
            tile = tile_at(d, u64(tile_row) * product.rows, u64(strip) * product.columns, product)
            for block in range(product.depth // product.block_depth):
                sums = _first_sums(tile, product)
                for step in range(product.block_depth):
                    k = u64(block) * product.block_depth + u64(step)
                    sums = _add_products(sums, a, b, a_side, k, tile, product)
                _accumulate(sums, a_side, b_side, u64(block), tile, product)


# Where each of its rows is in D, and which lanes of the panels of A and of B it needs.
Tile = tuple[tuple[Pointer[u32], ...], tuple[u64, ...], u64]
Sums = tuple[Any, ...]


@primitive
def tile_at(d: Pointer[u32], slot: u64, lane: u64, product: Product) -> Tile:
    layout, slot_dwords = product.results, product.wave_size * product.kind.bits // 32
    group, slots = lane // layout.width, [slot + row for row in range(product.rows)]
    rows = [layout.element_at(each, group) for each in slots]
    if product.panel_width > layout.length:  # each group has its own copy of A and B
        rows = [row + group * layout.width for row in rows]
    block_start = rows[0] // layout.width * layout.width
    places = tuple(d + (each * slot_dwords + lane) for each in slots)
    return places, tuple(rows), block_start + lane % layout.width


@primitive
def read_tile(tile: Tile, product: Product) -> Sums:
    return tuple(_read(place, product) for place in tile[0])


@primitive
def write_tile(sums: Sums, tile: Tile, product: Product) -> None:
    for place, total in zip(tile[0], sums, strict=True):
        _write(place, total, product)


def row_of_b(indices: Address, k: u64, row: u64, product: Product) -> u64:
    """Where in B's panel the partners of this element of A start."""
    width = product.panel_width
    if product.is_sparse:
        k = k // 2 * 4 + u64((Pointer[u32](indices) + k * width)[row])
    return k * width


@primitive
def _first_sums(tile: Tile, product: Product) -> Sums:
    if product.is_chain:
        return read_tile(tile, product)
    return (splat(product.kind(0), product.columns),) * product.rows


@primitive
def _add_products(
    sums: Sums, a: Address, b: Address, indices: Address, k: u64, tile: Tile, product: Product
) -> Sums:
    _, rows, column = tile
    factors = pointer_to(product.kind, a) + k * product.panel_width
    columns = pointer_to(product.kind, b) + column
    return tuple(
        fma(
            factors[row], load(columns + row_of_b(indices, k, row, product), product.columns), total
        )
        for row, total in zip(rows, sums, strict=True)
    )


@primitive
def _accumulate(
    sums: Sums, a_scales: Address, b_scales: Address, block: u64, tile: Tile, product: Product
) -> None:
    places, rows, column = tile
    for place, row, total in zip(places, rows, sums, strict=True):
        if product.is_integer:
            old, exact = bitcast(load(place, product.columns), i32), cast("fptosi", total, i32)
            total = saturating_add(old, exact) if product.clamp_every else old + exact
        elif product.scale_block:
            # In f64, because one scale may undo an overflow that the other would cause.
            first = block * product.panel_width
            row_scale = Pointer[f64](a_scales)[first + row]
            scales = row_scale * load(Pointer[f64](b_scales) + (first + column), product.columns)
            total = f32(fma(f64(total), scales, f64(_read(place, product))))
        elif not product.is_chain:
            total = total + _read(place, product)
        _write(place, total, product)


def _read(place: Pointer[u32], product: Product) -> Any:
    low = load(place, product.columns)
    if product.kind is f32:
        return bitcast(low, f32)
    count = product.columns
    interleaved = [lane + half for lane in range(count) for half in (0, count)]
    return bitcast(shuffle(low, interleaved, load(place + product.wave_size, count)), f64)


def _write(place: Pointer[u32], value: Any, product: Product) -> None:
    dwords, count = bitcast(value, u32), value.bits // 32
    for dword in range(count):
        register = shuffle(dwords, range(dword, dwords.lanes, count))
        store(place + dword * product.wave_size, register)

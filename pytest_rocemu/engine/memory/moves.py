"""Copies between a wave's registers and host memory that is known to be in bounds.

Lanes go eight at a time: as one copy if they are contiguous, as a broadcast if they all read one
place, and else one by one.
"""

from typing import NamedTuple

from pytest_rocemu.native import (
    UNSIGNED,
    Address,
    Integer,
    Pointer,
    bitcast,
    element,
    iota,
    lanes_to_mask,
    load,
    pointer_to,
    primitive,
    routine,
    shuffle,
    splat,
    store,
    trailing_zeros,
    u8,
    u32,
    u64,
    vector,
)

_GROUP = 8


class Transfer(NamedTuple):
    """What each lane moves. Less than a dword is loaded zero-extended."""

    size: int
    stores: bool
    lanes: int

    @property
    def dwords(self) -> int:
        return max(1, self.size // 4)

    @property
    def unit(self) -> type[Integer]:
        return UNSIGNED[8 * min(self.size, 4)]

    @property
    def first_dword(self) -> "Transfer":
        return self._replace(size=min(self.size, 4))

    @property
    def byte(self) -> "Transfer":
        return self._replace(size=1)


@routine
def move(
    host: Address, offsets: Pointer[u32], data: Pointer[u32], mask: u64, transfer: Transfer
) -> None:
    """Each lane of `mask` moves its part of the rows `data` to or from `host` plus its offset."""
    for first in range(0, transfer.lanes, _GROUP):
        active = u8(mask >> first)
        if active == 0xFF:
            start = offsets[first]
            steps = load(offsets + first, _GROUP) - start
            if lanes_to_mask(steps != iota(u32, _GROUP) * transfer.size, u8) == 0:
                _move_contiguous(host.plus_bytes(start), data + first, transfer)
            elif not transfer.stores and lanes_to_mask(steps != 0, u8) == 0:
                _broadcast(host.plus_bytes(start), data + first, transfer)
            else:
                _move_scattered(host, offsets + first, data + first, transfer)
        else:
            while active:
                lane = first + u64(trailing_zeros(active))
                move_lane(host.plus_bytes(offsets[lane]), data + lane, transfer)
                active &= active - 1


@primitive
def move_lane(place: Address, data: Pointer[u32], transfer: Transfer) -> None:
    memory = pointer_to(transfer.unit, place)
    for dword in range(transfer.dwords):
        if transfer.stores:
            memory[dword] = transfer.unit(data[dword * transfer.lanes])
        else:
            data[dword * transfer.lanes] = u32(memory[dword])


@primitive
def _broadcast(place: Address, data: Pointer[u32], transfer: Transfer) -> None:
    memory = pointer_to(transfer.unit, place)
    _store_rows(data, [splat(u32(memory[d]), _GROUP) for d in range(transfer.dwords)], transfer)


@primitive
def _move_contiguous(place: Address, data: Pointer[u32], transfer: Transfer) -> None:
    memory, dwords = pointer_to(transfer.unit, place), transfer.dwords
    if dwords > 2:
        _move_places(
            [place.plus_bytes(lane * transfer.size) for lane in range(_GROUP)], data, transfer
        )
    elif transfer.stores:
        store(memory, transfer.unit(_interleaved(_load_rows(data, transfer))))
    else:
        _store_rows(data, _deinterleaved(u32(load(memory, _GROUP * dwords)), dwords), transfer)


@primitive
def _move_scattered(
    host: Address, offsets: Pointer[u32], data: Pointer[u32], transfer: Transfer
) -> None:
    _move_places([host.plus_bytes(offsets[lane]) for lane in range(_GROUP)], data, transfer)


def _move_places(places: list[Address], data: Pointer[u32], transfer: Transfer) -> None:
    dwords = transfer.dwords
    if dwords == 4 and transfer.stores:
        halves = _transposed(_load_rows(data, transfer))
        for lane, place in enumerate(places):
            first = lane // 4 * 4
            store(Pointer[u32](place), shuffle(halves[lane % 4], range(first, first + 4)))
    elif dwords == 4:
        quads = [load(Pointer[u32](place), 4) for place in places]
        halves = [shuffle(quads[lane], range(8), quads[lane + 4]) for lane in range(4)]
        _store_rows(data, _transposed(halves), transfer)
    elif dwords == 2 and transfer.stores:
        pairs = bitcast(_interleaved(_load_rows(data, transfer)), u64)
        for lane, place in enumerate(places):
            Pointer[u64](place)[0] = element(pairs, lane)
    elif dwords == 2:
        pairs = vector(u64, [Pointer[u64](place)[0] for place in places])
        _store_rows(data, _deinterleaved(bitcast(pairs, u32), 2), transfer)
    elif transfer.stores:
        for lane, place in enumerate(places):
            move_lane(place, data + lane, transfer)
    else:
        units = [pointer_to(transfer.unit, place) for place in places]
        rows = [vector(transfer.unit, [unit[d] for unit in units]) for d in range(dwords)]
        _store_rows(data, [u32(row) for row in rows], transfer)


def _load_rows(data: Pointer[u32], transfer: Transfer) -> list[u32]:
    return [load(data + dword * transfer.lanes, _GROUP) for dword in range(transfer.dwords)]


def _store_rows(data: Pointer[u32], rows: list[u32], transfer: Transfer) -> None:
    for dword, row in enumerate(rows):
        store(data + dword * transfer.lanes, row)


def _interleaved(rows: list[u32]) -> u32:
    """One or two rows, in memory's order."""
    picks = [row * _GROUP + lane for lane in range(_GROUP) for row in range(len(rows))]
    return shuffle(rows[0], picks, rows[-1])


def _deinterleaved(dwords: u32, rows: int) -> list[u32]:
    return [shuffle(dwords, range(row, dwords.lanes, rows)) for row in range(rows)]


def _transposed(rows: list[u32]) -> list[u32]:
    """Transpose the two 4x4 halves of four vectors, in the steps that x86 has instructions for."""
    low, high = (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)
    for _ in range(2):
        rows = [shuffle(rows[i], picks, rows[i + 2]) for i in range(2) for picks in (low, high)]
    return rows

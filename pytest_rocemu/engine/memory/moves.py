"""Copies between a wave's registers and host memory that is known to be in bounds.

Lanes go sixteen at a time, as two runs of eight: with one copy a run if its lanes are contiguous,
with a broadcast if they all read one place, and else one by one. A register's sixteen lanes are
stored at once, because a wider load of two narrow stores would stall.

A lane's 8 or 16 bytes move in one access, so that another host thread never sees a part of them.
Atomic loads and stores are compiled to the same instructions as plain ones.
"""

from typing import NamedTuple

from pytest_rocemu.native import (
    UNSIGNED,
    Address,
    Integer,
    Pointer,
    bitcast,
    boolean,
    copy_lanes,
    count_ones,
    element,
    i64,
    iota,
    lanes_to_mask,
    leading_zeros,
    load,
    mask_to_lanes,
    or_lanes,
    pointer_to,
    prefetch,
    primitive,
    routine,
    select,
    shuffle,
    splat,
    stack_array,
    store,
    trailing_zeros,
    u16,
    u32,
    u64,
    vector,
)

_RUN, _GROUP, _FEW = 8, 16, 2
_CACHE_LINE = 64
_WAVES_AHEAD = 8


class Transfer(NamedTuple):
    """What each lane moves. Less than a dword is loaded zero-extended."""

    size: int
    stores: bool
    lanes: int

    @property
    def dwords(self) -> int:
        return max(1, self.size // 4)

    @property
    def is_wide_and_whole(self) -> bool:
        return self.dwords in (2, 4)

    @property
    def is_narrow_load(self) -> bool:
        return self.dwords == 1 and not self.stores

    @property
    def unit(self) -> type[Integer]:
        return UNSIGNED[8 * min(self.size, 4)]

    @property
    def first_dword(self) -> "Transfer":
        return self._replace(size=min(self.size, 4))

    @property
    def byte(self) -> "Transfer":
        return self._replace(size=1)


def move(
    host: Address, offsets: Pointer[u32], data: Pointer[u32], mask: u64, transfer: Transfer
) -> None:
    """Each lane of `mask` moves its part of the rows `data` to or from `host` plus its offset."""
    if mask and not (transfer.size == 4 and _has_moved_as_one(host, offsets, data, mask, transfer)):
        _move_groups(host, offsets, data, mask, transfer)


@routine
def _move_groups(
    host: Address, offsets: Pointer[u32], data: Pointer[u32], mask: u64, transfer: Transfer
) -> None:
    for first in range(0, transfer.lanes, _GROUP):
        active, group, rows = u16(mask >> first), offsets + first, data + first
        if active == 0xFFFF:
            steps = _steps_in_runs(load(group, _GROUP))
            if _all(steps == iota(u32, _GROUP) % _RUN * transfer.size):
                _move_runs(host.plus_bytes(group[0]), host.plus_bytes(group[_RUN]), rows, transfer)
            elif not transfer.stores and _all(steps == 0):
                _broadcast(host.plus_bytes(group[0]), host.plus_bytes(group[_RUN]), rows, transfer)
            else:
                _move_scattered(host, group, rows, transfer)
        elif transfer.is_narrow_load and count_ones(active) > _FEW:
            _load_some(host, group, rows, active, transfer)
        else:
            while active:
                lane = u64(trailing_zeros(active))
                move_lane(host.plus_bytes(group[lane]), rows + lane, transfer)
                active &= active - 1


def _has_moved_as_one(
    host: Address, offsets: Pointer[u32], data: Pointer[u32], mask: u64, transfer: Transfer
) -> boolean:
    """If the dwords follow each other, whichever lanes are off among them."""
    lanes, first = transfer.lanes, trailing_zeros(mask)
    origin, last = i64(offsets[first]) - 4 * i64(first), 63 - leading_zeros(mask)
    if i64(offsets[last]) != origin + 4 * i64(last):
        return boolean(False)
    strays = lanes_to_mask(load(offsets, lanes) != u32(origin) + iota(u32, lanes) * 4, u64)
    if strays & mask or origin + 4 * lanes > 1 << 32:
        return boolean(False)
    place = Pointer[u32](host.plus_bytes(origin))
    to, source = (place, data) if transfer.stores else (data, place)
    if mask == (1 << lanes) - 1:
        store(to, load(source, lanes))
    else:
        copy_lanes(to, source, mask_to_lanes(mask, lanes))
    return boolean(True)


def is_one_run(low: Pointer[u32], high: Pointer[u32], mask: u64, transfer: Transfer) -> boolean:
    """Whether all lanes are active, and their addresses follow each other."""
    size, lanes = transfer.size, transfer.lanes
    if mask != (1 << lanes) - 1 or u64(low[lanes - 1]) != u64(low[0]) + size * (lanes - 1):
        return boolean(False)
    strays = load(low, lanes) - low[0] ^ iota(u32, lanes) * size | load(high, lanes) ^ high[0]
    return or_lanes(strays) == 0


def move_run(place: Address, data: Pointer[u32], transfer: Transfer) -> None:
    """All lanes move their parts of the rows `data` to or from the bytes that start at `place`."""
    prefetch_after(place, transfer)
    for first in range(0, transfer.lanes, _GROUP):
        start = place.plus_bytes(first * transfer.size)
        _move_runs(start, start.plus_bytes(_RUN * transfer.size), data + first, transfer)


@primitive
def prefetch_after(place: Address, transfer: Transfer) -> None:
    """Later waves most often go on where a run ends."""
    length = transfer.lanes * transfer.size
    for line in range(0, length, _CACHE_LINE):
        prefetch(place.plus_bytes(_WAVES_AHEAD * length + line))


@primitive
def move_lane(place: Address, data: Pointer[u32], transfer: Transfer) -> None:
    rows = range(0, transfer.dwords * transfer.lanes, transfer.lanes)
    if not transfer.stores:
        for row, value in zip(rows, _load_lane(place, transfer), strict=True):
            data[row] = value
    elif transfer.is_wide_and_whole:
        store(Pointer[u32](place), vector(u32, [data[row] for row in rows]), whole=True)
    else:
        for dword, row in enumerate(rows):
            pointer_to(transfer.unit, place)[dword] = transfer.unit(data[row])


def _load_lane(place: Address, transfer: Transfer) -> list[u32]:
    if not transfer.is_wide_and_whole:
        return [u32(pointer_to(transfer.unit, place)[dword]) for dword in range(transfer.dwords)]
    loaded = load(Pointer[u32](place), transfer.dwords, whole=True)
    return [element(loaded, dword) for dword in range(transfer.dwords)]


@primitive
def _all(truths: boolean) -> boolean:
    return lanes_to_mask(~truths, u16) == 0


@primitive
def _steps_in_runs(offsets: u32) -> u32:
    """Each lane's distance from the first of its run."""
    return offsets - shuffle(offsets, [lane // _RUN * _RUN for lane in range(_GROUP)])


@primitive
def _broadcast(first: Address, second: Address, data: Pointer[u32], transfer: Transfer) -> None:
    lanes = [_load_lane(place, transfer) for place in (first, second)]
    _store_rows(data, [[splat(dword, _RUN) for dword in lane] for lane in lanes], transfer)


@primitive
def _move_runs(first: Address, second: Address, data: Pointer[u32], transfer: Transfer) -> None:
    starts, dwords, whole = (first, second), transfer.dwords, transfer.is_wide_and_whole
    if dwords > 2:
        places = [each.plus_bytes(lane * transfer.size) for each in starts for lane in range(_RUN)]
        _move_places(places, data, transfer)
    elif transfer.stores:
        for start, rows in zip(starts, _load_rows(data, transfer), strict=True):
            store(pointer_to(transfer.unit, start), transfer.unit(_interleaved(rows)), whole=whole)
    else:
        units = [pointer_to(transfer.unit, start) for start in starts]
        loaded = [u32(load(unit, _RUN * dwords, whole=whole)) for unit in units]
        _store_rows(data, [_deinterleaved(run, dwords) for run in loaded], transfer)


@primitive
def _move_scattered(
    host: Address, offsets: Pointer[u32], data: Pointer[u32], transfer: Transfer
) -> None:
    _move_places([host.plus_bytes(offsets[lane]) for lane in range(_GROUP)], data, transfer)


@primitive
def _load_some(
    host: Address, offsets: Pointer[u32], data: Pointer[u32], active: u16, transfer: Transfer
) -> None:
    """Idle lanes read what an active one does, since the end of a loop is hard to predict."""
    is_active, safe = mask_to_lanes(active, _GROUP), stack_array(u32, _GROUP)
    store(safe, select(is_active, load(offsets, _GROUP), offsets[trailing_zeros(active)]))
    places = [host.plus_bytes(load(safe + lane, whole=True)) for lane in range(_GROUP)]
    loaded = _gather(places, transfer.first_dword)[0]
    store(data, select(is_active, loaded, load(data, _GROUP)), whole=True)


def _move_places(places: list[Address], data: Pointer[u32], transfer: Transfer) -> None:
    runs = places[:_RUN], places[_RUN:]
    if not transfer.stores:
        _store_rows(data, [_gather(run, transfer) for run in runs], transfer)
    elif transfer.is_wide_and_whole:
        for run, rows in zip(runs, _load_rows(data, transfer), strict=True):
            _scatter(run, rows)
    else:
        for lane, place in enumerate(places):
            move_lane(place, data + lane, transfer)


def _gather(places: list[Address], transfer: Transfer) -> list[u32]:
    if transfer.dwords == 4:
        quads = [load(Pointer[u32](place), 4, whole=True) for place in places]
        return _transposed([shuffle(quads[lane], range(8), quads[lane + 4]) for lane in range(4)])
    if transfer.dwords == 2:
        pairs = vector(u64, [load(Pointer[u64](place), whole=True) for place in places])
        return _deinterleaved(bitcast(pairs, u32), 2)
    units = [pointer_to(transfer.unit, place) for place in places]
    return [u32(vector(transfer.unit, [u[d] for u in units])) for d in range(transfer.dwords)]


def _scatter(places: list[Address], rows: list[u32]) -> None:
    """Two or four rows."""
    if len(rows) == 4:
        halves = _transposed(rows)
        for lane, place in enumerate(places):
            first = lane // 4 * 4
            quad = shuffle(halves[lane % 4], range(first, first + 4))
            store(Pointer[u32](place), quad, whole=True)
    else:
        pairs = bitcast(_interleaved(rows), u64)
        for lane, place in enumerate(places):
            store(Pointer[u64](place), element(pairs, lane), whole=True)


def _load_rows(data: Pointer[u32], transfer: Transfer) -> list[list[u32]]:
    """Of each run."""
    rows = [data + dword * transfer.lanes for dword in range(transfer.dwords)]
    return [[load(row + first, _RUN) for row in rows] for first in (0, _RUN)]


def _store_rows(data: Pointer[u32], runs: list[list[u32]], transfer: Transfer) -> None:
    for dword, (first, second) in enumerate(zip(*runs, strict=True)):
        store(data + dword * transfer.lanes, shuffle(first, range(_GROUP), second))


def _interleaved(rows: list[u32]) -> u32:
    """One or two rows, in memory's order."""
    picks = [row * _RUN + lane for lane in range(_RUN) for row in range(len(rows))]
    return shuffle(rows[0], picks, rows[-1])


def _deinterleaved(dwords: u32, rows: int) -> list[u32]:
    return [shuffle(dwords, range(row, dwords.lanes, rows)) for row in range(rows)]


def _transposed(rows: list[u32]) -> list[u32]:
    """Transpose the two 4x4 halves of four vectors, in the steps that x86 has instructions for."""
    low, high = (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)
    for _ in range(2):
        rows = [shuffle(rows[i], picks, rows[i + 2]) for i in range(2) for picks in (low, high)]
    return rows

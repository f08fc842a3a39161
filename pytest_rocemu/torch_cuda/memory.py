"""Gives each storage an allocation of its own in the process's heap, and keeps the accounts."""

import _thread
import ctypes
import functools
import gc
import threading
from collections import Counter, defaultdict
from typing import Any

import torch

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.gpus import current_gpus
from pytest_rocemu.library.torch_policy import counts
from pytest_rocemu.runtime.heap import Heap
from pytest_rocemu.runtime.lending import HOST
from pytest_rocemu.torch_cuda import internals, shim
from pytest_rocemu.torch_cuda.untraced import untraced

# torch's allocator rounds sizes up to this, and has a pool for those up to the next.
_GRANULE, _LARGEST_SMALL = 512, 1 << 20
_POOLS = ("all", "small_pool", "large_pool")
_FIELDS = ("current", "peak", "allocated", "freed")
# Nothing is cached, so what is reserved is what is allocated.
_MEASURES = {
    **dict.fromkeys(("allocation", "segment", "active"), "count"),
    **dict.fromkeys(("allocated_bytes", "reserved_bytes", "active_bytes"), "bytes"),
    "requested_bytes": "requested",
    **dict.fromkeys(("inactive_split", "inactive_split_bytes"), "none"),
}


class Accounts:
    """Of one GPU."""

    def __init__(self) -> None:
        self.fraction = 1.0
        self.refusals = 0
        self.figures: Counter[tuple[str, str, str]] = Counter()
        """By measure, pool and field."""

    @property
    def used(self) -> int:
        return self.figures["bytes", "all", "current"]

    def enter(self, size: int, sign: int) -> None:
        figures, field = self.figures, "allocated" if sign > 0 else "freed"
        for pool in "all", "small_pool" if size <= _LARGEST_SMALL else "large_pool":
            for measure, amount in (
                ("count", 1),
                ("bytes", size + -size % _GRANULE),
                ("requested", size),
            ):
                figures[measure, pool, field] += amount
                figures[measure, pool, "current"] += sign * amount
                if figures[measure, pool, "current"] > figures[measure, pool, "peak"]:
                    figures[measure, pool, "peak"] = figures[measure, pool, "current"]

    def statistics(self) -> dict[str, Any]:
        """As `torch.cuda.memory_stats_as_nested_dict` gives them."""
        figures = self.figures
        pooled = {
            name: {pool: {f: figures[measure, pool, f] for f in _FIELDS} for pool in _POOLS}
            for name, measure in _MEASURES.items()
        }
        return pooled | {
            **dict.fromkeys(
                ("oversize_allocations", "oversize_segments"), dict.fromkeys(_FIELDS, 0)
            ),
            **dict.fromkeys(("num_alloc_retries", "num_sync_all_streams"), 0),
            "num_device_alloc": figures["count", "all", "allocated"],
            "num_device_free": figures["count", "all", "freed"],
            "num_ooms": self.refusals,
            "max_split_size": -1,
        }

    def reset_peaks(self) -> None:
        for measure, pool, _ in list(self.figures):
            self.figures[measure, pool, "peak"] = self.figures[measure, pool, "current"]

    def reset_totals(self) -> None:
        self.refusals = 0
        for measure, pool, _ in list(self.figures):
            self.figures[measure, pool, "allocated"] = self.figures[measure, pool, "freed"] = 0


_accounts: defaultdict[int, Accounts] = defaultdict(Accounts)
_ordinals: dict[int, int] = {}
_lock = threading.RLock()
keepers: list[list[int]] = []
"""The last of these gets the addresses of new allocations, which then last until `release`."""
_kept: dict[int, bool] = {}
"""Whether the storage at each such address has gone."""


@functools.cache
def heap() -> Heap:
    made = Heap()
    made.before_lending(collect)
    return made


def is_inherited() -> bool:
    return bool(heap.cache_info().currsize) and heap().inherited


def accounts(ordinal: int) -> Accounts:
    collect()
    return _accounts[ordinal]


def available(ordinal: int) -> int:
    gpus, own = current_gpus(), accounts(ordinal)
    room = [heap().available]
    if gpus and ordinal != HOST:
        room.append(int(gpus.target.memory_bytes * own.fraction) - own.used)
    if gpus and gpus.options.memory_limit:
        room.append(gpus.options.memory_limit - sum(each.used for each in _accounts.values()))
    return max(0, min(room))


def collect() -> None:
    with _lock:
        while address := shim.take_garbage():
            if address in _kept:
                _kept[address] = True
            else:
                _free(address)


def release(addresses: list[int]) -> None:
    with _lock:
        for address in addresses:
            if _kept.pop(address):
                _free(address)


def _free(address: int) -> None:
    if not heap().inherited:
        _accounts[_ordinals.pop(address)].enter(heap().free(address).size, -1)


@shim.Allocate
@untraced
def allocate(size: int, ordinal: int, address: Any, refusal: int, capacity: int) -> None:
    try:
        with _lock:
            address[0] = _allocate(size, ordinal)
    except KeyboardInterrupt:  # It cannot pass through C, so it is raised again afterwards.
        threading.Timer(0.01, _thread.interrupt_main).start()
    except RocemuError as error:
        _accounts[ordinal].refusals += 1
        message = str(error).encode()[: capacity - 1] + b"\0"
        ctypes.memmove(refusal, message, len(message))


def _allocate(size: int, ordinal: int) -> int:
    if heap().inherited:
        raise RocemuError("A GPU does not survive fork(). Use the 'spawn' start method.")
    if size > (room := available(ordinal)):
        gc.collect()  # A GPU has more room for what only cycles hold, such as a failed test's.
        room = available(ordinal)
    if size > room:
        raise RocemuError(
            f"HIP out of memory. Tried to allocate {size:,} bytes, with {room:,} free. The "
            "emulator's own limit is ROCEMU_MEMORY_LIMIT, or three quarters of the host's memory."
        )
    gpus = current_gpus()
    indices = gpus.indices if gpus else ()
    address = heap().allocate(size, indices[ordinal] if 0 <= ordinal < len(indices) else ordinal)
    _ordinals[address] = ordinal
    _accounts[ordinal].enter(size, 1)
    counts["allocations"] += 1
    if keepers:
        keepers[-1].append(address)
        _kept[address] = False
    return address


def extent(tensor: torch.Tensor) -> int:
    """The bytes from its first element to the end of its last."""
    if tensor.is_contiguous():
        return int(tensor.nbytes)
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.itemsize)


def expect_overwrite(tensor: torch.Tensor) -> None:
    if extent(tensor) == tensor.nbytes:
        heap().expect_overwrite(tensor.data_ptr(), tensor.nbytes)


class HostViews:
    """CPU tensors over the bytes of cuda tensors. Those that shared a storage still do."""

    def __init__(self) -> None:
        self._storages: dict[int, torch.UntypedStorage] = {}

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        if not tensor.is_cuda:
            return tensor
        storage, view = tensor.untyped_storage(), torch.empty(0, dtype=tensor.dtype, device="cpu")
        start = storage.data_ptr()
        if start not in self._storages:
            self._storages[start] = internals.storage_at(start, storage.nbytes())
        view.set_(self._storages[start], tensor.storage_offset(), tensor.shape, tensor.stride())
        heap().reach(start, view.data_ptr(), extent(view))
        internals.copy_flags(tensor, view)
        return view


def host_view(tensor: torch.Tensor) -> torch.Tensor:
    return HostViews()(tensor)

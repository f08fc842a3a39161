"""Native code for words of memory that another process changes."""

import ctypes
import functools

from pytest_rocemu.native import (
    Address,
    Pointer,
    atomic_add,
    atomic_load,
    call_address,
    i32,
    minimum,
    routine,
    u32,
    u64,
)

_SPINS = 200
_LONGEST_NAP = 8000  # microseconds
_LONGEST_WAIT = 500_000


@routine
def _watch(
    word: Pointer[u64], seen: u64, stop: Pointer[u64], give_way: Address, nap: Address
) -> u32:
    """A nap is a sixteenth of the time waited, so a busy queue is prompt and an idle one cheap."""
    waited = u32(0)
    for _ in range(_SPINS):
        if atomic_load(word) != seen:
            return u32(1)
        call_address(give_way, i32)
    while atomic_load(word) == seen and not atomic_load(stop) and waited < _LONGEST_WAIT:
        length = minimum(waited // 16 + 20, u32(_LONGEST_NAP))
        call_address(nap, i32, length)
        waited += length
    return u32(atomic_load(word) != seen)


@routine
def _add(word: Pointer[u64], amount: u64) -> None:
    atomic_add(word, amount)


@functools.cache
def _in_libc(name: str) -> int | None:
    return ctypes.cast(getattr(ctypes.CDLL(None), name), ctypes.c_void_p).value


def wait_for_change(address: int, seen: int, stop: int = 0) -> bool:
    """Whether the word differs from `seen`. It gives up after a while, or if `stop`'s is set."""
    stop = stop or ctypes.addressof(_NEVER)
    return bool(
        _watch.for_python()(address, seen, stop, _in_libc("sched_yield"), _in_libc("usleep"))
    )


def add_atomically(address: int, amount: int) -> None:
    _add.for_python()(address, amount % (1 << 64))


_NEVER = ctypes.c_uint64()

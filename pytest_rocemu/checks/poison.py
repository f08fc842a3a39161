"""Prepares device memory for the `init` check."""

import ctypes

from pytest_rocemu.engine.machine import POISON

LARGEST_POISONED_BYTES = 1 << 30  # filling an allocation commits its pages


def poison(address: int, size: int) -> None:
    """Fill a new allocation at this host address."""
    size = size // 4 * 4
    if not 0 < size <= LARGEST_POISONED_BYTES:
        return
    ctypes.c_uint32.from_address(address).value = POISON
    filled = 4
    while filled < size:
        ctypes.memmove(address + filled, address, min(filled, size - filled))
        filled *= 2

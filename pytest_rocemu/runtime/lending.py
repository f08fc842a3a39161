"""Keeps a client's GPUs up to date with the allocations of this process's heap, if it has one."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

HOST = -1

Collect = Callable[[], None]


class Loan(NamedTuple):
    offset: int
    size: int
    gpu: int
    """`HOST` for pinned memory."""
    is_lazy: bool
    """Whether it gets its poison only as it is reached."""


@dataclass
class Offer:
    descriptor: int
    base: int
    loans: dict[int, Loan] = field(default_factory=dict)
    """By serial numbers, since offsets are used again."""
    collect: Collect = lambda: None


offer: Offer | None = None


class Loans:
    """Those that one client's emulator knows of."""

    def __init__(self) -> None:
        self._known: dict[int, Loan] | None = None
        self._lock = threading.Lock()

    def update(self, lend_heap: Callable[[int, int], None], request: Callable[..., None]) -> None:
        if not offer:
            return
        offer.collect()
        with self._lock:
            loans = offer.loans.copy()
            if self._known is None:
                if not loans:
                    return
                lend_heap(offer.descriptor, offer.base)
                self._known = {}
            known = self._known
            gone = [known[serial].offset for serial in known.keys() - loans.keys()]
            new = [loans[serial] for serial in loans.keys() - known.keys()]
            if gone or new:
                request("lend", gone, new)
                self._known = loans

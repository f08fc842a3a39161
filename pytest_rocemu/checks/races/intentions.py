"""Whether two concurrent accesses are meant to be: atomic loads and stores, flags and locks.

Machine code does not say so. An atomic load or store is an ordinary one with some cache bits, or
with none, and a volatile one has the bits of an atomic of system scope. This follows what LLVM
emits for each family, and what the code does with the value.
"""

import functools

from pytest_rocemu.checks.races.data_flow import writes_fed_by
from pytest_rocemu.checks.races.polling import Listing
from pytest_rocemu.checks.races.state import Touch
from pytest_rocemu.engine.program import KernelCode
from pytest_rocemu.engine.verdicts import Verdict
from pytest_rocemu.isa.waits import Queue, limits_of

_SYSTEM_SCOPE = 3
_FENCE_PARTS = ("buffer_wb", "buffer_inv", "buffer_gl", "global_wb", "global_inv", "s_barrier")


class Side:
    """One of the two accesses."""

    def __init__(self, code: KernelCode, pc: int, touch: Touch, in_lds: bool) -> None:
        self.touch, self.in_lds = touch, in_lds
        self._machine, self._pc = code.machine, pc
        self._listing = Listing(code.translation.translator.decode)
        self.instruction = self._listing.decode(pc)
        self._hints = set(self.instruction.modifiers)

    @property
    def polls(self) -> bool:
        return self._listing.polls(self._pc)

    @property
    def guesses(self) -> bool:
        return self._listing.guesses(self._pc)

    @property
    def reads_a_flag(self) -> bool:
        may_be_flag = self._is_marked and not self.in_lds
        return self._listing.steers(self._pc) if may_be_flag else self.polls

    @property
    def is_atomic_load(self) -> bool:
        """Where it may be volatile, LDS is taken for that, and other memory is not."""
        is_volatile = "dlc" in self._hints or (self.in_lds and self._has_system_scope)
        return self._is_marked and not is_volatile

    @property
    def is_atomic_store(self) -> bool:
        return self._is_marked and not self._is_volatile_store

    @property
    def may_be_atomic_store(self) -> bool:
        has_no_mark = self.in_lds or self._machine.generation == 11 or self._is_early_gfx9
        return (self._is_marked or has_no_mark) and not self._is_volatile_store

    @property
    def _is_marked(self) -> bool:
        """Accesses that are only non-temporal have some of the same bits."""
        is_coherent = self.touch is not Touch.READ and self.touch is not Touch.WRITE
        has_bits = bool(self._hints & {"glc", "dlc", "sc0", "sc1", "scope"})
        return is_coherent and has_bits and not self._hints & {"slc", "nt"}

    @property
    def _is_early_gfx9(self) -> bool:
        return self._machine.arch in ("gfx908", "gfx90a")

    @property
    def _has_system_scope(self) -> bool:
        has_scope = self.instruction.modifiers.get("scope") == _SYSTEM_SCOPE
        return has_scope or {"sc0", "sc1"} <= self._hints or self._is_early_gfx9

    @property
    def _is_volatile_store(self) -> bool:
        """It is waited for at once, and not because a fence follows."""
        if "dlc" in self._hints or not self._has_system_scope:
            return "dlc" in self._hints
        generation, is_awaited = self._machine.generation, False
        stores = Queue.VECTOR if generation == 9 else Queue.STORE
        for _, later in self._listing.from_pc(self._pc + self.instruction.size):
            if not later.name.startswith("s_wait"):
                return is_awaited and not later.name.startswith(_FENCE_PARTS)
            if limit := limits_of(later.name, generation).get(stores):
                is_awaited |= not later.operands or limit(int(later.operands[-1].value)) == 0  # type: ignore[arg-type]
        return is_awaited


@functools.lru_cache(maxsize=256)
def _writes_fed_by(code: KernelCode, read: int) -> frozenset[int] | None:
    return writes_fed_by(code.translation.translator.decode, read)


def verdict_on_use(code: KernelCode, write: int, read: int) -> Verdict | None:
    """None if the write may depend on the read. Of the read itself: if any write may."""
    fed = _writes_fed_by(code, read)
    return None if fed is None or write in fed else Verdict.EXCUSED


def verdict_on_flag(code: KernelCode, read: int) -> Verdict:
    spins = Listing(code.translation.translator.decode).spins(read)
    return Verdict.SYNCHRONISES if spins else Verdict.EXCUSED


def verdict_on_pair(one: Side, other: Side) -> Verdict | None:
    """None for a race. They are not both reads, nor both atomics."""
    lesser, greater = sorted((one, other), key=lambda side: side.touch)
    if greater.touch is Touch.SIGNAL:
        return Verdict.SYNCHRONISES
    if lesser.touch < Touch.WRITE and greater.touch is Touch.ATOMIC:
        is_meant = lesser.is_atomic_load or lesser.reads_a_flag
        if not is_meant and ("cmps" in greater.instruction.name or lesser.guesses):
            return Verdict.EXCUSED  # such a loop starts from a plain read, which may be out of date
    elif lesser.touch < Touch.WRITE:
        is_meant = lesser.reads_a_flag or (lesser.is_atomic_load and greater.may_be_atomic_store)
    elif greater.touch is Touch.ATOMIC:
        is_meant = lesser.is_atomic_store or greater.polls
    else:
        is_meant = lesser.is_atomic_store and greater.is_atomic_store
    return Verdict.SYNCHRONISES if is_meant else None

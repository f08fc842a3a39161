"""Registered host memory. It is not in the shared mapping, so kernels use a stand-in for it."""

import bisect
import threading

from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import Status, require
from pytest_rocemu.runtime.memory import Allocation, Kind, Memory

# Merging costs time with every kernel, and programs register whole files just to copy from them.
# A larger range therefore lies dormant until a kernel's arguments point into it.
ALWAYS_MERGED_BYTES = 16 << 20

_DORMANT_NOTE = (
    f"Registered memory of over {ALWAYS_MERGED_BYTES >> 20} MiB is reachable only once a pointer "
    "into it has been a kernel's argument. Pass one, or use hipHostMalloc."
)


class Registry:
    def __init__(self, memory: Memory) -> None:
        self.dormant: set[Allocation] = set()
        self.merged: dict[Allocation, Allocation] = {}
        """For each stand-in, what it and the host last agreed on."""
        self.hosts: dict[Allocation, int] = {}
        """Where the program has each. The driver gives GPUs another address for it."""
        self._memory = memory
        self._lock = threading.Lock()

    def add(self, remote: Remote, address: int, size: int, gpu: int, host: int = 0) -> Allocation:
        with self._lock:
            require(not self._memory.find(address, size), Status.HOST_MEMORY_ALREADY_REGISTERED)
            stand_in = self._memory.reserve(size, Kind.REGISTERED, gpu, address)
            self.hosts[stand_in] = host or address
            stand_in.why_unreachable = _DORMANT_NOTE
            self.dormant.add(stand_in)
            if size <= ALWAYS_MERGED_BYTES:
                self._wake(remote, stand_in)
        return stand_in

    def forget(self, allocation: Allocation) -> None:
        with self._lock:
            self.dormant.discard(allocation)
            self.hosts.pop(allocation, None)
            if agreed := self.merged.pop(allocation, None):
                self._memory.free(agreed)

    def wake_for(self, remote: Remote, arguments: bytes) -> None:
        words = sorted(memoryview(arguments[: len(arguments) // 8 * 8]).cast("Q"))
        with self._lock:
            for stand_in in self.dormant.copy():
                first = bisect.bisect_left(words, stand_in.address)
                if first < len(words) and words[first] <= stand_in.address + stand_in.size:
                    self._wake(remote, stand_in)

    def merge(self, remote: Remote) -> None:
        """Bring the host's memory and the stand-ins up to date with each other."""
        with self._lock:
            for stand_in, agreed in self.merged.items():
                remote.merge(
                    self.hosts[stand_in],
                    self._shared_address(stand_in),
                    agreed.address,
                    agreed.size,
                )
            remote.flush()

    def _shared_address(self, stand_in: Allocation) -> int:
        return self._memory.base + stand_in.block.offset

    def _wake(self, remote: Remote, stand_in: Allocation) -> None:
        agreed = self._memory.reserve(stand_in.size, Kind.RUNTIME, stand_in.gpu)
        remote.copy(agreed.address, self.hosts[stand_in], stand_in.size)
        remote.copy(self._shared_address(stand_in), agreed.address, stand_in.size)
        remote.flush()
        self._memory.expose(stand_in, 0, stand_in.size, writable=True, label=stand_in.kind.value)
        self.dormant.remove(stand_in)
        self.merged[stand_in] = agreed

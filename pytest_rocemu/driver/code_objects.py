"""Finds the ELF files of loaded code, in the list that ROCr keeps for debuggers."""

import contextlib
import re
import struct
import threading
import urllib.parse
from collections.abc import Iterator

from pytest_rocemu.codeobject import MAX_FILE_BYTES, CodeObject
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.hip.server.agents import Principal
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.runtime.memory import Allocation, Kind
from pytest_rocemu.runtime.modules import expose_segments, parse

_LINK = struct.Struct("<QQ8xQ")  # the base, the URI, and the next
_URI = re.compile(r"(file|memory)://([^#]*)#offset=(\w+)&size=(\w+)")
_MOST_CODE_OBJECTS = 1 << 16


class CodeObjects:
    def __init__(self, principal: Principal) -> None:
        self.list_address = 0
        """Of `_amdgpu_r_debug`."""
        self._principal, self._process = principal, principal.process
        self._examined: set[Allocation] = set()
        self._lock = threading.Lock()

    def describe(self, gpu: Gpu, descriptor_address: int) -> None:
        """Give `gpu` the names and lines of the code that holds this kernel, if there are any."""
        memory = self._process.memory
        allocation = memory.find(descriptor_address)
        with self._lock:
            if not allocation or allocation.kind is not Kind.DRIVER or allocation in self._examined:
                return
            self._examined.add(allocation)
            with self._principal.host() as remote:
                found = self._loaded_in(remote, allocation)
            if found:
                base, code = found
                allocation.kind = Kind.MODULE
                memory.conceal(allocation, is_freed=False)
                expose_segments(memory, allocation, base - allocation.address, code)
                gpu.code.describe(base, code)

    def forget(self, allocation: Allocation) -> None:
        self._examined.discard(allocation)

    def _loaded_in(self, remote: Remote, allocation: Allocation) -> tuple[int, CodeObject] | None:
        for base, uri_address in self._links(remote):
            if 0 <= (offset := base - allocation.address) < allocation.size:
                # The kernels run as well without, so a file that has gone is no error.
                with contextlib.suppress(RocemuError, OSError, ValueError):
                    data = self._read(remote, remote.read_string(uri_address))
                    (code,) = parse(data, self._process.target)
                    if offset + code.image_size <= allocation.size:
                        return base, code
        return None

    def _links(self, remote: Remote) -> Iterator[tuple[int, int]]:
        (link,) = remote.read_words(self.list_address + 8, 1) if self.list_address else (0,)
        for _ in range(_MOST_CODE_OBJECTS):
            if not link:
                return
            base, uri_address, link = _LINK.unpack(remote.read(link, _LINK.size))
            yield base, uri_address

    def _read(self, remote: Remote, uri: str) -> bytes:
        if not (parts := _URI.fullmatch(uri)) or int(parts[4], 0) > MAX_FILE_BYTES:
            raise ValueError(uri)
        start, size = int(parts[3], 0), int(parts[4], 0)
        if parts[1] == "memory":
            return remote.read(start, size) if remote.is_mapped(start, size) else b""
        with self._process.path_of(urllib.parse.unquote(parts[2])).open("rb") as file:
            file.seek(start)
            return file.read(size)

"""One client's GPUs, and all that it has put on them."""

import threading
from collections.abc import Callable

from pytest_rocemu.codeobject import CodeObject
from pytest_rocemu.errors import KernelFault
from pytest_rocemu.runtime.protocol import Disconnected
from pytest_rocemu.runtime.server.launcher import Launcher
from pytest_rocemu.runtime.server.memory import Memory
from pytest_rocemu.runtime.server.modules import LoadedModule
from pytest_rocemu.runtime.server.plan import Geometry, Plan
from pytest_rocemu.runtime.settings import Settings


class Node:
    """Its memory stays mapped until it is closed and every thread that retained it has let go."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.target = settings.target
        self.memory = Memory(settings)
        self.closed = threading.Event()
        self.launcher = Launcher(settings, self.memory, self.closed)
        self.lock = threading.RLock()
        self.progress = threading.Condition(self.lock)
        """Notified whenever a stream finishes a piece of work."""
        self._users = 1

    def load(self, code: CodeObject, gpu: int) -> LoadedModule:
        """Load a code object, and run its constructors."""
        module = LoadedModule(code, self.target, self.memory, gpu)
        for kernel in code.kernels.values():
            if kernel.kind == "init":
                one = (1, 1, 1)
                plan = Plan(module.kernel(kernel.name), self.target, Geometry(one, one), b"")
                if fault := self.launcher.run(plan, 0, self.closed).record.fault:
                    raise KernelFault(fault)
        return module

    def wait_until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        with self.progress:
            met = self.progress.wait_for(lambda: self.closed.is_set() or condition(), timeout)
        if self.closed.is_set():
            raise Disconnected
        return bool(met)

    def retain(self) -> None:
        with self.lock:
            if self.closed.is_set():
                raise Disconnected
            self._users += 1

    def release(self) -> None:
        with self.lock:
            self._users -= 1
            if self._users:
                return
        self.memory.arena.close()

    def close(self) -> None:
        with self.progress:
            self.closed.set()
            self.progress.notify_all()
        self.launcher.cancel()
        self.release()

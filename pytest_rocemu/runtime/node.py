"""One client's GPUs, and all that it has put on them."""

import threading
from collections.abc import Callable, Sequence

from pytest_rocemu.checks.order.footprints import Footprint
from pytest_rocemu.checks.order.operations import Name
from pytest_rocemu.codeobject import CodeObject
from pytest_rocemu.device.dispatcher import Dispatcher
from pytest_rocemu.device.events import Emit, Finding
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.engine.monitors import Monitor
from pytest_rocemu.errors import KernelFault
from pytest_rocemu.runtime.holding import Hold
from pytest_rocemu.runtime.launcher import Launcher
from pytest_rocemu.runtime.memory import Memory
from pytest_rocemu.runtime.modules import LoadedModule
from pytest_rocemu.runtime.ordering import Ordering
from pytest_rocemu.runtime.plan import Geometry, Plan
from pytest_rocemu.runtime.protocol import Disconnected
from pytest_rocemu.runtime.settings import Settings


class Node:
    """Its memory stays mapped until it is closed and every thread that retained it has let go."""

    def __init__(self, settings: Settings, emit: Emit, monitors: Sequence[Monitor]) -> None:
        self.target, count, self.options = settings
        self.emit, self._monitors = emit, monitors
        self.gpus = [Gpu(self.target, index) for index in range(count)]
        self.memory = Memory(self.gpus, self.options.memory_limit, monitors)
        self.dispatcher = Dispatcher(
            emit,
            monitors,
            threads=self.options.threads,
            timeout=self.options.timeout,
            schedule_seed=self.options.schedule_seed,
        )
        self.closed = threading.Event()
        self.launcher = Launcher(self.gpus, self.memory, self.dispatcher, self.closed)
        self.lock = threading.RLock()
        self._waiters: dict[threading.Condition, Callable[[], object]] = {}
        self.busy_streams: set[object] = set()
        checks_order = "order" in self.options.checks.running
        self.hold = Hold() if checks_order else None
        self.ordering = Ordering(self.memory, emit, self.options.suppress, checks_order)
        self.history = self.ordering.history
        self._users = 1

    def load(self, code: CodeObject, gpu: int) -> LoadedModule:
        """Load a code object, and run its constructors."""
        module = LoadedModule(code, self.memory, self.gpus[gpu])
        for kernel in code.kernels.values():
            if kernel.kind == "init":
                one = (1, 1, 1)
                plan = Plan(module.kernel(kernel.name), Geometry(one, one), b"")
                if fault := self.launcher.run(plan, None, self.closed).record.fault:
                    raise KernelFault(fault)
        return module

    def note_on_host(self, name: Name, footprint: Callable[[], Footprint]) -> None:
        """An operation that the program's own thread carries out."""
        self.history.host.is_alone = not self.busy_streams
        self.history.note(self.history.host, name, footprint)

    def report_exit(self, pid: int) -> None:
        """The client was a program, and has ended."""
        for allocation in self.memory.allocations():
            if allocation.is_being_freed:
                self.memory.take_back(allocation)
        for monitor in self._monitors:
            for check, report in monitor.on_exit(pid):
                self.emit(Finding(check, report))

    def wait_until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Any thread may test `condition`, under the lock. What changes it must call `notify`."""
        with self.lock:
            if not (met := condition()):
                waiter = threading.Condition(self.lock)
                is_over = self._waiters[waiter] = lambda: self.closed.is_set() or condition()
                try:
                    met = waiter.wait_for(is_over, timeout)
                finally:
                    del self._waiters[waiter]
        if self.closed.is_set():
            raise Disconnected
        return bool(met)

    def notify(self) -> None:
        """Waking a thread takes longer than a small launch, so only those that can go on wake."""
        with self.lock:
            for waiter, is_over in self._waiters.items():
                if is_over():
                    waiter.notify()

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
        self.ordering.close()
        self.memory.close()

    def close(self) -> None:
        with self.lock:
            self.closed.set()
            self.notify()
        self.dispatcher.cancel_abandoned()
        self.release()

"""What the driver holds for one process."""

import errno
import threading

from pytest_rocemu.device.copy_queues import CopyQueue
from pytest_rocemu.device.events import Finding
from pytest_rocemu.device.gpu import Gpu
from pytest_rocemu.device.queues import Queue, QueueHeader
from pytest_rocemu.driver.buffers import DOORBELL_BYTES, Buffers
from pytest_rocemu.driver.code_objects import CodeObjects
from pytest_rocemu.driver.engines import Engine, KernelFaulted
from pytest_rocemu.driver.errors import DriverError, require
from pytest_rocemu.driver.events import Events
from pytest_rocemu.driver.mappings import Mappings
from pytest_rocemu.hip.server.agents import Principal
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import Status
from pytest_rocemu.hip.topology import gpu_id
from pytest_rocemu.runtime.memory import Allocation
from pytest_rocemu.runtime.protocol import explained


class Driver:
    def __init__(self, program: Program, remote: Remote, abort: int) -> None:
        """`abort` is the address of that function in the program."""
        self.program, self.node, self.target = program, program.node, program.target
        self.principal = Principal(program)
        self.principal.hire_agent(remote)
        self.buffers, self.events = Buffers(program), Events(program.node)
        self.mappings = Mappings()
        self.code = CodeObjects(self.principal)
        self.engines: dict[int, Engine] = {}
        self._abort = abort
        self._pinned: dict[object, list[Allocation]] = {}
        self._lock = threading.Lock()

    def gpu(self, identity: int) -> Gpu:
        for gpu in self.node.gpus:
            if gpu_id(gpu.index) == identity:
                return gpu
        raise DriverError

    def free(self, handle: int) -> None:
        with self._lock:
            allocation = self.buffers.find(handle)
            require(not any(allocation in held for held in self._pinned.values()), errno.EBUSY)
            self.buffers.forget(handle)
        self.code.forget(allocation)
        self.mappings.forget(allocation)
        self.buffers.release(allocation)

    def pin(self, owner: object, *addresses: int) -> None:
        """As a real driver does, keep what a queue stands on from being freed."""
        self._pinned[owner] = list(filter(None, map(self.program.memory.find, addresses)))

    def add_queue(self, gpu: Gpu, ring: int, size: int, read_pointer: int, copies: bool) -> int:
        """Its number, which is also that of its doorbell."""
        with self._lock:
            numbers = (each for each in range(DOORBELL_BYTES // 8) if each not in self.engines)
            require((number := next(numbers, None)) is not None, errno.ENOSPC)
            assert number is not None
            engine = Engine(self.principal, self.events, self.code, gpu, number)
            doorbell = self.buffers.doorbells.host_address + 8 * number
            if copies:
                copier = CopyQueue(gpu, ring, size, read_pointer)
                engine.start(doorbell, lambda end: copier.process(end, engine), self._fail)
            else:
                header = read_pointer - QueueHeader.read_index.offset
                queue = Queue(self.node.dispatcher, gpu, header, (ring, size))
                engine.start(doorbell, lambda _: queue.process(engine), self._fail)
            self.engines[number] = engine
            self.pin(engine, ring, read_pointer)
        return number

    def engine(self, number: int) -> Engine:
        if engine := self.engines.get(number):
            return engine
        raise DriverError

    def remove_queue(self, number: int) -> None:
        (engine := self.engine(number)).stop()
        with self._lock:
            self.engines.pop(number, None)
            self._pinned.pop(engine, None)

    def _fail(self, error: Exception) -> None:
        """As under ROCm, a fault ends the process."""
        report = str(error if isinstance(error, KernelFaulted) else explained(error))
        if not isinstance(error, KernelFaulted):
            self.node.emit(Finding("queue", report))
        self.program.fault = Status.LAUNCH_FAILURE
        self.program.console.say(report)
        with self.principal.host() as remote:
            self.program.console.deliver(remote)
            remote.call(self._abort)
            remote.flush()

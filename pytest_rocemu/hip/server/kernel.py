"""A kernel launch as a piece of work: its arguments, its geometry, and running it."""

import functools
import math
import operator
import struct
from collections.abc import Sequence

from pytest_rocemu.device.geometry import BadGeometry, EmptyGrid
from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.code import Function
from pytest_rocemu.hip.server.gpu import Gpu
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import NodeType, Work, Worker
from pytest_rocemu.runtime.launcher import Prepare, Submission
from pytest_rocemu.runtime.modules import LoadedKernel
from pytest_rocemu.runtime.plan import BlockRefused, Geometry, Plan

_EXTRA_POINTER, _EXTRA_SIZE = 1, 2
_MAX_EXTRA_BYTES = 1 << 20


class Kernel(Work):
    TYPE = NodeType.KERNEL

    def __init__(
        self, function: Function, kernel: LoadedKernel, geometry: Geometry, arguments: bytes
    ) -> None:
        self.function = function
        self._arguments = arguments
        try:
            self.plan = Plan(kernel, geometry, arguments)
        except BadGeometry as error:
            refusal = HipError(Status.INVALID_CONFIGURATION, error)
            refusal.loses_work = not isinstance(error, EmptyGrid)
            raise refusal from None
        except BlockRefused as error:
            raise HipError(Status.LAUNCH_FAILURE, error) from None

    def describe(self) -> bytes:
        plan, program = self.plan, self.function.process
        values = program.constant(self._arguments)
        pointers = [values + argument.offset for argument in plan.loaded.kernel.explicit_arguments]
        return bytes(
            structs.KernelParameters(
                function=self.function.stub or self.function.handle,
                grid=plan.grid,
                block=plan.block,
                shared=plan.shared,
                arguments=program.constant(struct.pack(f"<{len(pointers)}Q", *pointers)),
            )
        )

    def submit(self, remote: Remote, stream: Worker) -> None:
        registry = stream.process.registry
        if remote.is_listening:  # If not, nothing was registered when the program asked.
            if registry.dormant:
                registry.wake_for(remote, self._arguments)
            if registry.merged:
                stream.hire_agent(remote)
        stream.submit(self)

    def run(self, stream: Worker) -> None:
        if stream.process.fault:
            return
        stream.merge_registered(running=True)
        try:
            launch = functools.partial(dispatch, stream, self.plan)
            stream.process.node.ordering.watch(stream.queue.timeline, self.plan, launch)
        finally:
            stream.merge_registered(running=False)


def dispatch(stream: Worker, plan: Plan, prepare: Prepare | None = None) -> Submission:
    """Run a kernel to its end, on the stream's thread."""
    node = stream.process.node
    finished = node.launcher.run(plan, stream.number, node.closed, prepare)
    stream.process.dispatched(finished)
    return finished


def read_launch(
    thread: Thread,
    function: Function,
    gpu: Gpu,
    geometry: Geometry,
    pointers: int,
    extra: int = 0,
) -> Kernel:
    loaded = function.on(thread.remote, gpu)
    return Kernel(function, loaded, geometry, _read_arguments(thread, loaded, pointers, extra))


def _read_arguments(thread: Thread, kernel: LoadedKernel, pointers: int, extra: int) -> bytes:
    """A launch's explicit arguments, from a pointer to each or from HIP's `extra` list."""
    remote = thread.remote
    if pointers and extra:
        raise HipError(Status.INVALID_VALUE, "give kernelParams or extra, not both")
    if extra and remote.read_words(extra, 1)[0] in (_EXTRA_POINTER, _EXTRA_SIZE):
        words = remote.read_words(extra, 4)
        given = dict(zip(words[::2], words[1::2], strict=True))
        (size,) = remote.read_words(given.get(_EXTRA_SIZE, 0), 1)
        # Callers often pass the size as an int, or too large a one.
        size = min(size & 0xFFFFFFFF, kernel.kernel.kernarg_size or _MAX_EXTRA_BYTES)
        return remote.read(given.get(_EXTRA_POINTER, 0), size) if size else b""
    if pointers and kernel.kernel.arguments is None:
        raise HipError(
            Status.INVALID_VALUE, f"{kernel.name} does not list its arguments; use extra"
        )
    sizes = kernel.argument_sizes
    values = remote.read_pointees(pointers, sizes) if pointers and sizes else b""
    if len(values) != sum(sizes):
        raise HipError(Status.INVALID_VALUE, f"{kernel.name} takes {len(sizes)} arguments")
    return kernel.lay_out(values)


def geometry_of(grid: Sequence[int], block: Sequence[int], shared: int) -> Geometry:
    x, y, z = map(operator.mul, grid, block)
    return Geometry((x, y, z), (block[0], block[1], block[2]), shared)


def resident_workgroups(thread: Thread, kernel: LoadedKernel, threads: int, shared: int) -> int:
    """On one of HIP's multiprocessors."""
    target, used = thread.program.target, kernel.resources
    per_cu = target.resident_workgroups_per_cu(
        threads=threads,
        wave_size=used.wave_size,
        vgprs=kernel.kernel.descriptor.vgprs,
        lds_bytes=used.lds_bytes + shared,
    )
    return per_cu * target.cus_per_wgp


def check_cooperative(thread: Thread, work: Kernel) -> Kernel:
    plan = work.plan
    each = resident_workgroups(thread, plan.loaded, math.prod(plan.block), plan.shared)
    if math.prod(plan.grid) > each * thread.program.target.multiprocessors:
        raise HipError(Status.COOPERATIVE_LAUNCH_TOO_LARGE)
    return work

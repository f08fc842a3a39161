"""What Python clients can ask for. `runtime.client.Client` is the other end."""

import contextlib
import functools
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from pytest_rocemu.codeobject import parameter_types
from pytest_rocemu.codeobject.names import find_symbol
from pytest_rocemu.device.events import Emit, Event, Finding, encode
from pytest_rocemu.device.records import Dim3
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.lent_heap import LentHeap
from pytest_rocemu.runtime.memory import Kind
from pytest_rocemu.runtime.modules import LoadedKernel, LoadedModule, parse
from pytest_rocemu.runtime.node import Node
from pytest_rocemu.runtime.plan import Geometry, Plan
from pytest_rocemu.runtime.protocol import OK, failure
from pytest_rocemu.runtime.settings import Settings
from pytest_rocemu.runtime.tracer import Tracer, cause, record_copy
from pytest_rocemu.server.listener import Connection
from pytest_rocemu.server.requests import call_checked, malformed, new_key

if TYPE_CHECKING:
    from pytest_rocemu.rccl.communicator import Rank

_Method = TypeVar("_Method", bound=Callable[..., Any])
_Item = TypeVar("_Item")
_COMMANDS: dict[str, Callable[..., Any]] = {}


_handles = itertools.count(1)


class _Caused(threading.local):
    """A request's work is done on its connection's thread, and its events go with the reply."""

    def __init__(self) -> None:
        self.events: list[tuple[Any, ...]] = []


_caused = _Caused()


def _emit(event: Event) -> None:
    _caused.events.append(encode(event))


class Audience(Protocol):
    """A session, which hears of the work of the Python programs in it."""

    tracer: Tracer | None

    def hear(self, event: Event) -> None: ...


class _Client:
    def __init__(self, node: Node, tracer: Tracer) -> None:
        self.node = node
        self.tracer = tracer
        self.heap: LentHeap | None = None
        self.modules: dict[int, list[LoadedModule]] = {}
        self.kernels: dict[int, LoadedKernel] = {}
        self.ranks: dict[int, Rank] = {}


class PythonClients:
    def __init__(
        self, open_node: Callable[[Settings, Emit], Node], find_session: Callable[[int], Audience]
    ) -> None:
        self._open_node, self._find_session = open_node, find_session
        self._clients: dict[int, _Client] = {}

    def serve_client(
        self,
        connection: Connection,
        settings: tuple[Any, ...],
        pid: int = 0,
        session: int = 0,
        tells_all: bool = False,
    ) -> None:
        """Hold a client's GPUs for as long as this connection lasts."""
        audience = self._find_session(session) if session else None

        def emit_twice(event: Event) -> None:
            _emit(event)
            if audience and (tells_all or isinstance(event, Finding)):
                audience.hear(event)

        node = self._open_node(Settings.from_message(settings), emit_twice if audience else _emit)
        node.launcher.pid = pid if audience else 0
        client = _Client(node, (audience and tells_all and audience.tracer) or Tracer(_emit))
        number, store = new_key(), node.memory.store
        try:
            connection.send((OK, (number, store.size)), [store.descriptor])
            node.memory.place_at(_address(connection.receive()))
            self._clients[number] = client
            connection.send((OK, None))
            base, descriptors = connection.receive_with_descriptors()
            client.heap = LentHeap(node.memory, _address(base), descriptors)
            connection.send((OK, None))
            connection.receive()
        finally:
            self._clients.pop(number, None)
            node.close()

    def serve_commands(self, connection: Connection, number: int) -> None:
        """Answer one client thread's requests."""
        client = _known(self._clients, number)
        commands, events = Commands(client, connection), _caused.events
        connection.on_hang_up = client.node.dispatcher.cancel_abandoned
        client.node.retain()
        try:
            reply: tuple[int, Any] = (OK, None)
            while True:
                connection.send((*reply, *events))
                events.clear()
                request = connection.receive()
                try:
                    reply = (OK, _obey(commands, request))
                except Exception as error:
                    reply = failure(error)
        finally:
            client.node.release()


def _address(message: Any) -> int:
    match message:
        case (int(address),):
            return address
    raise malformed("address")


def _obey(commands: "Commands", request: Any) -> Any:
    match request:
        case (str(name), *arguments) if name in _COMMANDS:
            return call_checked(_COMMANDS[name], commands, arguments)
    raise malformed("request")


def _known(table: dict[int, _Item], handle: int) -> _Item:
    if handle not in table:
        raise RocemuError("This device is closed, or was given something of another device's.")
    return table[handle]


def _command(method: _Method) -> _Method:
    _COMMANDS[method.__name__] = method
    return method


class Commands:
    def __init__(self, client: _Client, connection: Connection) -> None:
        self._client = client
        self._node = client.node
        self._abandoned = connection.gone

    @_command
    def traced(self, pid: int, thread: int, request: tuple[Any, ...]) -> Any:
        """Another command, as the cause of what it does."""
        if request[:1] == ("traced",):
            raise malformed("request")
        self._client.tracer.enter("", pid, thread)
        return _obey(self, request)

    @_command
    def note_copy(self, source: int | None, to: int | None, size: int, start: int) -> None:
        """The client copies through its own mapping, and tells us only for a trace."""
        record_copy(source, to, size, 0, start)

    @_command
    def allocate(
        self, gpu: int, size: int, zeroed: bool, garbage: Sequence[int]
    ) -> tuple[int, bool]:
        """Its address, and whether the client must `reach` bytes before it touches them."""
        for address in garbage:
            self.free(address)
        memory = self._node.memory
        new = memory.allocate_for_client(size, Kind.DEVICE, self._checked(gpu), zeroed=zeroed)
        return new.address, new.block.lazy_poison is not None

    @_command
    def lend(self, gone: Sequence[int], new: Sequence[tuple[int, int, int, bool]]) -> None:
        """What has changed in the client's own heap, as in `runtime.lending`."""
        if not self._client.heap:
            raise malformed("request")
        self._client.heap.update(gone, [loan for loan in new if loan[2] < len(self._node.gpus)])

    @_command
    def reach(self, address: int, size: int) -> None:
        if allocation := self._node.memory.find(address):
            allocation.reach(address, size)

    @_command
    def free(self, address: int) -> None:
        allocation = self._node.memory.find(address)
        if not allocation or allocation.address != address or not allocation.is_the_clients:
            raise RocemuError(f"There is no allocation at {address:#x} to free.")
        self._node.memory.free(allocation)

    @_command
    def load(self, gpu: int, data: bytes) -> tuple[int, list[str]]:
        """A handle, and the kernels' symbols. A program's file may hold several code objects."""
        parts = [
            self._node.load(code, self._checked(gpu)) for code in parse(data, self._node.target)
        ]
        handle = next(_handles)
        self._client.modules[handle] = parts
        return handle, list({name: None for part in parts for name in part.code.kernels})

    @_command
    def kernel(self, module: int, name: str) -> dict[str, Any]:
        parts = _known(self._client.modules, module)
        homes = {symbol: part for part in parts for symbol in part.code.kernels}
        symbol = find_symbol(name, homes, "kernel")
        loaded, handle = homes[symbol].kernel(symbol), next(_handles)
        self._client.kernels[handle] = loaded
        kernel = loaded.kernel
        described = zip(kernel.explicit_arguments, parameter_types(kernel), strict=True)
        parameters = [(a.name, a.offset, a.size, a.value_kind, dtype) for a, dtype in described]
        return {
            "handle": handle,
            "name": loaded.name,
            "symbol": symbol,
            "resources": loaded.resources,
            "max_block": kernel.max_workgroup_size,
            "kernarg_size": kernel.kernarg_size,
            "parameters": None if kernel.arguments is None else parameters,
        }

    @_command
    def variable(self, module: int, name: str) -> tuple[int, int]:
        parts = _known(self._client.modules, module)
        homes = {symbol: part for part in parts for symbol in part.code.variables}
        symbol = find_symbol(name, homes, "variable")
        return homes[symbol].variable(symbol)

    @_command
    def launch(
        self, kernel: int, grid: Dim3, block: Dim3, shared: int, cluster: Dim3, arguments: bytes
    ) -> None:
        work_items = (grid[0] * block[0], grid[1] * block[1], grid[2] * block[2])
        geometry = Geometry(work_items, block, shared, cluster)
        plan = Plan(_known(self._client.kernels, kernel), geometry, arguments)
        self._node.launcher.run(plan, 0, self._abandoned)

    @_command
    def set_peer_access(self, pairs: Sequence[tuple[int, int]], enabled: bool) -> None:
        for gpu, owner in pairs:
            self._node.memory.set_peer_access(self._checked(gpu), self._checked(owner), enabled)

    @_command
    def communicate(self, gpus: Sequence[int], calls: Sequence[Any]) -> None:
        from pytest_rocemu.rccl.commands import communicate

        communicate(self._node, self._abandoned, gpus, calls)

    @_command
    def join(self, name: bytes, number: int, size: int, gpu: int, patience: str) -> int:
        """Become a rank among clients in other processes, once they are all here."""
        from pytest_rocemu.rccl.commands import join

        handle, gpu = next(_handles), self._checked(gpu)
        with self._call(number, "ncclCommInitRank", nranks=size, rank=number):
            self._client.ranks[handle] = join(self._node, name, number, size, gpu, patience)
        return handle

    @_command
    def take_part(self, rank: int, calls: Sequence[Any]) -> None:
        """One rank's calls, as one group."""
        from pytest_rocemu.rccl.commands import take_part

        member = _known(self._client.ranks, rank)
        take_part(member, self._abandoned, calls, functools.partial(self._call, member.number))

    @_command
    def leave(self, rank: int) -> None:
        member = _known(self._client.ranks, rank)
        with self._call(member.number, "ncclCommDestroy"):
            member.depart("has destroyed its process group")

    @contextlib.contextmanager
    def _call(self, rank: int, name: str, /, **arguments: object) -> Iterator[None]:
        """In a trace, the block is this call of RCCL's."""
        from pytest_rocemu.rccl.errors import RcclError

        tracer, result = self._client.tracer, 0
        if request := cause.get():
            tracer.enter(name, request.pid, request.thread)
        if call := cause.get():
            call.rank = rank
        try:
            yield
        except RcclError as error:
            result = error.result
            raise
        finally:
            tracer.leave(result, arguments)

    def _checked(self, gpu: int) -> int:
        if gpu not in range(len(self._node.gpus)):
            raise RocemuError(f"There is no GPU {gpu}; there are {len(self._node.gpus)}.")
        return gpu

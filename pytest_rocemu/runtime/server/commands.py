"""What Python clients can ask for. `runtime.client.Client` is the other end."""

import importlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pytest_rocemu.codeobject import parameter_types
from pytest_rocemu.codeobject.names import find_symbol
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.protocol import OK, failure
from pytest_rocemu.runtime.records import Dim3
from pytest_rocemu.runtime.server.listener import Connection, explained
from pytest_rocemu.runtime.server.memory import Kind
from pytest_rocemu.runtime.server.modules import LoadedKernel, LoadedModule, parse
from pytest_rocemu.runtime.server.node import Node
from pytest_rocemu.runtime.server.plan import Geometry, Plan
from pytest_rocemu.runtime.server.requests import call_checked, malformed, new_key
from pytest_rocemu.runtime.settings import Settings

_Method = TypeVar("_Method", bound=Callable[..., Any])
_Item = TypeVar("_Item")
_COMMANDS: dict[str, Callable[..., Any]] = {}


class _Client:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.modules: dict[int, list[LoadedModule]] = {}
        self.kernels: dict[int, LoadedKernel] = {}


_clients: dict[int, _Client] = {}
_handles = itertools.count(1)


def serve_client(connection: Connection, settings: tuple[Any, ...]) -> None:
    """Hold a client's GPUs for as long as this connection lasts."""
    node = Node(Settings.from_message(settings))
    number, arena = new_key(), node.memory.arena
    try:
        connection.send((OK, (number, arena.size)), [arena.descriptor])
        match connection.receive():
            case (int(base),):
                arena.place_at(base)
            case _:
                raise malformed("address")
        _clients[number] = _Client(node)
        connection.send((OK, None))
        connection.receive()
    finally:
        _clients.pop(number, None)
        node.close()


def serve_commands(connection: Connection, number: int) -> None:
    """Answer one client thread's requests."""
    client = _known(_clients, number)
    commands = Commands(client, connection)
    connection.on_hang_up = client.node.launcher.cancel
    client.node.retain()
    try:
        reply: tuple[int, Any] = (OK, None)
        while True:
            connection.send(reply)
            request = connection.receive()
            try:
                reply = (OK, _obey(commands, request))
            except Exception as error:
                reply = failure(explained(error))
    finally:
        client.node.release()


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
    def allocate(
        self, gpu: int, size: int, zeroed: bool, garbage: Sequence[int]
    ) -> tuple[int, bool]:
        """Its address, and whether the client must `reach` bytes before it touches them."""
        for address in garbage:
            self.free(address)
        new = self._node.memory.allocate(size, Kind.DEVICE, self._checked(gpu), zeroed=zeroed)
        return new.address, new.lazy_poison is not None

    @_command
    def reach(self, address: int, size: int) -> None:
        if allocation := self._node.memory.find(address):
            allocation.reach(address, size)

    @_command
    def free(self, address: int) -> None:
        allocation = self._node.memory.find(address)
        if not allocation or (allocation.address, allocation.kind) != (address, Kind.DEVICE):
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
    ) -> list[Any]:
        work_items = (grid[0] * block[0], grid[1] * block[1], grid[2] * block[2])
        geometry = Geometry(work_items, block, shared, cluster)
        plan = Plan(_known(self._client.kernels, kernel), self._node.target, geometry, arguments)
        return self._node.launcher.run(plan, 0, self._abandoned).record.to_message()

    @_command
    def set_peer_access(self, pairs: Sequence[tuple[int, int]], enabled: bool) -> None:
        for gpu, owner in pairs:
            self._node.memory.set_peer_access(self._checked(gpu), self._checked(owner), enabled)

    @_command
    def communicate(self, gpus: Sequence[int], calls: Sequence[Any]) -> list[Any]:
        collectives = importlib.import_module("pytest_rocemu.rccl.commands")  # A layer above.
        return collectives.communicate(self._node, self._abandoned, gpus, calls)

    def _checked(self, gpu: int) -> int:
        if gpu not in range(self._node.settings.gpus):
            raise RocemuError(f"There is no GPU {gpu}; there are {self._node.settings.gpus}.")
        return gpu

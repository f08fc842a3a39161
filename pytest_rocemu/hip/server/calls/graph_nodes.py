"""The kinds of graph node. Each is described once, and exported for adding and for changing."""

import ctypes
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import EventValue, Int, Pointer, api, export, pointer_to
from pytest_rocemu.hip.server.calls import copies
from pytest_rocemu.hip.server.calls.graph_memory import GraphAllocation, GraphFree
from pytest_rocemu.hip.server.calls.graphs import read_nodes
from pytest_rocemu.hip.server.calls.memory import gpu_located
from pytest_rocemu.hip.server.calls.modules import Symbol
from pytest_rocemu.hip.server.event import Event, RecordEvent, WaitEvent
from pytest_rocemu.hip.server.graph import ChildGraph, Executable, Graph, GraphNode, frozen
from pytest_rocemu.hip.server.kernel import geometry_of, read_launch
from pytest_rocemu.hip.server.status import Status, require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.transfer import DEVICE_TO_DEVICE, Box, Copy, Place, fill
from pytest_rocemu.hip.server.work import HostCall, NodeType, Work

KernelParameters = Annotated[Any, pointer_to(structs.KernelParameters)]
FillParameters = Annotated[Any, pointer_to(structs.FillParameters)]
HostParameters = Annotated[Any, pointer_to(structs.HostParameters)]

_Describe = TypeVar("_Describe", bound=Callable[..., Work])
_PINNED_TYPE = 1
_UNION_OFFSET = 16  # in hipGraphNodeParams
_COPY_OFFSET = 16  # in hipMemcpyNodeParams
_WINDOW, _COOPERATIVE, _PRIORITY = 1, 2, 8
_PERSISTING = 2


def _replacement(node: GraphNode, work: Work) -> Work:
    require(work.TYPE == node.work.TYPE and work.TYPE not in (NodeType.ALLOCATE, NodeType.FREE))
    if isinstance(work, Copy):
        require(work.box.size and work.source != work.destination)
    return work


def node_kind(
    add: str, change: str = "", change_executable: str = ""
) -> Callable[[_Describe], _Describe]:
    """Export a function that returns work, under the names of HIP's calls that take such work."""

    def register(describe: _Describe) -> _Describe:
        def add_node(
            thread: Thread, out: Pointer, graph: Graph, after: int, count: int, *arguments: Any
        ) -> None:
            dependencies = read_nodes(thread, after, count)
            node = GraphNode(graph, describe(thread, *arguments), dependencies)
            thread.remote.write_word(out, node.handle)

        def change_node(thread: Thread, node: GraphNode, *arguments: Any) -> None:
            work = _replacement(node, describe(thread, *arguments))
            node.work = work

        def change_copy(
            thread: Thread, executable: Executable, node: GraphNode, *arguments: Any
        ) -> None:
            work = _replacement(node, describe(thread, *arguments))
            require(node in executable.works and work.may_replace(executable.works[node]))
            executable.works[node] = frozen(work)

        for name, function in (
            (add, add_node),
            (change, change_node),
            (change_executable, change_copy),
        ):
            if name:
                export(name, function, describe)
        return describe

    return register


@node_kind(
    "hipGraphAddKernelNode", "hipGraphKernelNodeSetParams", "hipGraphExecKernelNodeSetParams"
)
def _kernel(thread: Thread, given: KernelParameters) -> Work:
    function = thread.function(given.function)
    geometry = geometry_of(given.grid, given.block, given.shared)
    return read_launch(thread, function, thread.gpu, geometry, given.arguments, given.extra)


@node_kind(
    "hipGraphAddMemsetNode", "hipGraphMemsetNodeSetParams", "hipGraphExecMemsetNodeSetParams"
)
@node_kind("hipDrvGraphAddMemsetNode", "", "hipDrvGraphExecMemsetNodeSetParams")
def _fill(thread: Thread, given: FillParameters) -> Work:
    require(given.element_size in (1, 2, 4) and given.width and given.height)
    place, box = Place(given.destination, given.pitch), Box(given.width, given.height)
    return fill(thread.program, place, box, given.value, given.element_size)


@node_kind("hipGraphAddHostNode", "hipGraphHostNodeSetParams", "hipGraphExecHostNodeSetParams")
def _host(thread: Thread, given: HostParameters) -> Work:
    return HostCall(given.function, given.data)


@node_kind("hipGraphAddChildGraphNode", "", "hipGraphExecChildGraphNodeSetParams")
def _child(thread: Thread, graph: Graph) -> Work:
    return ChildGraph(graph.clone())


@node_kind("hipGraphAddEmptyNode")
def _empty(thread: Thread) -> Work:
    return Work()


@node_kind(
    "hipGraphAddEventRecordNode",
    "hipGraphEventRecordNodeSetEvent",
    "hipGraphExecEventRecordNodeSetEvent",
)
def _record(thread: Thread, event: EventValue) -> Work:
    return RecordEvent(event)


@node_kind(
    "hipGraphAddEventWaitNode", "hipGraphEventWaitNodeSetEvent", "hipGraphExecEventWaitNodeSetEvent"
)
def _wait(thread: Thread, event: EventValue) -> Work:
    return WaitEvent(event)


@node_kind("hipGraphAddMemAllocNode")
def _allocate(thread: Thread, parameters: Pointer) -> Work:
    given = thread.remote.read_struct(structs.AllocateParameters, parameters)
    require(given.size and given.pool.type == _PINNED_TYPE)
    work = GraphAllocation(thread.program, given.size, gpu_located(thread, given.pool), given)
    access = thread.remote.read_structs(structs.AccessDescription, given.descriptions, given.count)
    guests = [gpu_located(thread, each).index for each in access if each.flags]
    thread.program.memory.set_guests(work.allocation, guests)
    thread.remote.write(parameters, work.describe())
    return work


@node_kind("hipDrvGraphAddMemFreeNode")
@node_kind("hipGraphAddMemFreeNode")
def _free(thread: Thread, address: int) -> Work:
    work = GraphFree(thread.program, address)
    if work.source:
        require(not work.source.has_free_node)
        work.source.has_free_node = True
    return work


@node_kind("hipGraphAddNode", "hipGraphNodeSetParams", "hipGraphExecNodeSetParams")
def _any(thread: Thread, parameters: Pointer) -> Work:
    remote, address = thread.remote, parameters + _UNION_OFFSET
    (node_type,), (word,) = remote.read_ints(parameters, 1), remote.read_words(address, 1)
    makers: dict[int, Callable[[], Work]] = {
        NodeType.KERNEL: lambda: _kernel(
            thread, remote.read_struct(structs.KernelParameters, address)
        ),
        NodeType.COPY: lambda: copies.hipMemcpy3D(
            thread, remote.read_struct(structs.Copy3D, address + _COPY_OFFSET)
        ),
        NodeType.FILL: lambda: _fill(thread, remote.read_struct(structs.FillParameters, address)),
        NodeType.HOST: lambda: _host(thread, remote.read_struct(structs.HostParameters, address)),
        NodeType.GRAPH: lambda: _child(thread, thread.find(Graph, word)),
        NodeType.EMPTY: Work,
        NodeType.WAIT_EVENT: lambda: WaitEvent(thread.find(Event, word)),
        NodeType.RECORD_EVENT: lambda: RecordEvent(thread.find(Event, word)),
        NodeType.ALLOCATE: lambda: _allocate(thread, address),
        NodeType.FREE: lambda: _free(thread, word),
    }
    require(node_type in makers)
    return makers[node_type]()


def _to_symbol(
    thread: Thread, symbol: Symbol, source: int, size: int, offset: int, kind: Int
) -> Work:
    require(source not in thread.program.variables)
    return copies.hipMemcpyToSymbol(thread, symbol, source, size, offset, kind)


def _from_symbol(
    thread: Thread, destination: int, symbol: Symbol, size: int, offset: int, kind: Int
) -> Work:
    require(destination not in thread.program.variables)
    work = copies.hipMemcpyFromSymbol(thread, destination, symbol, size, offset, kind)
    is_reachable = kind != DEVICE_TO_DEVICE or thread.program.memory.find(destination)
    require(is_reachable, Status.INVALID_MEMCPY_DIRECTION)
    return work


for _suffix, _describe in {
    "": copies.hipMemcpy3D,
    "1D": copies.hipMemcpy,
    "ToSymbol": _to_symbol,
    "FromSymbol": _from_symbol,
}.items():
    _calls = (
        "hipGraphAddMemcpyNode",
        "hipGraphMemcpyNodeSetParams",
        "hipGraphExecMemcpyNodeSetParams",
    )
    node_kind(*(call + _suffix for call in _calls))(_describe)  # type: ignore[type-var]

node_kind(
    "hipDrvGraphAddMemcpyNode",
    "hipDrvGraphMemcpyNodeSetParams",
    "hipDrvGraphExecMemcpyNodeSetParams",
)(copies.hipDrvMemcpy3D)


def _export_getter(name: str, node_type: NodeType) -> None:
    def get(thread: Thread, node: GraphNode, out: Pointer) -> None:
        require(node_type == node.work.TYPE and (description := node.work.describe()))
        thread.remote.write(out, description)

    export(name, get)


_export_getter("hipGraphKernelNodeGetParams", NodeType.KERNEL)
_export_getter("hipGraphMemcpyNodeGetParams", NodeType.COPY)
_export_getter("hipGraphMemsetNodeGetParams", NodeType.FILL)
_export_getter("hipGraphHostNodeGetParams", NodeType.HOST)
_export_getter("hipGraphChildGraphNodeGetGraph", NodeType.GRAPH)
_export_getter("hipGraphEventRecordNodeGetEvent", NodeType.RECORD_EVENT)
_export_getter("hipGraphEventWaitNodeGetEvent", NodeType.WAIT_EVENT)
_export_getter("hipGraphMemAllocNodeGetParams", NodeType.ALLOCATE)
_export_getter("hipGraphMemFreeNodeGetParams", NodeType.FREE)


def _attribute_size(node: GraphNode, attribute: int) -> int:
    """They are hints, which AMD's GPUs ignore too."""
    require(node.work.TYPE == NodeType.KERNEL and attribute in (_WINDOW, _COOPERATIVE, _PRIORITY))
    return ctypes.sizeof(structs.AccessWindow) if attribute == _WINDOW else 4


@api()
def hipGraphKernelNodeSetAttribute(
    thread: Thread, node: GraphNode, attribute: Int, value: Pointer
) -> None:
    given = thread.remote.read(value, _attribute_size(node, attribute))
    if attribute == _WINDOW:
        window = structs.AccessWindow.from_buffer_copy(given)
        require(0 <= window.hit_ratio <= 1 and window.miss != _PERSISTING and not window.size)
    elif attribute == _PRIORITY:
        require(-1 <= int.from_bytes(given, "little", signed=True) <= 1)
    node.attributes[attribute] = given


@api()
def hipGraphKernelNodeGetAttribute(
    thread: Thread, node: GraphNode, attribute: Int, value: Pointer
) -> None:
    unset = bytes(_attribute_size(node, attribute))
    thread.remote.write(value, node.attributes.get(attribute, unset))


@api()
def hipGraphKernelNodeCopyAttributes(
    thread: Thread, source: GraphNode, destination: GraphNode
) -> None:
    require(source.work.TYPE == destination.work.TYPE == NodeType.KERNEL)
    destination.attributes = source.attributes.copy()

"""The kinds of graph node. Each is described once, and exported for adding and for changing."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pytest_rocemu.hip.server import structs
from pytest_rocemu.hip.server.api import Pointer, export, pointer_to
from pytest_rocemu.hip.server.calls import copies
from pytest_rocemu.hip.server.calls.graphs import read_nodes
from pytest_rocemu.hip.server.calls.pools import GraphAllocation, graph_free
from pytest_rocemu.hip.server.event import Event, RecordEvent, WaitEvent
from pytest_rocemu.hip.server.graph import ChildGraph, Executable, Graph, GraphNode, frozen
from pytest_rocemu.hip.server.kernel import geometry_of, read_launch
from pytest_rocemu.hip.server.status import require
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.transfer import Box, Place, fill
from pytest_rocemu.hip.server.work import HostCall, NodeType, Work

KernelParameters = Annotated[Any, pointer_to(structs.KernelParameters)]
FillParameters = Annotated[Any, pointer_to(structs.FillParameters)]
HostParameters = Annotated[Any, pointer_to(structs.HostParameters)]

_Describe = TypeVar("_Describe", bound=Callable[..., Work])
_ALLOCATION_SIZE_OFFSET = 104  # In hipMemAllocNodeParams; the address follows.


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
            work = describe(thread, *arguments)
            require(work.TYPE == node.work.TYPE)
            node.work = work

        def change_copy(
            thread: Thread, executable: Executable, node: GraphNode, *arguments: Any
        ) -> None:
            work = describe(thread, *arguments)
            require(node in executable.works and work.TYPE == node.work.TYPE)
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
def _record(thread: Thread, event: Event) -> Work:
    return RecordEvent(event)


@node_kind(
    "hipGraphAddEventWaitNode", "hipGraphEventWaitNodeSetEvent", "hipGraphExecEventWaitNodeSetEvent"
)
def _wait(thread: Thread, event: Event) -> Work:
    return WaitEvent(event)


@node_kind("hipGraphAddMemAllocNode")
def _allocate(thread: Thread, parameters: Pointer) -> Work:
    gpu = thread.gpu_numbered(
        thread.remote.read_struct(structs.PoolProperties, parameters).location
    )
    (size,) = thread.remote.read_words(parameters + _ALLOCATION_SIZE_OFFSET, 1)
    work = GraphAllocation(thread.program, size, gpu)
    thread.remote.write_word(parameters + _ALLOCATION_SIZE_OFFSET, size, work.allocation.address)
    return work


@node_kind("hipDrvGraphAddMemFreeNode")
@node_kind("hipGraphAddMemFreeNode")
def _free(thread: Thread, address: int) -> Work:
    return graph_free(thread.program, address)


for _suffix, _describe in {
    "": copies.hipMemcpy3D,
    "1D": copies.hipMemcpy,
    "ToSymbol": copies.hipMemcpyToSymbol,
    "FromSymbol": copies.hipMemcpyFromSymbol,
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

"""Graphs: their edges, and instantiating and launching them."""

from pytest_rocemu.hip.server.api import Pointer, Unsigned, api
from pytest_rocemu.hip.server.graph import Executable, Graph, GraphNode, frozen, shape_of
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import NodeType

_UPDATED, _TOPOLOGY_CHANGED, _TYPE_CHANGED = 0, 2, 3
_INSTANTIATE_FLAGS = 0xF
_CAN_BE_DISABLED = (NodeType.KERNEL, NodeType.COPY, NodeType.FILL)


def read_nodes(thread: Thread, address: int, count: int) -> list[GraphNode]:
    return [thread.find(GraphNode, word) for word in thread.remote.read_words(address, count)]


def _write_nodes(thread: Thread, count: int, *lists: tuple[int, list[GraphNode]]) -> None:
    """HIP's way with lists: without an array the count is asked for, and with one it is given."""
    length = len(lists[0][1])
    if lists[0][0]:
        (capacity,) = thread.remote.read_words(count, 1)
        for array, nodes in lists:
            handles = [node.handle for node in nodes] + [0] * min(capacity - length, 1 << 16)
            thread.remote.write_word(array, *handles[:capacity])
        length = min(length, capacity)
    thread.remote.write_word(count, length)


@api()
def hipGraphCreate(thread: Thread, out: Pointer, flags: Unsigned) -> None:
    require(not flags)
    thread.remote.write_word(out, Graph(thread.program).handle)


@api()
def hipGraphDestroy(thread: Thread, graph: Graph) -> None:
    graph.destroy()


@api()
def hipGraphClone(thread: Thread, out: Pointer, graph: Graph) -> None:
    thread.remote.write_word(out, graph.clone().handle)


@api()
def hipGraphNodeFindInClone(thread: Thread, out: Pointer, node: GraphNode, clone: Graph) -> None:
    require(node in clone.clones)
    thread.remote.write_word(out, clone.clones[node].handle)


@api()
def hipGraphDestroyNode(thread: Thread, node: GraphNode) -> None:
    for dependent in node.dependents():
        dependent.dependencies.remove(node)
    node.graph.nodes.remove(node)
    node.destroy()


def _edges(
    thread: Thread, graph: Graph, sources: int, targets: int, count: int, exist: bool
) -> list[tuple[GraphNode, GraphNode]]:
    ends = read_nodes(thread, sources, count), read_nodes(thread, targets, count)
    edges = list(zip(*ends, strict=True))
    require(len(set(edges)) == count)
    for source, target in edges:
        require(source is not target and source.graph is target.graph is graph)
        require((source in target.dependencies) == exist)
    return edges


@api()
def hipGraphAddDependencies(
    thread: Thread, graph: Graph, sources: int, targets: int, count: int
) -> None:
    for source, target in _edges(thread, graph, sources, targets, count, exist=False):
        target.dependencies.append(source)


@api()
def hipGraphRemoveDependencies(
    thread: Thread, graph: Graph, sources: int, targets: int, count: int
) -> None:
    for source, target in _edges(thread, graph, sources, targets, count, exist=True):
        target.dependencies.remove(source)


@api()
def hipGraphGetEdges(
    thread: Thread, graph: Graph, sources: int, targets: int, count: Pointer
) -> None:
    require(bool(sources) == bool(targets))
    starts = [source for node in graph.nodes for source in node.dependencies]
    ends = [node for node in graph.nodes for _ in node.dependencies]
    _write_nodes(thread, count, (sources, starts), (targets, ends))


@api()
def hipGraphGetNodes(thread: Thread, graph: Graph, nodes: int, count: Pointer) -> None:
    _write_nodes(thread, count, (nodes, graph.nodes))


@api()
def hipGraphGetRootNodes(thread: Thread, graph: Graph, nodes: int, count: Pointer) -> None:
    _write_nodes(thread, count, (nodes, [node for node in graph.nodes if not node.dependencies]))


@api()
def hipGraphNodeGetDependencies(
    thread: Thread, node: GraphNode, nodes: int, count: Pointer
) -> None:
    _write_nodes(thread, count, (nodes, node.dependencies))


@api()
def hipGraphNodeGetDependentNodes(
    thread: Thread, node: GraphNode, nodes: int, count: Pointer
) -> None:
    _write_nodes(thread, count, (nodes, node.dependents()))


@api()
def hipGraphNodeGetType(thread: Thread, node: GraphNode, out: Pointer) -> None:
    thread.remote.write_int(out, node.work.TYPE)


@api()
def hipGraphInstantiate(thread: Thread, out: Pointer, graph: Graph) -> None:
    hipGraphInstantiateWithFlags(thread, out, graph, 0)


@api()
def hipGraphInstantiateWithFlags(thread: Thread, out: Pointer, graph: Graph, flags: int) -> None:
    require(not flags & ~_INSTANTIATE_FLAGS)
    thread.remote.write_word(out, Executable(graph, flags).handle)


@api()
def hipGraphInstantiateWithParams(
    thread: Thread, out: Pointer, graph: Graph, parameters: Pointer
) -> None:
    _, flags = thread.remote.read_words(parameters, 2)
    hipGraphInstantiateWithFlags(thread, out, graph, flags)
    thread.remote.write_word(parameters, 0, flags, 0)  # No failed node, and success.


@api()
def hipGraphExecGetFlags(thread: Thread, executable: Executable, flags: Pointer) -> None:
    thread.remote.write_word(flags, executable.flags)


@api()
def hipGraphExecDestroy(thread: Thread, executable: Executable) -> None:
    executable.destroy()


@api()
def hipGraphLaunch(thread: Thread, executable: Executable, stream: Stream) -> None:
    stream.enqueue(thread.remote, executable.sequence())


@api()
def hipGraphUpload(thread: Thread, executable: Executable, stream: Stream) -> None:
    """Instantiating has already done all that could be done early."""


@api()
def hipGraphExecUpdate(
    thread: Thread, executable: Executable, graph: Graph, culprit: Pointer, result: Pointer
) -> None:
    pairs = list(zip(executable.nodes, graph.nodes, strict=False))
    retyped = [new for old, new in pairs if executable.works[old].TYPE != new.work.TYPE]
    outcome = _TYPE_CHANGED if retyped else _UPDATED
    if shape_of(graph) != executable.shape:
        outcome, retyped = _TOPOLOGY_CHANGED, []
    thread.remote.write_word(culprit, retyped[0].handle if retyped else 0)
    thread.remote.write_int(result, outcome)
    if outcome != _UPDATED:
        raise HipError(Status.GRAPH_EXEC_UPDATE_FAILURE)
    executable.works.update({old: frozen(new.work) for old, new in pairs})


def _check_switchable(executable: Executable, node: GraphNode) -> None:
    require(node in executable.works and node.work.TYPE in _CAN_BE_DISABLED)


@api()
def hipGraphNodeSetEnabled(
    thread: Thread, executable: Executable, node: GraphNode, enabled: Unsigned
) -> None:
    _check_switchable(executable, node)
    (executable.disabled.discard if enabled else executable.disabled.add)(node)


@api()
def hipGraphNodeGetEnabled(
    thread: Thread, executable: Executable, node: GraphNode, enabled: Pointer
) -> None:
    _check_switchable(executable, node)
    thread.remote.write_int(enabled, node not in executable.disabled)

"""Graphs: their edges, and instantiating and launching them."""

from collections import Counter
from collections.abc import Iterable

from pytest_rocemu.hip.server.api import Pointer, String, Unsigned, api
from pytest_rocemu.hip.server.graph import (
    Executable,
    Graph,
    GraphNode,
    UserObject,
    frozen,
    shape_of,
)
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.hip.server.work import NodeType, Work
from pytest_rocemu.runtime.streams import wait_on_host

_UPDATED, _TOPOLOGY_CHANGED, _TYPE_CHANGED, _PARAMETERS_CHANGED = 0, 2, 3, 5
_INSTANTIATE_FLAGS = (0, 1, 8)  # none, freeing on launch, or nodes' priorities
_MEMORY_NODES = (NodeType.ALLOCATE, NodeType.FREE)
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
    for each in graph.family():
        _release(thread, each.user_objects)
    graph.destroy()


def _release(thread: Thread, user_objects: Counter[UserObject]) -> None:
    for held, count in user_objects.items():
        held.release(thread.remote, count)


def _refuse_memory_nodes(nodes: Iterable[GraphNode]) -> None:
    require(not any(node.work.TYPE in _MEMORY_NODES for node in nodes), Status.NOT_SUPPORTED)


@api()
def hipGraphClone(thread: Thread, out: Pointer, graph: Graph) -> None:
    _refuse_memory_nodes(graph.nodes)
    thread.remote.write_word(out, graph.clone().handle)


@api()
def hipGraphNodeFindInClone(thread: Thread, out: Pointer, node: GraphNode, clone: Graph) -> None:
    require(node in clone.clones)
    thread.remote.write_word(out, clone.clones[node].handle)


@api()
def hipGraphDestroyNode(thread: Thread, node: GraphNode) -> None:
    _refuse_memory_nodes([node])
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
    require(flags in _INSTANTIATE_FLAGS)
    if graph.was_instantiated:
        _refuse_memory_nodes(graph.nodes)
    thread.remote.write_word(out, Executable(graph, flags).handle)
    graph.was_instantiated = True


@api()
def hipGraphInstantiateWithParams(
    thread: Thread, out: Pointer, graph: Graph, parameters: Pointer
) -> None:
    _, flags = thread.remote.read_words(parameters, 2)
    thread.remote.write_word(parameters, 0, flags, 1)  # No failed node, and an error.
    hipGraphInstantiateWithFlags(thread, out, graph, flags)
    thread.remote.write_word(parameters, 0, flags, 0)


@api()
def hipGraphExecGetFlags(thread: Thread, executable: Executable, flags: Pointer) -> None:
    thread.remote.write_word(flags, executable.flags)


@api()
def hipGraphExecDestroy(thread: Thread, executable: Executable) -> None:
    executable.destroy()
    if executable.user_objects and executable.latest:
        wait_on_host(thread.program.node, [executable.latest])
    _release(thread, executable.user_objects)


@api()
def hipGraphLaunch(thread: Thread, executable: Executable, stream: Stream) -> None:
    if executable.latest and not stream.capture:  # Its launches never overlap.
        stream.queue.wait_for(executable.latest)
    stream.enqueue(thread.remote, executable.sequence())
    if not stream.capture:
        executable.latest = stream.queue.tail()


@api()
def hipGraphUpload(thread: Thread, executable: Executable, stream: Stream) -> None:
    """Instantiating has already done all that could be done early."""


@api()
def hipGraphExecUpdate(
    thread: Thread, executable: Executable, graph: Graph, culprit: Pointer, result: Pointer
) -> None:
    pairs = list(zip(executable.nodes, graph.nodes, strict=False))
    objections = ((_objection(executable.works[old], new.work), new.handle) for old, new in pairs)
    outcome, node = next((each for each in objections if each[0]), (_UPDATED, 0))
    if len(graph.nodes) != len(executable.nodes) or (
        not outcome and shape_of(graph) != executable.shape
    ):
        outcome, node = _TOPOLOGY_CHANGED, 0
    thread.remote.write_word(culprit, node)
    thread.remote.write_int(result, outcome)
    if outcome != _UPDATED:
        raise HipError(Status.GRAPH_EXEC_UPDATE_FAILURE)
    executable.works.update({old: frozen(new.work) for old, new in pairs})


def _objection(old: Work, new: Work) -> int:
    if old.TYPE != new.TYPE:
        return _TYPE_CHANGED
    return _UPDATED if new.may_replace(old) else _PARAMETERS_CHANGED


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


@api()
def hipGraphDebugDotPrint(thread: Thread, graph: Graph, path: String) -> None:
    lines = ["digraph dot {"]
    for node in [node for each in graph.family() for node in each.nodes]:
        lines.append(f'  "{node.handle:x}" [label="{node.work.TYPE.name}"];')
        lines += [f'  "{each.handle:x}" -> "{node.handle:x}";' for each in node.dependencies]
    try:
        thread.program.path_of(path).write_text("\n".join([*lines, "}\n"]))
    except OSError as error:
        raise HipError(Status.OPERATING_SYSTEM, f"{path}: {error.strerror}") from None

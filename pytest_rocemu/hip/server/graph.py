"""Graphs of work, and their executable copies."""

import graphlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.process import Process
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.sequence import Sequence
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.work import NodeType, Work
from pytest_rocemu.runtime.streams import Marker


class UserObject(Handle):
    def __init__(self, process: Process, destructor: int, data: int, references: int) -> None:
        super().__init__(process)
        self._destructor, self._data = destructor, data
        self.references = references

    def release(self, remote: Remote, count: int) -> None:
        if 0 < count <= self.references:
            self.references -= count
            if not self.references:
                self.destroy()
                remote.call(self._destructor, self._data)


class GraphNode(Handle):
    INVALID = Status.INVALID_VALUE

    def __init__(self, graph: "Graph", work: Work, dependencies: Iterable["GraphNode"]) -> None:
        self.dependencies = list(dependencies)
        require(all(node.graph is graph for node in self.dependencies))
        require(len(set(self.dependencies)) == len(self.dependencies))
        super().__init__(graph.process)
        self.graph: Graph = graph
        self.work = work
        self.attributes: dict[int, bytes] = {}
        graph.nodes.append(self)

    def dependents(self) -> list["GraphNode"]:
        return [node for node in self.graph.nodes if self in node.dependencies]


class Graph(Handle):
    INVALID = Status.INVALID_VALUE

    def __init__(self, process: Process) -> None:
        super().__init__(process)
        self.nodes: list[GraphNode] = []
        self.clones: dict[GraphNode, GraphNode] = {}
        """In a clone, its counterpart of each original node."""
        self.user_objects: Counter[UserObject] = Counter()
        self.was_instantiated = False

    def share_user_objects(self) -> Counter[UserObject]:
        """New references to all that it and its children hold."""
        shared: Counter[UserObject] = Counter()
        for graph in self.family():
            shared.update({held: n for held, n in graph.user_objects.items() if held.references})
        for held, count in shared.items():
            held.references += count
        return shared

    def family(self) -> Iterator["Graph"]:
        yield self
        for node in self.nodes:
            if isinstance(node.work, ChildGraph):
                yield from node.work.graph.family()

    def clone(self) -> "Graph":
        copy = self._copy()
        copy.user_objects = self.share_user_objects()
        return copy

    def _copy(self) -> "Graph":
        copy = Graph(self.process)
        for node in self.nodes:
            work = node.work
            own_work = ChildGraph(work.graph._copy()) if isinstance(work, ChildGraph) else work
            copy.clones[node] = GraphNode(copy, own_work, ())
        for node, clone in copy.clones.items():
            clone.attributes = node.attributes.copy()
            clone.dependencies = [copy.clones[dependency] for dependency in node.dependencies]
        return copy

    def in_order(self) -> list[GraphNode]:
        sorter = graphlib.TopologicalSorter({node: node.dependencies for node in self.nodes})
        try:
            return list(sorter.static_order())
        except graphlib.CycleError:
            raise HipError(Status.INVALID_VALUE, "the graph has a cycle") from None

    def destroy(self) -> None:
        super().destroy()
        for node in self.nodes:
            node.destroy()
            if isinstance(node.work, ChildGraph):
                node.work.graph.destroy()


class ChildGraph(Work):
    TYPE = NodeType.GRAPH

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def may_replace(self, other: Work) -> bool:
        own = frozen(self)
        return isinstance(own, Sequence) and isinstance(other, Sequence) and own.is_like(other)

    def describe(self) -> bytes:
        return self.graph.handle.to_bytes(8, "little")


def frozen(work: Work) -> Work:
    """`work` as it is now, whatever happens to its graph later."""
    if not isinstance(work, ChildGraph):
        return work
    nodes = work.graph.in_order()
    return _sequence({node: node.dependencies for node in nodes}, lambda node: frozen(node.work))


def _sequence(
    edges: dict[GraphNode, list[GraphNode]], work_of: Callable[[GraphNode], Work]
) -> Sequence:
    sequence, positions = Sequence(), dict[GraphNode, int]()
    for node, dependencies in edges.items():
        positions[node] = sequence.add(work_of(node), [positions[each] for each in dependencies])
    return sequence


class Executable(Handle):
    INVALID = Status.INVALID_VALUE

    def __init__(self, graph: Graph, flags: int) -> None:
        self._edges = {node: node.dependencies.copy() for node in graph.in_order()}
        self.works = {node: frozen(node.work) for node in self._edges}
        super().__init__(graph.process)
        self.flags = flags
        self.nodes = graph.nodes.copy()
        self.shape = shape_of(graph)
        self.disabled: set[GraphNode] = set()
        self.user_objects = graph.share_user_objects()
        self.latest: Marker | None = None
        """The end of its last launch."""

    def sequence(self) -> Sequence:
        return _sequence(
            self._edges, lambda node: Work() if node in self.disabled else self.works[node]
        )


def shape_of(graph: Graph) -> list[set[int]]:
    positions = {node: position for position, node in enumerate(graph.nodes)}
    return [{positions[other] for other in node.dependencies} for node in graph.nodes]

"""Graphs of work, and their executable copies."""

import graphlib
from collections.abc import Iterable

from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.process import Process
from pytest_rocemu.hip.server.remote import Remote
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.work import NodeType, Work, Worker


class GraphNode(Handle):
    INVALID = Status.INVALID_VALUE

    def __init__(self, graph: "Graph", work: Work, dependencies: Iterable["GraphNode"]) -> None:
        self.dependencies = list(dependencies)
        require(all(node.graph is graph for node in self.dependencies))
        require(len(set(self.dependencies)) == len(self.dependencies))
        super().__init__(graph.process)
        self.graph: Graph = graph
        self.work = work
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

    def clone(self) -> "Graph":
        copy = Graph(self.process)
        for node in self.nodes:
            work = node.work
            own_work = ChildGraph(work.graph.clone()) if isinstance(work, ChildGraph) else work
            copy.clones[node] = GraphNode(copy, own_work, ())
        for node, clone in copy.clones.items():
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


class Sequence(Work):
    """A graph's work in an order that respects its edges."""

    TYPE = NodeType.GRAPH

    def __init__(self, works: Iterable[Work]) -> None:
        self._works = list(works)

    def submit(self, remote: Remote, stream: Worker) -> None:
        for work in self._works:
            work.submit(remote, stream)


class ChildGraph(Work):
    TYPE = NodeType.GRAPH

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def describe(self) -> bytes:
        return self.graph.handle.to_bytes(8, "little")


def frozen(work: Work) -> Work:
    """`work` as it is now, whatever happens to its graph later."""
    if isinstance(work, ChildGraph):
        return Sequence(frozen(node.work) for node in work.graph.in_order())
    return work


class Executable(Handle):
    INVALID = Status.INVALID_VALUE

    def __init__(self, graph: Graph, flags: int) -> None:
        self.works = {node: frozen(node.work) for node in graph.in_order()}
        super().__init__(graph.process)
        self.flags = flags
        self.nodes = graph.nodes.copy()
        self.shape = shape_of(graph)
        self.disabled: set[GraphNode] = set()

    def sequence(self) -> Sequence:
        return Sequence(work for node, work in self.works.items() if node not in self.disabled)


def shape_of(graph: Graph) -> list[set[int]]:
    positions = {node: position for position, node in enumerate(graph.nodes)}
    return [{positions[other] for other in node.dependencies} for node in graph.nodes]

"""Graphs of work, their executable copies, and their capture from streams."""

import graphlib
import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING

from pytest_rocemu.hip.server.handles import Handle
from pytest_rocemu.hip.server.program import Program
from pytest_rocemu.hip.server.status import HipError, Status, require
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.work import NodeType, Work

if TYPE_CHECKING:
    from pytest_rocemu.hip.server.thread import Thread

_capture_ids = itertools.count(1)


class GraphNode(Handle):
    INVALID = Status.INVALID_VALUE

    def __init__(self, graph: "Graph", work: Work, dependencies: Iterable["GraphNode"]) -> None:
        self.dependencies = list(dependencies)
        require(all(node.graph is graph for node in self.dependencies))
        require(len(set(self.dependencies)) == len(self.dependencies))
        super().__init__(graph.program)
        self.graph: Graph = graph
        self.work = work
        graph.nodes.append(self)

    def dependents(self) -> list["GraphNode"]:
        return [node for node in self.graph.nodes if self in node.dependencies]


class Graph(Handle):
    INVALID = Status.INVALID_VALUE

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self.nodes: list[GraphNode] = []
        self.clones: dict[GraphNode, GraphNode] = {}
        """In a clone, its counterpart of each original node."""

    def clone(self) -> "Graph":
        copy = Graph(self.program)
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

    def submit(self, thread: "Thread", stream: Stream) -> None:
        for work in self._works:
            work.submit(thread, stream)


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
        super().__init__(graph.program)
        self.flags = flags
        self.nodes = graph.nodes.copy()
        self.shape = shape_of(graph)
        self.disabled: set[GraphNode] = set()

    def sequence(self) -> Sequence:
        return Sequence(work for node, work in self.works.items() if node not in self.disabled)


def shape_of(graph: Graph) -> list[set[int]]:
    positions = {node: position for position, node in enumerate(graph.nodes)}
    return [{positions[other] for other in node.dependencies} for node in graph.nodes]


class Capture:
    def __init__(self, thread: "Thread", origin: Stream, graph: Graph, mode: int) -> None:
        self.thread = thread
        self.origin = origin
        self.graph = graph
        self.mode = mode
        self.id = next(_capture_ids)
        self.invalidated = False
        self.streams: list[Stream] = []
        self.join(origin, [])
        graph.program.captures.add(self)

    @property
    def active(self) -> bool:
        return self in self.graph.program.captures

    def add(self, work: Work, dependencies: list[GraphNode]) -> GraphNode:
        require(not self.invalidated, Status.STREAM_CAPTURE_INVALIDATED)
        return GraphNode(self.graph, work, dependencies)

    def join(self, stream: Stream, dependencies: list[GraphNode]) -> None:
        """Make the stream's next work depend on these nodes too."""
        if not stream.capture:
            stream.capture, stream.capture_tail = self, []
            self.streams.append(stream)
        stream.capture_tail = list(dict.fromkeys(stream.capture_tail + dependencies))

    def invalidate(self, status: Status) -> HipError:
        self.invalidated = True
        return HipError(status)

    def abandon(self, destroyed: Stream) -> None:
        if destroyed is self.origin:
            self.end()

    def is_joined(self) -> bool:
        """Whether the origin has waited for all the work of the streams that forked from it."""
        awaited, frontier = set(), self.origin.capture_tail.copy()
        while frontier:
            if (node := frontier.pop()) not in awaited:
                awaited.add(node)
                frontier += node.dependencies
        return all(awaited.issuperset(stream.capture_tail) for stream in self.streams)

    def end(self) -> None:
        self.graph.program.captures.discard(self)
        for stream in self.streams:
            stream.capture, stream.capture_tail = None, []

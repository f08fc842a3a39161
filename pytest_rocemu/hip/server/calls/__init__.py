"""HIP's entry points, under HIP's names. Parameters are in HIP's order, after the thread."""

from pytest_rocemu.hip.server.calls import (
    capture,
    contexts,
    copies,
    devices,
    errors,
    events,
    graph_nodes,
    graphs,
    ipc,
    launches,
    markers,
    memory,
    modules,
    pointers,
    pools,
    streams,
)

__all__ = [
    "capture",
    "contexts",
    "copies",
    "devices",
    "errors",
    "events",
    "graph_nodes",
    "graphs",
    "ipc",
    "launches",
    "markers",
    "memory",
    "modules",
    "pointers",
    "pools",
    "streams",
]

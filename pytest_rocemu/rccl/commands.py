"""Collectives for a Python `Node`: all the ranks at once, on the thread of its request."""

import threading
from collections.abc import Sequence
from typing import Any

from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.rccl.algorithms import perform
from pytest_rocemu.rccl.communicator import Communicator, Rank, run_together
from pytest_rocemu.rccl.errors import RcclError
from pytest_rocemu.rccl.operation import Element, Operation, Pattern, Reduction
from pytest_rocemu.runtime.node import Node
from pytest_rocemu.runtime.plan import Plan


def communicate(
    node: Node, abandoned: threading.Event, gpus: Sequence[int], calls: Sequence[Sequence[Any]]
) -> None:
    """Rank n is on `gpus[n]`, and makes `calls[n]`."""
    communicator = Communicator(len(gpus))
    records: list[Dispatch] = []

    def run(plan: Plan) -> None:
        records.append(node.launcher.run(plan, 0, abandoned).record)
        if fault := records[-1].fault:
            raise RcclError(fault)

    parts = []
    for number, (gpu, call) in enumerate(zip(gpus, calls, strict=True)):
        rank = Rank(communicator, number, node, gpu)
        communicator.admit(rank, len(gpus))
        parts.append(rank.issue(_operation(*call)))
    try:
        run_together(perform(part, run) for part in parts)
    except RcclError:
        if not (records and records[-1].fault):  # The client raises that one, from its record.
            raise


def _operation(
    pattern: str,
    send: int,
    receive: int,
    count: int,
    element: tuple[str, int],
    reduction: str | None,
    root: int | None,
    peer: int | None,
) -> Operation:
    chosen = Reduction[reduction.upper()] if reduction else None
    return Operation(Pattern(pattern), send, receive, count, Element(*element), chosen, root, peer)

"""Collectives for Python, on the thread of its request: a `Node`'s ranks, or one of a process."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.hip.signatures import parameters_of
from pytest_rocemu.rccl.algorithms import perform
from pytest_rocemu.rccl.communicator import Communicator, Part, Rank, Wait, run_together
from pytest_rocemu.rccl.enrolment import enrol, patience_of
from pytest_rocemu.rccl.errors import RcclError
from pytest_rocemu.rccl.operation import Element, Operation, Pattern, Reduction
from pytest_rocemu.runtime.node import Node
from pytest_rocemu.runtime.plan import Plan


def communicate(
    node: Node, abandoned: threading.Event, gpus: Sequence[int], calls: Sequence[Sequence[Any]]
) -> None:
    """Rank n is on `gpus[n]`, and makes `calls[n]`."""
    communicator = Communicator(len(gpus))
    parts = []
    for number, (gpu, call) in enumerate(zip(gpus, calls, strict=True)):
        rank = Rank(communicator, number, node, gpu)
        communicator.admit(rank, len(gpus))
        parts.append(rank.issue(_operation(*call)))
    _perform(parts, node, abandoned)


def join(node: Node, name: bytes, number: int, size: int, gpu: int, patience: str) -> Rank:
    rank = enrol(name, number, size, node, gpu, patience_of(node, patience))
    run_together([(wait for wait in [Wait(rank, "ncclCommInitRank", rank.communicator.absent)])])
    return rank


def take_part(
    rank: Rank,
    abandoned: threading.Event,
    calls: Sequence[Sequence[Any]],
    traced_as: Callable[..., AbstractContextManager[None]],
) -> None:
    operations = [_operation(*call) for call in calls]
    if len(operations) == 1:
        with traced_as(f"nccl{operations[0].pattern}", **_arguments(operations[0])):
            return _perform([rank.issue(operations[0])], rank.node, abandoned)
    with traced_as("ncclGroupStart"):
        parts = []
    for operation in operations:
        with traced_as(f"nccl{operation.pattern}", **_arguments(operation)):
            parts.append(rank.issue(operation))
    with traced_as("ncclGroupEnd"):
        _perform(parts, rank.node, abandoned)


def _arguments(operation: Operation) -> dict[str, object]:
    """As the C function would have had them, but for the communicator and the stream."""
    assert operation.element
    name = operation.element.name.removesuffix("uz").removesuffix("fn").replace("_", "")
    known = dict.fromkeys(("count", "sendcount", "recvcount"), operation.length) | {
        "sendbuff": operation.send,
        "recvbuff": operation.receive,
        "datatype": f"nccl{name.capitalize()}",
        "op": None if operation.reduction is None else f"nccl{operation.reduction.name.title()}",
        "root": operation.root,
        "peer": operation.peer,
    }
    parameters = parameters_of(f"nccl{operation.pattern}")
    return {each.name: known[each.name] for each in parameters if each.name in known}


def _perform(parts: Sequence[Part], node: Node, abandoned: threading.Event) -> None:
    records: list[Dispatch] = []

    def run(plan: Plan) -> None:
        records.append(node.launcher.run(plan, 0, abandoned).record)
        if fault := records[-1].fault:
            raise RcclError(fault)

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

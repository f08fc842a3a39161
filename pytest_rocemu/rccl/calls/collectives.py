"""Collectives, messages, and custom reductions."""

import itertools
from typing import Annotated, Any

from pytest_rocemu.hip.server.api import Decoder, Int, Pointer
from pytest_rocemu.hip.server.stream import Stream
from pytest_rocemu.hip.server.thread import Thread
from pytest_rocemu.rccl.calls.entry import Comm, export, rccl_api
from pytest_rocemu.rccl.calls.groups import Request, grouped
from pytest_rocemu.rccl.errors import RcclError
from pytest_rocemu.rccl.operation import (
    ELEMENTS,
    Element,
    Operation,
    Pattern,
    Reduction,
    Span,
    check_span,
)

_FNUZ = {"float8_e4m3fn": "float8_e4m3fnuz", "float8_e5m2": "float8_e5m2fnuz"}
_SCALAR_ON_DEVICE, _SCALAR_ON_HOST = range(2)

_custom_reductions = itertools.count(256)


def _element(thread: Thread, word: int) -> Element:
    if (number := word & 0xFFFFFFFF) >= len(ELEMENTS):
        raise RcclError(f"{number} is not an ncclDataType_t.")
    name, size = ELEMENTS[number]
    has_fnuz = "fp8_fnuz" in thread.program.target.features
    return Element(_FNUZ.get(name, name) if has_fnuz else name, size)


DataType = Annotated[Element, Decoder(_element)]

_PARAMETER_TYPES = {"element": DataType, "op": Int, "root": Int, "peer": Int}


def _issue(
    thread: Thread, comm: Comm, stream: Stream, operation: Operation, op: int | None = None
) -> None:
    rank = comm.rank
    with grouped(thread) as group:
        rank.communicator.check()
        if op is not None:
            operation = _with_reduction(operation, op, comm)
        if stream.is_null:  # That of the rank's GPU, whichever is current.
            stream = thread.program.streams[comm.gpu].null
        if stream.gpu is not comm.gpu:
            raise RcclError(
                f"The stream is on GPU {stream.gpu.ordinal}, but rank {rank.number} is on GPU "
                f"{comm.gpu.ordinal}."
            )
        operation.check(rank.number, rank.communicator.size, comm.process.memory, rank.gpu)
        group.requests.append(Request(comm, stream, operation))


def _with_reduction(operation: Operation, op: int, comm: Comm) -> Operation:
    if op in range(Reduction.PREMULSUM):
        return operation._replace(reduction=Reduction(op))
    element, weight = comm.weights.get(op, (None, b""))
    if element != operation.element:
        raise RcclError(f"{op} is not an ncclRedOp_t of this communicator and data type.")
    return operation._replace(reduction=Reduction.PREMULSUM, weight=weight)


def _export(name: str, pattern: Pattern, signature: str) -> None:
    """`signature` names the parameters before the communicator and the stream."""
    parameters = signature.split()

    def call(thread: Thread, *arguments: Any) -> None:
        *values, comm, stream = arguments
        given = dict(zip(parameters, values, strict=True))
        if "buffer" in given:
            given["send"] = given["receive"] = given.pop("buffer")
        op = given.pop("op", None)
        _issue(thread, comm, stream, Operation(pattern, **given), op)

    types = [_PARAMETER_TYPES.get(parameter, int) for parameter in parameters]
    export(name, call, [*types, Comm, Stream])


_export("ncclAllReduce", Pattern.ALL_REDUCE, "send receive length element op")
_export("ncclReduce", Pattern.REDUCE, "send receive length element op root")
_export("ncclReduceScatter", Pattern.REDUCE_SCATTER, "send receive length element op")
_export("ncclBroadcast", Pattern.BROADCAST, "send receive length element root")
_export("ncclBcast", Pattern.BROADCAST, "buffer length element root")
_export("ncclAllGather", Pattern.ALL_GATHER, "send receive length element")
_export("ncclGather", Pattern.GATHER, "send receive length element root")
_export("ncclScatter", Pattern.SCATTER, "send receive length element root")
_export("ncclAllToAll", Pattern.ALL_TO_ALL, "send receive length element")
_export("ncclAlltoAll", Pattern.ALL_TO_ALL, "send receive length element")
_export("ncclSend", Pattern.SEND, "buffer length element peer")
_export("ncclRecv", Pattern.RECEIVE, "buffer length element peer")


@rccl_api()
def ncclAllReduceWithBias(
    thread: Thread,
    send: int,
    receive: int,
    length: int,
    element: DataType,
    op: Int,
    comm: Comm,
    stream: Stream,
    bias: Pointer,
) -> None:
    operation = Operation(Pattern.ALL_REDUCE, send, receive, length, element, bias=bias)
    _issue(thread, comm, stream, operation, op)


@rccl_api("ncclAllToAllv", "ncclAlltoAllv")
def all_to_all_with_counts(
    thread: Thread,
    send: int,
    send_counts: int,
    send_offsets: int,
    receive: int,
    receive_counts: int,
    receive_offsets: int,
    element: DataType,
    comm: Comm,
    stream: Stream,
) -> None:
    ranks = comm.rank.communicator.size
    with grouped(thread):
        for pattern, base, *lists in (
            (Pattern.SEND, send, send_counts, send_offsets),
            (Pattern.RECEIVE, receive, receive_counts, receive_offsets),
        ):
            counts, offsets = (thread.remote.read_words(array, ranks) for array in lists)
            for peer in range(ranks):
                buffer = base + offsets[peer] * element.size
                operation = Operation(pattern, buffer, buffer, counts[peer], element, peer=peer)
                _issue(thread, comm, stream, operation)


@rccl_api()
def ncclRedOpCreatePreMulSum(
    thread: Thread, out: Pointer, scalar: Pointer, element: DataType, residence: Int, comm: Comm
) -> None:
    weight: bytes | int = scalar
    if residence == _SCALAR_ON_HOST:
        weight = thread.remote.read(scalar, element.size)
    elif residence == _SCALAR_ON_DEVICE:
        check_span("The scalar", Span(scalar, element.size), comm.process.memory, comm.rank.gpu)
    else:
        raise RcclError(f"{residence} is not an ncclScalarResidence_t.")
    op = next(_custom_reductions)
    comm.weights[op] = element, weight
    thread.remote.write_int(out, op)


@rccl_api()
def ncclRedOpDestroy(thread: Thread, op: Int, comm: Comm) -> None:
    if not comm.weights.pop(op, None):
        raise RcclError(f"{op} is not a reduction that was created for this communicator.")

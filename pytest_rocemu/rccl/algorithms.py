"""Each operation as kernel launches between barriers. A rank pulls all that it receives."""

import contextlib
from collections.abc import Callable, Iterator

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.rccl.communicator import Part, Task
from pytest_rocemu.rccl.errors import RcclError, Result
from pytest_rocemu.rccl.kernels import Kernels, Piece, Place
from pytest_rocemu.rccl.operation import Pattern, Reduction
from pytest_rocemu.runtime.memory import Kind
from pytest_rocemu.runtime.plan import Plan

_SLICE_ALIGNMENT = 16  # Elements; it keeps the copies of slices on their widest path.


def perform(part: Part, run: Callable[[Plan], None]) -> Task:
    """One rank's part, from when its stream gets to it until no rank needs its buffers."""
    rank, kernels = part.rank, Kernels(part.rank, run)
    try:
        with _input_offered(part, kernels):
            yield part.barrier()
            if part.operation.pattern is Pattern.ALL_REDUCE:
                _reduce(part, kernels, *_slice_of(part))
                yield part.barrier()
                kernels.copy([_reduced_by(other, part) for other in part.meeting.in_order()])
            elif part.operation.reduction is None:
                kernels.copy(_pieces(part))
            else:
                _reduce_share(part, kernels)
            yield part.barrier()
            if part.operation.bias:
                _apply_bias(part, kernels)
    except RocemuError as error:
        if rank.departure:  # Which is what stopped its kernel.
            raise rank.fail_by_departure() from None
        message = f"rank {rank.number} failed in {part.operation}: {error}"
        result = error.result if isinstance(error, RcclError) else Result.SYSTEM_ERROR
        raise rank.communicator.fail(message, result) from None


@contextlib.contextmanager
def _input_offered(part: Part, kernels: Kernels) -> Iterator[None]:
    rank, operation, memory = part.rank, part.operation, part.rank.node.memory
    ranks, weight = rank.communicator.size, operation.weight
    rank.communicator.check()
    operation.check(rank.number, ranks, memory, rank.gpu)  # A graph may outlive its buffers.
    if isinstance(weight, int):
        weight = memory.read(weight, operation.element_size)
    part.weight = weight
    with contextlib.ExitStack() as cleanup:
        if operation.needs_staging(rank.number, ranks):
            (address, size), _ = operation.spans(rank.number, ranks)
            staging = memory.allocate(size, Kind.RUNTIME, rank.gpu, label="staging buffer")
            cleanup.callback(memory.free, staging)
            kernels.copy([Piece(staging.address, Place(rank, address), size)])
            part.source = staging.address
        yield


def _slice_of(part: Part) -> tuple[int, int, int]:
    """In an AllReduce each rank reduces one slice: its offset in both buffers, and its count."""
    operation, ranks = part.operation, part.rank.communicator.size
    each = -(-operation.length // (ranks * _SLICE_ALIGNMENT)) * _SLICE_ALIGNMENT
    first = min(part.rank.number * each, operation.length)
    offset = first * operation.element_size
    return offset, offset, min(each, operation.length - first)


def _reduced_by(other: Part, part: Part) -> Piece:
    _, offset, count = _slice_of(other)
    source = Place(other.rank, other.operation.receive + offset)
    return Piece(part.operation.receive + offset, source, count * part.operation.element_size)


def _reduce_share(part: Part, kernels: Kernels) -> None:
    operation, number = part.operation, part.rank.number
    if operation.pattern is Pattern.REDUCE_SCATTER:
        _reduce(part, kernels, number * operation.share, 0, operation.length)
    elif number == operation.root:
        _reduce(part, kernels, 0, 0, operation.length)


def _reduce(part: Part, kernels: Kernels, read_at: int, write_at: int, count: int) -> None:
    sources = [(Place(p.rank, p.source + read_at), p.weight) for p in part.meeting.in_order()]
    kernels.reduce(part.operation, part.operation.receive + write_at, count, sources)


def _apply_bias(part: Part, kernels: Kernels) -> None:
    """It joins by the same reduction, but is neither weighted nor averaged."""
    operation = part.operation
    if operation.reduction in (Reduction.AVG, Reduction.PREMULSUM):
        operation = operation._replace(reduction=Reduction.SUM)
    sources = [(Place(part.rank, each), b"") for each in (operation.receive, operation.bias)]
    kernels.reduce(operation, operation.receive, operation.length, sources)


def _pieces(part: Part) -> list[Piece]:
    """For the operations that only copy."""
    operation, number, parts = part.operation, part.rank.number, part.meeting.in_order()
    pattern, share = operation.pattern, operation.share
    if pattern is Pattern.SEND or (pattern is Pattern.GATHER and number != operation.root):
        return []
    if pattern in (Pattern.BROADCAST, Pattern.SCATTER, Pattern.RECEIVE):
        parts = [parts[operation.root or 0]]
    read_at = number * share if pattern in (Pattern.SCATTER, Pattern.ALL_TO_ALL) else 0
    return [
        Piece(operation.receive + index * share, Place(other.rank, other.source + read_at), share)
        for index, other in enumerate(parts)
    ]

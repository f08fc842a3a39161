"""What one rank asks for in one call."""

import enum
from typing import NamedTuple

from pytest_rocemu.rccl.errors import RcclError
from pytest_rocemu.runtime.memory import Kind, Memory


class Pattern(enum.StrEnum):
    ALL_REDUCE = "AllReduce"
    REDUCE = "Reduce"
    REDUCE_SCATTER = "ReduceScatter"
    BROADCAST = "Broadcast"
    ALL_GATHER = "AllGather"
    GATHER = "Gather"
    SCATTER = "Scatter"
    ALL_TO_ALL = "AllToAll"
    SEND = "Send"
    RECEIVE = "Recv"
    SPLIT = "CommSplit"


class Reduction(enum.IntEnum):
    """Numbered as in `ncclRedOp_t` and in `kernels.c`."""

    SUM = 0
    PROD = 1
    MAX = 2
    MIN = 3
    AVG = 4
    PREMULSUM = 5


class Element(NamedTuple):
    name: str
    """As NumPy and ml_dtypes spell it."""
    size: int


ELEMENTS = (
    *(Element("int8", 1), Element("uint8", 1), Element("int32", 4), Element("uint32", 4)),
    *(Element("int64", 8), Element("uint64", 8), Element("float16", 2), Element("float32", 4)),
    *(Element("float64", 8), Element("bfloat16", 2)),
    *(Element("float8_e4m3fn", 1), Element("float8_e5m2", 1)),
)
"""Numbered as in `ncclDataType_t`."""


class Span(NamedTuple):
    address: int
    size: int

    def overlaps(self, other: "Span") -> bool:
        start = max(self.address, other.address)
        return start < min(self.address + self.size, other.address + other.size)


class Operation(NamedTuple):
    pattern: Pattern
    send: int = 0
    receive: int = 0
    length: int = 0
    """NCCL's count of elements: for one rank's share, where a buffer has a share for each."""
    element: Element | None = None
    reduction: Reduction | None = None
    root: int | None = None
    peer: int | None = None
    weight: bytes | int = b""
    """PreMulSum's scalar, or its address on the device."""
    colour_and_key: tuple[int, int] = (0, 0)
    bias: int = 0
    """The address of one more operand for this rank's result, if there is one."""

    @property
    def element_size(self) -> int:
        return self.element.size if self.element else 0

    @property
    def share(self) -> int:
        return self.length * self.element_size

    def __str__(self) -> str:
        """All that the ranks must agree on."""
        facts = [f"count={self.length}", self.element.name] if self.element else []
        if self.reduction is not None:
            facts.append(self.reduction.name.lower())
        if self.root is not None:
            facts.append(f"root={self.root}")
        return f"{self.pattern}({', '.join(facts)})"

    def agrees_with(self, other: "Operation") -> bool:
        if self.peer is not None:
            return (self.length, self.element) == (other.length, other.element)
        return str(self) == str(other)

    def spans(self, rank: int, ranks: int) -> tuple[Span, Span]:
        """What is read and what is written on `rank`."""
        is_root = int(rank == self.root)
        sent, received = {
            Pattern.REDUCE: (1, is_root),
            Pattern.REDUCE_SCATTER: (ranks, 1),
            Pattern.BROADCAST: (is_root, 1),
            Pattern.ALL_GATHER: (1, ranks),
            Pattern.GATHER: (1, ranks * is_root),
            Pattern.SCATTER: (ranks * is_root, 1),
            Pattern.ALL_TO_ALL: (ranks, ranks),
            Pattern.SEND: (1, 0),
            Pattern.RECEIVE: (0, 1),
        }.get(self.pattern, (1, 1))
        return Span(self.send, sent * self.share), Span(self.receive, received * self.share)

    def needs_staging(self, rank: int, ranks: int) -> bool:
        """Whether the result would overwrite input that some rank has yet to read."""
        sent, received = self.spans(rank, ranks)
        smaller, larger = sorted((sent, received), key=lambda span: span.size)
        own_share = larger.address + (rank * self.share if smaller.size < larger.size else 0)
        in_place = smaller.address == own_share and self.pattern is not Pattern.ALL_TO_ALL
        return sent.overlaps(received) and not in_place

    def check(self, rank: int, ranks: int, memory: Memory, gpu: int) -> None:
        for role, number in (("root", self.root), ("peer", self.peer)):
            if number is not None and number not in range(ranks):
                raise RcclError(f"The {role} is {number}, but the ranks are 0 to {ranks - 1}.")
        for role, span in zip(("send", "receive"), self.spans(rank, ranks), strict=True):
            check_span(f"The {role} buffer of rank {rank}", span, memory, gpu)
        if self.bias:
            check_span(f"The bias of rank {rank}", Span(self.bias, self.share), memory, gpu)


def check_span(subject: str, span: Span, memory: Memory, gpu: int) -> None:
    if not span.size:
        return
    subject += f" ({span.size} bytes at {span.address:#x})"
    found = memory.find(span.address)
    if not found or found.kind is Kind.REGISTERED:
        raise RcclError(f"{subject} is freed, or is not from hipMalloc or hipHostMalloc.")
    if (excess := span.address + span.size - found.address - found.size) > 0:
        raise RcclError(f"{subject} runs {excess} bytes past the end of its allocation.")
    if not memory.can_touch(gpu, found):
        raise RcclError(f"{subject} is on GPU {found.gpu}, but the rank is on GPU {gpu}.")

"""How ranks that arrive one by one, under one name, come to share a communicator."""

import math
from collections.abc import Hashable

from pytest_rocemu.rccl.communicator import (
    DEFAULT_PATIENCE,
    PATIENCE_VARIABLE,
    Communicator,
    Rank,
    changed,
)
from pytest_rocemu.rccl.errors import RcclError
from pytest_rocemu.runtime.node import Node
from pytest_rocemu.runtime.settings import MAX_GPUS

_forming: dict[Hashable, Communicator] = {}


def enrol(name: Hashable, number: int, size: int, node: Node, gpu: int, patience: float) -> Rank:
    if not 0 <= number < size <= MAX_GPUS:
        raise RcclError(f"There can be no rank {number} among {size}, on at most {MAX_GPUS} GPUs.")
    with changed:
        communicator = _forming.setdefault(name, Communicator(size))
        communicator.check()
        rank = Rank(communicator, number, node, gpu, patience)
        communicator.admit(rank, size)
        if not communicator.absent():
            del _forming[name]
    return rank


def patience_of(node: Node, text: str | None) -> float:
    """`text` is the client's `PATIENCE_VARIABLE`."""
    if not text:
        return min(DEFAULT_PATIENCE, node.options.timeout or math.inf)
    try:
        if float(text) > 0:
            return float(text)
    except ValueError:
        pass
    raise RcclError(f"{PATIENCE_VARIABLE} must be a positive number of seconds: {text!r}")

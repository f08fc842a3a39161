"""The `nccl` back end: each of torch's collectives as the RCCL calls that torch makes of it."""

import contextlib
import functools
import os
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pytest_rocemu.device.events import Finding
from pytest_rocemu.errors import KernelFault, RocemuError
from pytest_rocemu.library.gpus import current_gpus
from pytest_rocemu.library.node import REDUCIBLE_TYPES, REDUCTIONS
from pytest_rocemu.torch_cuda import memory

Tensors = Sequence[Tensor]


class Call(NamedTuple):
    pattern: str
    send: Tensor
    receive: Tensor
    reduction: str | None = None
    root: int | None = None
    peer: int | None = None

    def to_message(self, ranks: int) -> tuple[Any, ...]:
        pattern, send, receive, reduction, root, peer = self
        if any(memory.extent(tensor) != tensor.nbytes for tensor in (send, receive)):
            raise ValueError("Tensors must be contiguous")
        if send.dtype != receive.dtype:
            raise TypeError("output tensor must have the same type as input tensor")
        name = str(send.dtype).removeprefix("torch.")
        reduction = {"product": "prod"}.get(reduction or "", reduction)
        if name == "bool":
            name, reduction = "uint8", "max" if reduction == "sum" else reduction
        if reduction and (reduction not in REDUCTIONS or name not in REDUCIBLE_TYPES):
            raise ValueError(f"The nccl back end cannot reduce {send.dtype} with {reduction}.")
        count, most = sorted((send.numel(), receive.numel()))
        if most != count * (ranks if pattern in ("AllGather", "ReduceScatter") else 1):
            raise ValueError(
                f"The tensors of {pattern} have {count} and {most} elements, for {ranks} ranks."
            )
        count //= ranks if pattern == "AllToAll" else 1
        addresses = send.data_ptr(), receive.data_ptr()
        return pattern, *addresses, count, (name, send.itemsize), reduction, root, peer


class Communicator:
    """Its ranks all use the emulator of the first, which maps their heaps."""

    def __init__(
        self, store: Any, key: str, rank: int, size: int, ordinal: int, patience: str
    ) -> None:
        gpus = current_gpus()
        if not gpus:
            raise RocemuError("This process group has outlived its emulated GPUs.")
        if rank:
            name, _, socket_path = store.get(key).partition(b" ")
            self._device = gpus.open(os.fsdecode(socket_path))
        else:
            name, self._device = os.urandom(16).hex().encode(), gpus.open()
            store.set(key, name + b" " + os.fsencode(self._device.client.emulator.socket_path))
        self._size, client = size, self._device.client
        self._handle = client.request("join", name, rank, size, gpus.indices[ordinal], patience)

    def perform(self, calls: Sequence[Call]) -> None:
        __tracebackhide__ = True
        messages = [call.to_message(self._size) for call in calls]
        for event in self._device.client.events_of("take_part", self._handle, messages):
            if isinstance(event, Finding) and event.kernel:
                raise KernelFault(event.report)

    def close(self) -> None:
        with contextlib.suppress(RocemuError):  # The first rank may have ended already.
            self._device.client.request("leave", self._handle)
        self._device.close()


class Group:
    """One rank of a process group. As in torch, messages have a communicator for each pair."""

    def __init__(self, store: Any, rank: int, size: int, timeout: float) -> None:
        self.rank, self.size, self._store = rank, size, store
        self._patience = os.environ.get("ROCEMU_RANK_TIMEOUT") or str(timeout)
        self._communicators: dict[tuple[int | None, int], Communicator] = {}
        self._made: Counter[int | None] = Counter()
        self._locks = [threading.Lock() for _ in range(size)]
        self._couriers: dict[tuple[str, int], ThreadPoolExecutor] = {}

    def perform(self, *calls: Call, peer: int | None = None) -> None:
        """Among all the ranks, or with one."""
        __tracebackhide__ = True
        key = peer, calls[0].send.device.index
        members = range(self.size) if peer is None else sorted((self.rank, peer))
        with self._locks[self.rank if peer is None else peer]:
            if key not in self._communicators:
                self._made[peer] += 1
                name = f"rocemu {members} {self._made[peer]}"
                place = members.index(self.rank), len(members), key[1]
                self._communicators[key] = Communicator(self._store, name, *place, self._patience)
        self._communicators[key].perform(calls)

    def start_message(self, way: str, tensor: Tensor, peer: int) -> Future[None]:
        """Messages keep their order, and do not hold up those that go the other way."""
        if (way, peer) not in self._couriers:
            self._couriers[way, peer] = ThreadPoolExecutor(1)
        call = Call(way.title(), tensor, tensor, peer=int(peer > self.rank))
        return self._couriers[way, peer].submit(self.perform, call, peer=peer)

    def exchange(self, sent: dict[int, Tensor], received: dict[int, Tensor]) -> None:
        """By peer."""
        sides = ("Send", sent), ("Recv", received)
        self.perform(
            *(Call(way, t, t, peer=peer) for way, side in sides for peer, t in side.items())
        )

    def close(self) -> None:
        for courier in self._couriers.values():
            courier.shutdown(wait=False)
        for communicator in self._communicators.values():
            communicator.close()


COLLECTIVES: dict[str, Callable[..., None]] = {}
"""By c10d's names. They take a `Group` and the operator's other arguments."""


def _collective(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def register(function: Callable[..., None]) -> Callable[..., None]:
        COLLECTIVES.update(dict.fromkeys(names, function))
        return function

    return register


def _listed(tensors: Tensor | Tensors) -> Tensors:
    return [tensors] if isinstance(tensors, Tensor) else tensors


@_collective("allreduce", "allreduce_coalesced")
def _all_reduce(group: Group, tensors: Tensors, reduction: str, sparse: None = None) -> None:
    group.perform(*(Call("AllReduce", tensor, tensor, reduction) for tensor in tensors))


@_collective("barrier")
def _barrier(group: Group, sample: Tensor, ordinals: Sequence[int]) -> None:
    token = torch.zeros(1, device="cpu").cuda(ordinals[0] if ordinals else sample.device)
    group.perform(Call("AllReduce", token, token, "sum"))


@_collective("broadcast")
def _broadcast(group: Group, tensors: Tensors, root: int, root_tensor: int) -> None:
    group.perform(*(Call("Broadcast", tensor, tensor, root=root) for tensor in tensors))


@_collective("reduce")
def _reduce(group: Group, tensors: Tensors, reduction: str, root: int, root_tensor: int) -> None:
    group.perform(*(Call("Reduce", tensor, tensor, reduction, root) for tensor in tensors))


def _between_tensors(
    pattern: str, group: Group, outputs: Any, inputs: Any, *reduction: Any
) -> None:
    pairs = zip(_listed(inputs), _listed(outputs), strict=True)
    group.perform(
        *(Call(pattern, send.contiguous(), receive, *reduction) for send, receive in pairs)
    )


_collective("_allgather_base", "allgather_into_tensor_coalesced")(
    functools.partial(_between_tensors, "AllGather")
)
_collective("_reduce_scatter_base", "reduce_scatter_tensor_coalesced")(
    functools.partial(_between_tensors, "ReduceScatter")
)


@_collective("allgather")
def _all_gather(group: Group, outputs: Sequence[Tensors], inputs: Tensors) -> None:
    (places,), own = outputs, inputs[0].contiguous()
    if len({place.shape for place in places}) > 1:
        sources = (own if root == group.rank else place for root, place in enumerate(places))
        pairs = enumerate(zip(sources, places, strict=True))
        return group.perform(*(Call("Broadcast", *pair, root=root) for root, pair in pairs))
    whole = places[0].new_empty((len(places), *places[0].shape))
    group.perform(Call("AllGather", own, whole))
    for place, part in zip(places, whole, strict=True):
        place.copy_(part)


@_collective("reduce_scatter")
def _reduce_scatter(
    group: Group, outputs: Tensors, inputs: Sequence[Tensors], reduction: str
) -> None:
    (own,), (parts,) = outputs, inputs
    if len({part.shape for part in parts}) == 1:
        return group.perform(Call("ReduceScatter", torch.stack(parts), own, reduction))
    places = (own if root == group.rank else part for root, part in enumerate(parts))
    pairs = enumerate(zip(parts, places, strict=True))
    group.perform(*(Call("Reduce", *pair, reduction, root) for root, pair in pairs))


@_collective("gather")
def _gather(group: Group, outputs: Sequence[Tensors], inputs: Tensors, root: int) -> None:
    group.exchange({root: inputs[0]}, dict(enumerate(outputs[0])) if group.rank == root else {})


@_collective("scatter")
def _scatter(group: Group, outputs: Tensors, inputs: Sequence[Tensors], root: int) -> None:
    group.exchange(dict(enumerate(inputs[0])) if group.rank == root else {}, {root: outputs[0]})


@_collective("alltoall")
def _all_to_all(group: Group, outputs: Tensors, inputs: Tensors) -> None:
    group.exchange(dict(enumerate(inputs)), dict(enumerate(outputs)))


@_collective("alltoall_base")
def _all_to_all_single(group: Group, output: Tensor, own: Tensor, *splits: Sequence[int]) -> None:
    sides = output, own
    if any(not sizes and len(side) % group.size for side, sizes in zip(sides, splits, strict=True)):
        raise ValueError("Tensor's dim 0 does not divide equally across group size")
    if not any(splits):
        return group.perform(Call("AllToAll", own, output))
    pairs = zip(sides, splits, strict=True)
    _all_to_all(
        group, *(side.split(sizes) if sizes else side.chunk(group.size) for side, sizes in pairs)
    )

"""Several emulated GPUs in one machine, and the collectives between them."""

import math
import os
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self, overload

from pytest_rocemu.device.events import Finding
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.errors import KernelFault, RocemuError
from pytest_rocemu.library.buffer import Buffer
from pytest_rocemu.library.device import Device
from pytest_rocemu.runtime.trace import Trace
from pytest_rocemu.targets import Target

Buffers = Sequence[Buffer]

REDUCTIONS = ("sum", "prod", "max", "min", "avg")
REDUCIBLE_TYPES = (
    *("int8", "uint8", "int32", "uint32", "int64", "uint64"),
    *("float16", "bfloat16", "float32", "float64"),
    *("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz"),
)


class _Call(NamedTuple):
    """One rank's call. A buffer that the rank does not have is None."""

    pattern: str
    send: Buffer | None
    receive: Buffer | None
    op: str | None = None
    root: int | None = None
    peer: int | None = None

    def to_message(self, ranks: int) -> tuple[Any, ...]:
        pattern, send, receive, op, root, peer = self
        share = min((b for b in (send, receive) if b is not None), key=lambda b: b.size)
        count = share.size // ranks if pattern == "AllToAll" else share.size
        addresses = (0 if buffer is None else buffer.address for buffer in (send, receive))
        return pattern, *addresses, count, (share.dtype.name, share.dtype.itemsize), op, root, peer


class Node(Sequence[Device]):
    """A sequence of `Device`s with separate memories. It takes a `Device`'s options.

    A collective takes a buffer for each GPU, in order, and runs to its end. Its results are new
    buffers unless `out` gives them; `out=buffers` works in place.
    """

    def __init__(
        self, target: str | os.PathLike[str] | Target, gpus: int = 2, **options: Any
    ) -> None:
        first = Device(target, _gpus=gpus, **options)
        self.target = first.target
        self.devices = (first, *(first.sibling(index) for index in range(1, gpus)))
        self._client = first.client

    @overload
    def __getitem__(self, index: int) -> Device: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Device]: ...
    def __getitem__(self, index: int | slice) -> Device | Sequence[Device]:
        return self.devices[index]

    def __len__(self) -> int:
        return len(self.devices)

    @property
    def dispatches(self) -> list[Dispatch]:
        """The latest launches of all the GPUs, oldest first."""
        return sorted((d for device in self for d in device.dispatches), key=lambda d: d.id)

    @property
    def trace(self) -> Trace | None:
        """Of all the GPUs, if they were opened with `trace`."""
        return self.devices[0].trace

    def enable_peer_access(
        self, gpu: int | Device | None = None, peer: int | Device | None = None
    ) -> None:
        """Let kernels on `gpu` touch the memory of `peer`. None stands for every GPU."""
        self._set_peer_access(gpu, peer, True)

    def disable_peer_access(
        self, gpu: int | Device | None = None, peer: int | Device | None = None
    ) -> None:
        self._set_peer_access(gpu, peer, False)

    def all_reduce(
        self, buffers: Buffers, op: str = "sum", *, out: Buffers | None = None
    ) -> list[Buffer]:
        """Every GPU gets the elementwise reduction."""
        results = self._results(out, self._alike(buffers).shape, buffers[0])
        self._run([_Call("AllReduce", *pair, op) for pair in zip(buffers, results, strict=True)])
        return results

    def reduce(
        self, buffers: Buffers, op: str = "sum", root: int = 0, *, out: Buffer | None = None
    ) -> Buffer:
        """GPU `root` gets the elementwise reduction."""
        root, like = self._index(root), self._alike(buffers)
        result = self._result(out, root, like.shape, like)
        self._run([_Call("Reduce", buffer, result, op, root) for buffer in buffers])
        return result

    def reduce_scatter(
        self, buffers: Buffers, op: str = "sum", *, out: Buffers | None = None
    ) -> list[Buffer]:
        """GPU n gets the n-th part of the reduction, split along the first axis."""
        results = self._results(out, self._part_shape(self._alike(buffers)), buffers[0])
        pairs = zip(buffers, results, strict=True)
        self._run([_Call("ReduceScatter", *pair, op) for pair in pairs])
        return results

    def broadcast(self, buffer: Buffer, *, out: Buffers | None = None) -> list[Buffer]:
        """Every GPU gets a copy."""
        root = self._home(buffer)
        results = self._results(out, buffer.shape, buffer)
        self._run([_Call("Broadcast", buffer, result, root=root) for result in results])
        return results

    def all_gather(self, buffers: Buffers, *, out: Buffers | None = None) -> list[Buffer]:
        """Every GPU gets all the buffers, joined along the first axis."""
        results = self._results(out, self._joined_shape(self._alike(buffers)), buffers[0])
        self._run([_Call("AllGather", *pair) for pair in zip(buffers, results, strict=True)])
        return results

    def gather(self, buffers: Buffers, root: int = 0, *, out: Buffer | None = None) -> Buffer:
        """GPU `root` gets all the buffers, joined along the first axis."""
        root, like = self._index(root), self._alike(buffers)
        result = self._result(out, root, self._joined_shape(like), like)
        self._run([_Call("Gather", buffer, result, root=root) for buffer in buffers])
        return result

    def scatter(self, buffer: Buffer, *, out: Buffers | None = None) -> list[Buffer]:
        """GPU n gets the n-th part, split along the first axis."""
        root = self._home(buffer)
        results = self._results(out, self._part_shape(buffer), buffer)
        self._run([_Call("Scatter", buffer, result, root=root) for result in results])
        return results

    def all_to_all(self, buffers: Buffers, *, out: Buffers | None = None) -> list[Buffer]:
        """GPU n gets the n-th part of every buffer, joined along the first axis."""
        self._part_shape(like := self._alike(buffers))
        results = self._results(out, like.shape, like)
        self._run([_Call("AllToAll", *pair) for pair in zip(buffers, results, strict=True)])
        return results

    def send(self, buffer: Buffer, to: int | Device, *, out: Buffer | None = None) -> Buffer:
        """A copy on GPU `to`, made by a Send and a Recv."""
        gpus = self._home(buffer), self._index(to)
        if gpus[0] == gpus[1]:
            raise RocemuError(f"The buffer is already on GPU {gpus[0]}. Use copy_from().")
        result = self._result(out, gpus[1], buffer.shape, buffer)
        self._run([_Call("Send", buffer, None, peer=1), _Call("Recv", None, result, peer=0)], gpus)
        return result

    def close(self) -> None:
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Node {len(self)} x {self.target.name}{', closed' if self._client.closed else ''}>"

    def _run(self, calls: list[_Call], gpus: Sequence[int] = ()) -> None:
        _check_reduction(calls[0])
        messages = [call.to_message(len(calls)) for call in calls]
        for event in self._client.events_of("communicate", gpus or [*range(len(self))], messages):
            if isinstance(event, Finding) and event.kernel:
                raise KernelFault(event.report)

    def _set_peer_access(
        self, gpu: int | Device | None, peer: int | Device | None, enabled: bool
    ) -> None:
        gpus, peers = (range(len(self)) if g is None else [self._index(g)] for g in (gpu, peer))
        pairs = [(first, second) for first in gpus for second in peers if first != second]
        self._client.request("set_peer_access", pairs, enabled)

    def _index(self, gpu: int | Device) -> int:
        if isinstance(gpu, Device) and gpu.client is self._client:
            return gpu.index
        if isinstance(gpu, Integral) and 0 <= int(gpu) < len(self):
            return int(gpu)
        raise RocemuError(f"{gpu!r} is not one of this node's GPUs, 0 to {len(self) - 1}.")

    def _home(self, buffer: Buffer) -> int:
        if not isinstance(buffer, Buffer) or buffer.storage.allocator.client is not self._client:
            raise RocemuError(
                f"Collectives take this node's buffers, and that {type(buffer).__name__} is not "
                "one. Use node[n].to_device()."
            )
        buffer.storage.view()  # It refuses a freed buffer.
        return buffer.storage.allocator.gpu

    def _one_for_each(self, buffers: Buffers) -> None:
        if not isinstance(buffers, list | tuple) or len(buffers) != len(self):
            raise RocemuError(f"Pass a list of {len(self)} buffers, one on each GPU.")

    def _check_home(self, buffer: Buffer, gpu: int) -> None:
        if (home := self._home(buffer)) != gpu:
            raise RocemuError(f"The buffer of rank {gpu} is on GPU {home}, not on GPU {gpu}.")

    def _alike(self, buffers: Buffers) -> Buffer:
        """The first, once it is known to stand for all."""
        self._one_for_each(buffers)
        first = buffers[0]
        for rank, buffer in enumerate(buffers):
            self._check_home(buffer, rank)
            if (buffer.size, buffer.dtype) != (first.size, first.dtype):
                raise RocemuError(
                    f"The ranks disagree: rank 0 has {first!r}, and rank {rank} has {buffer!r}."
                )
        return first

    def _results(self, out: Buffers | None, shape: tuple[int, ...], like: Buffer) -> list[Buffer]:
        if out is not None:
            self._one_for_each(out)
        return [self._result(out[n] if out else None, n, shape, like) for n in range(len(self))]

    def _result(self, out: Buffer | None, gpu: int, shape: tuple[int, ...], like: Buffer) -> Buffer:
        if out is None:
            return self[gpu].empty(shape, like.dtype)
        self._check_home(out, gpu)
        if (out.size, out.dtype) != (math.prod(shape), like.dtype):
            raise RocemuError(f"out of rank {gpu} is {out!r}; the result is {like.dtype} {shape}.")
        return out

    def _joined_shape(self, part: Buffer) -> tuple[int, ...]:
        rows, *rest = part.shape or (1,)
        return rows * len(self), *rest

    def _part_shape(self, whole: Buffer) -> tuple[int, ...]:
        rows, *rest = whole.shape or (1,)
        if rows % len(self):
            raise RocemuError(f"The first axis of {whole!r} does not divide by {len(self)} GPUs.")
        return rows // len(self), *rest


def _check_reduction(call: _Call) -> None:
    if "Reduce" not in call.pattern or call.send is None:
        return
    if call.op not in REDUCTIONS:
        raise RocemuError(f"op must be one of {', '.join(REDUCTIONS)}: {call.op!r}")
    if call.send.dtype.name not in REDUCIBLE_TYPES:
        raise RocemuError(
            f"RCCL cannot reduce {call.send.dtype}. Use one of {', '.join(REDUCIBLE_TYPES)}."
        )

"""Operators that compute nothing on a GPU either: they move bytes, or size a tensor."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch

from pytest_rocemu.library.gpus import current_gpus
from pytest_rocemu.torch_cuda import graphs, internals, memory
from pytest_rocemu.torch_cuda.memory import HostViews, host_view


def copy_on_host(to: torch.Tensor, source: torch.Tensor) -> None:
    view = HostViews()
    source = view(source)
    memory.expect_overwrite(to)
    view(to).copy_(source)


def copied_by_engine(to: torch.Tensor, source: torch.Tensor, non_blocking: bool) -> bool:
    """Makes the copy, unless it is one for which a GPU launches a kernel."""
    if to.device == source.device and not _is_bytewise(to, source):
        return False
    if capture := graphs.current_capture():
        if not all(side.is_cuda or (non_blocking and side.is_pinned()) for side in (to, source)):
            graphs.refuse_while_capturing("A blocking copy between the host and the GPU")
        sides = to.detach(), source.detach()
        capture.add(lambda: _replay(*sides))
    else:
        _copy(to, source)
    return True


def _replay(to: torch.Tensor, source: torch.Tensor) -> None:
    with internals.BelowAutograd():
        _copy(to, source)


def _copy(to: torch.Tensor, source: torch.Tensor) -> None:
    start = time.monotonic_ns()
    copy_on_host(to, source)
    if (gpus := current_gpus()) and gpus.is_traced:
        sides = (gpus.indices[side.device.index] if side.is_cuda else None for side in (source, to))
        gpus.device(0).client.request("note_copy", *sides, to.nbytes, start)


def _is_bytewise(to: torch.Tensor, source: torch.Tensor) -> bool:
    def facts(tensor: torch.Tensor) -> tuple[Any, ...]:
        return tensor.dtype, tensor.shape, tensor.is_conj(), tensor.is_neg()

    if facts(to) != facts(source):
        return False
    if to.is_contiguous() and source.is_contiguous():
        return True
    return to.stride() == source.stride() and memory.extent(to) == to.nbytes


def _item(tensor: torch.Tensor) -> Any:
    graphs.refuse_while_capturing("Reading a tensor's value")
    return host_view(tensor).item()


def _resize(tensor: torch.Tensor, size: Sequence[int], layout: Any) -> torch.Tensor:
    storage = tensor.untyped_storage()
    needed = (tensor.storage_offset() + torch.Size(size).numel()) * tensor.itemsize
    if 0 not in size and needed > storage.nbytes() and storage.resizable():
        storage.resize_(needed)
    resize = torch.ops.aten.resize_.default
    return internals.call_kernel(resize, "CPU", tensor, size, memory_format=layout)


def _empty(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.set_(tensor.new_empty(0))


PLAIN: dict[str, Callable[..., Any]] = {
    "aten::_local_scalar_dense": _item,
    "aten::resize_": _resize,
    "aten::set_": _empty,
    **{
        f"aten::_use_{library}_ctc_loss{form}": lambda *arguments: False
        for library in ("cudnn", "miopen")
        for form in ("", ".Tensor")
    },
    "aten::record_stream": lambda tensor, stream: None,
    "aten::_efficientzerotensor": lambda size, dtype, layout, device, pin: torch.zeros(
        size, dtype=dtype, device=device
    ),
}

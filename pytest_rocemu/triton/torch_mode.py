"""Letting torch code that was written for a GPU make and pass CPU tensors instead."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from pytest_rocemu.triton.patching import replaced

_IS_CUDA = torch.Tensor.is_cuda.__get__
_NOT_THE_USER = ("torch", "triton", "pytest_rocemu")


@contextlib.contextmanager
def cuda_on_cpu(on_address_taken: Callable[[Any], object]) -> Iterator[None]:
    """`on_address_taken` gets each storage whose `data_ptr()` the user's code asks for."""
    run_backward, set_default = torch.autograd._engine_run_backward, torch.set_default_device

    def backward_in_mode(*args: Any, **kwargs: Any) -> Any:
        # A mode is off inside the calls that it handles, and `backward` calls the user's code.
        with _Mode(on_address_taken):
            return run_backward(*args, **kwargs)

    def set_default_device(device: object) -> None:
        set_default(None if _is_gpu(device) else device)

    with (
        replaced(torch, set_default_device=set_default_device),
        replaced(torch.cuda, device=_OnlyGpu, set_device=_nothing, synchronize=_nothing),
        replaced(torch.autograd, _engine_run_backward=backward_in_mode),
        _Mode(on_address_taken),
    ):
        yield


def _nothing(device: object = None) -> None:
    pass


class _OnlyGpu(torch.cuda.device):
    """Wrappers launch inside `with torch.cuda.device(x.device)`, and there is none to switch to."""

    def __init__(self, device: object) -> None:
        super().__init__(-1)


class _Mode(TorchFunctionMode):
    def __init__(self, on_address_taken: Callable[[Any], object]) -> None:
        super().__init__()
        self._on_address_taken = on_address_taken

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        # A transfer makes a copy, so that what stays on the host does not change with it.
        if func in (torch.Tensor.cuda, torch.Tensor.cpu) and _called_by_user():
            return args[0].clone()
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.to and len(args) > 1 and _is_gpu(args[1]):
            args, kwargs = (args[0], "cpu", *args[2:]), kwargs | _copied(args)
        elif _is_gpu(kwargs.get("device")):
            kwargs = kwargs | {"device": "cpu"} | (_copied(args) if func is torch.Tensor.to else {})
        elif func == _IS_CUDA and _called_by_user():
            return args[0].is_cpu or args[0].is_cuda
        elif func is torch.Tensor.data_ptr and _called_by_user():
            self._on_address_taken(args[0].untyped_storage())
        return func(*args, **kwargs)


def _is_gpu(device: object) -> bool:
    return type(device) is int or (
        isinstance(device, str | torch.device) and str(device).startswith("cuda")
    )


def _copied(args: Sequence[Any]) -> dict[str, bool]:
    """The keyword for `Tensor.to`, unless its place is taken by a positional argument."""
    return {"copy": True} if sum(isinstance(value, bool) for value in args) < 2 else {}


def _called_by_user() -> bool:
    """The libraries themselves must go on seeing CPU tensors for what they are."""
    module = sys._getframe(2).f_globals.get("__name__", "")
    return module.partition(".")[0] not in _NOT_THE_USER

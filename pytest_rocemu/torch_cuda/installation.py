"""Puts the device into torch, once, and keeps torch's idea of the GPUs up to date."""

import contextlib
import functools
from collections.abc import Callable
from typing import NoReturn

import torch

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.gpus import current_gpus
from pytest_rocemu.torch_cuda import internals

_pretence = contextlib.ExitStack()
_followed: list[bool] = []


def follow_current_gpus() -> None:
    gpus, follow = current_gpus(), _install()
    if gpus and not _followed:
        _pretence.enter_context(internals.as_rocm_build())
        _followed.append(True)
    elif not gpus:
        _pretence.close()
        _followed.clear()
        internals.forget_initialization()
    internals.forget_device_count()
    follow()


@functools.cache
def _install() -> Callable[[], None]:
    """A program that never asks for the device must not need what builds it."""
    try:
        if torch.cuda.is_initialized():
            raise RocemuError(
                "This process has used a real GPU through torch, so it cannot have an emulated "
                "one too. Run these tests apart, or hide that GPU with CUDA_VISIBLE_DEVICES=."
            )
        from pytest_rocemu.torch_cuda import bindings
    except RocemuError as error:
        _install_refusal(str(error))
        return lambda: None
    bindings.install()
    return bindings.follow


def _install_refusal(reason: str) -> None:
    if torch.cuda.is_initialized():
        return

    def refuse() -> NoReturn:
        raise RocemuError(reason)

    internals.bind(_cuda_init=refuse, _cuda_getDeviceCount=lambda: int(bool(current_gpus())))
    internals.bind_in_cuda(_cudart=object())

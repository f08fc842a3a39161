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
    if not follow:
        return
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
def _install() -> Callable[[], None] | None:
    """None if torch is using a real GPU. A program that asks for no device needs no compiler."""
    if torch.cuda.is_initialized():
        return None
    try:
        from pytest_rocemu.torch_cuda import bindings
    except RocemuError as error:
        _install_refusal(str(error))
        return lambda: None
    bindings.install()
    return bindings.follow


def _install_refusal(reason: str) -> None:
    """torch still sees the GPUs, so that nothing skips or goes to the CPU in silence."""

    def refuse(*arguments: object) -> NoReturn:
        raise RocemuError(reason)

    def count() -> int:
        return len(gpus.indices) if (gpus := current_gpus()) else 0

    internals.bind(_cuda_init=refuse, _cuda_setDevice=refuse, _cuda_getDeviceCount=count)
    internals.bind_in_cuda(_cudart=object(), _exchange_device=refuse)

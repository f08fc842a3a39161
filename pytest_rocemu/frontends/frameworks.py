"""Gives Triton and torch their GPUs, whenever they are imported, if they ever are."""

import contextlib
import importlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.imports import once_imported
from pytest_rocemu.library.gpus import Gpus
from pytest_rocemu.library.torch_policy import Policy
from pytest_rocemu.torch_cuda import serving_torch

if TYPE_CHECKING:
    from pytest_rocemu.triton import Sweep


def query_variables() -> dict[str, str]:
    """They put `rocm-smi` and its kin on the path, since libraries run those to find the vendor."""
    path = os.pathsep.join([str(Path(__file__).with_name("queries")), *os.get_exec_path()])
    return {"PATH": path, "PYTHON_OF_ROCEMU": sys.executable}


@contextlib.contextmanager
def serving(
    gpus: Gpus, policy: Policy, sweep: Callable[[], "Sweep | None"] = lambda: None
) -> Iterator[None]:
    with serving_torch(gpus, policy), once_imported("triton", lambda: triton_on(gpus, sweep)):
        yield


@contextlib.contextmanager
def triton_on(gpus: Gpus, sweep: Callable[[], "Sweep | None"] = lambda: None) -> Iterator[None]:
    """A Triton that cannot run here can still be imported, as torch and others do unasked."""
    with contextlib.ExitStack() as stack:
        try:
            from pytest_rocemu.triton.activation import serving_triton

            stack.enter_context(serving_triton(gpus, sweep()))
        except RocemuError as error:
            stack.enter_context(_refusing(str(error)))
        yield


@contextlib.contextmanager
def _refusing(reason: str) -> Iterator[None]:
    class Refusal:
        def __getattr__(self, name: str) -> NoReturn:
            raise RocemuError(reason)

    drivers = importlib.import_module("triton.runtime.driver").driver
    before = vars(drivers).copy()
    drivers.set_active(Refusal())
    try:
        yield
    finally:
        vars(drivers).update(before)

"""Python imports this as it starts, through `rocemu.pth`, in a child that is to have GPUs.

Most such children never import torch or Triton, so all else waits until they do.
"""

import atexit
import contextlib
import functools
import importlib.util
import os
import runpy
import sys
from typing import TYPE_CHECKING

from pytest_rocemu.imports import after_import

if TYPE_CHECKING:
    from pytest_rocemu.library.gpus import Gpus

_for_good = contextlib.ExitStack()
_environment = os.environ.copy()


@functools.cache
def _gpus() -> "Gpus | None":
    from pytest_rocemu.frontends.frameworks import query_variables
    from pytest_rocemu.library.gpus import InheritedGpus
    from pytest_rocemu.library.machine import Machine

    machine = Machine.inherited()
    if not machine or _torch_is_for_rocm():
        return None
    os.environ.update(query_variables())
    return InheritedGpus(machine)


def _torch_is_for_rocm() -> bool:
    """Such a build has a device of its own, on the HIP library."""
    spec = importlib.util.find_spec("torch")
    if not (spec and spec.origin):
        return False
    with contextlib.suppress(OSError):
        return bool(
            runpy.run_path(os.path.join(os.path.dirname(spec.origin), "version.py")).get("hip")
        )
    return False


def _serve_torch() -> None:
    from pytest_rocemu.library.torch_policy import Policy
    from pytest_rocemu.torch_cuda import serve_torch_by_default

    if gpus := _gpus():
        serve_torch_by_default(gpus, Policy.inherited(_environment))
        if "ROCEMU_SESSION" in _environment:
            atexit.register(_summarize, os.getpid())


def _serve_triton() -> None:
    from pytest_rocemu.frontends.frameworks import triton_on

    if gpus := _gpus():
        _for_good.enter_context(triton_on(gpus))


def _summarize(pid: int) -> None:
    from pytest_rocemu.library.torch_policy import counts, describe_counts

    if pid == os.getpid() and (line := describe_counts(counts)):
        print(f"rocemu: {line}", file=sys.stderr)


after_import("torch", _serve_torch)
after_import("triton", _serve_triton)
atexit.register(_for_good.close)

"""torch's `cuda` device on emulated GPUs. Nothing here imports torch before its user has.

`shim.cpp` fills torch's C++ slots, and `bindings` its Python ones. Tensors live in the process's
heap (`memory`). Each operator enters at `dispatch`, and goes to `host` or to `emulated`.
"""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import ModuleType

from pytest_rocemu.imports import after_import
from pytest_rocemu.library.gpus import Gpus, in_use, use_by_default
from pytest_rocemu.library.torch_policy import Policy, current_policy, follow_by_default, following
from pytest_rocemu.runtime import journal


@contextlib.contextmanager
def serving_torch(gpus: Gpus, policy: Policy | None = None) -> Iterator[None]:
    """Inside the block, these are torch's GPUs. Without a policy, the enclosing one goes on."""
    with contextlib.ExitStack() as stack:
        stack.callback(lambda: _follow() if _loaded("installation") else None)
        stack.enter_context(in_use(gpus))
        stack.enter_context(following(policy or current_policy()))
        stack.callback(after_import("torch", _follow))
        yield


def serve_torch_by_default(gpus: Gpus, policy: Policy) -> None:
    """For the rest of the process, outside any such block. torch has been imported."""
    if journal.wants("torch"):
        from pytest_rocemu.torch_cuda.journaling import OperatorJournal

        policy.watch = OperatorJournal().watch
    use_by_default(gpus)
    follow_by_default(policy)
    _follow()


def is_installed() -> bool:
    return bool(_loaded("shim"))


def torch_scopes() -> tuple[journal.Scope, ...]:
    """The modules and compiled functions that are running, for a profiler."""
    if not is_installed():
        return ()
    from pytest_rocemu.torch_cuda.journaling import calls_of_python

    return calls_of_python.open_range("").scopes


def current_ordinal() -> int:
    return shim.device() if (shim := _loaded("shim")) else 0


def current_stream(ordinal: int) -> int:
    return shim.stream(ordinal) if (shim := _loaded("shim")) else 0


def submit(work: Callable[[], object]) -> None:
    """Do it now, or add it to the graph that is being captured."""
    graphs = _loaded("graphs")
    if graphs and (capture := graphs.current_capture()):
        capture.add(work)
    else:
        work()


def _follow() -> None:
    from pytest_rocemu.torch_cuda.installation import follow_current_gpus

    follow_current_gpus()


def _loaded(name: str) -> ModuleType | None:
    return sys.modules.get(f"{__name__}.{name}")

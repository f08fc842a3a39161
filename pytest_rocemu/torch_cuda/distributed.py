"""`torch.distributed` on cuda tensors. A process group's calls all go through c10d's operators."""

import functools
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from pytest_rocemu.hip.facts import RCCL_VERSION
from pytest_rocemu.torch_cuda import internals, submit
from pytest_rocemu.torch_cuda.calls import Operator, operator_named
from pytest_rocemu.torch_cuda.collectives import COLLECTIVES, Group
from pytest_rocemu.torch_cuda.memory import HostViews
from pytest_rocemu.torch_cuda.untraced import untraced

c10d = torch._C._distributed_c10d


class ProcessGroupNCCL(distributed.ProcessGroupGloo):
    """torch wants a back end that is written in C++. This one's own methods are never called."""

    class Options:
        is_high_priority_stream = False
        _timeout = timedelta(minutes=10)

        def __init__(self, is_high_priority_stream: bool = False) -> None:
            self.is_high_priority_stream = is_high_priority_stream

    def __init__(self, store: Any, rank: int, size: int, options: Options) -> None:
        unconnected = c10d.ProcessGroupGloo._Options()
        unconnected._devices = [self.create_device(hostname="127.0.0.1", lazy_init=True)]
        unconnected._threads, unconnected._timeout = 1, options._timeout
        super().__init__(store, rank, size, unconnected)
        self.group = Group(store, rank, size, options._timeout.total_seconds())
        # torch keeps only the C++ object.
        _backends.append(self)

    def comm_split_count(self) -> int:
        return 0

    def _is_initialized(self) -> bool:
        return True


_backends: list[ProcessGroupNCCL] = []


def install() -> None:
    module = distributed.distributed_c10d
    module._NCCL_AVAILABLE = True
    module.ProcessGroupNCCL = distributed.ProcessGroupNCCL = ProcessGroupNCCL
    module._DEFAULT_PG_NCCL_TIMEOUT = module.default_pg_nccl_timeout = timedelta(minutes=10)
    module._unregister_process_group = _closing(module._unregister_process_group)
    module._unregister_all_process_groups = _closing(module._unregister_all_process_groups)
    torch.cuda.nccl.version = lambda: RCCL_VERSION
    with warnings.catch_warnings(action="ignore"):  # That torch's own kernels are replaced.
        for name in internals.registered_for("CUDA"):
            if name.startswith("c10d::") and name != "c10d::check_for_nan":
                internals.register(name, functools.partial(_enter, name))


def _closing(unregister: Callable[..., None]) -> Callable[..., None]:
    """This is the last that `destroy_process_group` does."""

    def unregister_and_close(*names: str) -> None:
        unregister(*names)
        alive = distributed.distributed_c10d._world.pg_map if names else ()
        used = [group._get_backend(kind) for group in alive for kind in group._device_types]
        for backend in [each for each in _backends if not any(each is other for other in used)]:
            _backends.remove(backend)
            backend.group.close()

    return unregister_and_close


@untraced
def _enter(name: str, /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    operator = operator_named(name)
    values = operator.bind(args, kwargs)
    named = dict(zip(operator.names, values, strict=True))
    backend = c10d.ProcessGroup.unbox(named["process_group"])._get_backend(torch.device("cuda"))
    with internals.BelowAutograd():
        if not isinstance(backend, ProcessGroupNCCL):
            _on_the_host(operator, values)
        elif operator.base in ("send", "recv"):
            done = backend.group.start_message(operator.base, values[0][0], values[2])
            return c10d.PythonCallbackWork(lambda timeout: done.result() or True).boxed()
        elif collective := COLLECTIVES.get(operator.base):
            if "reduce_op" in named:
                named["reduce_op"] = c10d.ReduceOp.RedOpType(named["reduce_op"].op()).name.lower()
            for unused in "process_group", "async_op", "timeout":
                named.pop(unused, None)
            submit(functools.partial(collective, backend.group, *named.values()))
        else:
            raise RuntimeError(f"Backend nccl does not support {operator.base}")
    future = torch.futures.Future()
    future.set_result(internals.tree_leaves(values[0]))
    work = c10d._create_work_from_future(future).boxed()
    return (values[0], work) if len(internals.schema_of(operator.overload).returns) == 2 else work


def _on_the_host(operator: Operator, values: list[Any]) -> None:
    """Gloo, and any other back end, works in place on device memory."""
    __tracebackhide__ = True
    if operator.base in ("send", "recv", "recv_any_source"):
        raise RuntimeError("Gloo cannot send or receive a cuda tensor. Use nccl, or a CPU tensor.")
    result = operator(internals.tree_map_only(torch.Tensor, HostViews(), values))
    c10d.Work.unbox(result[-1] if isinstance(result, tuple) else result).wait()

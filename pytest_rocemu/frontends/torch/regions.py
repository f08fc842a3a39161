"""The graphs that `torch.compile` finds, forward and backward."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

from functorch.compile import make_boxed_func
from torch import fx

from pytest_rocemu.frontends.torch.decompositions import without_cpu_kernels
from pytest_rocemu.frontends.torch.device import TorchDevice
from pytest_rocemu.frontends.torch.internals import CompileContext, aot_autograd
from pytest_rocemu.frontends.torch.tracing import Unsupported


def compile_region(
    graph: fx.GraphModule, examples: Sequence[Any], find_device: Callable[[], TorchDevice]
) -> Callable[..., Any]:
    """Dynamo keeps the result across tests, so each call finds its device anew."""
    name = f"Torch-Compiled Region: {CompileContext.current_compile_id()}"
    ending = getattr(graph, "compile_subgraph_reason", None)
    graph_break = ending.reason if ending and ending.graph_break else None

    def compiler(name: str) -> Callable[..., Any]:
        def prepare(module: fx.GraphModule, examples: Sequence[Any]) -> Callable[..., Any]:
            return make_boxed_func(
                lambda *args: _run(find_device(), module, args, name, graph_break)
            )

        return prepare

    backend = aot_autograd(fw_compiler=compiler(name), bw_compiler=compiler(f"{name} backward"))
    with without_cpu_kernels():
        return backend(graph, examples)


def _run(
    device: TorchDevice,
    module: fx.GraphModule,
    args: Sequence[Any],
    name: str,
    graph_break: str | None,
) -> Any:
    __tracebackhide__ = True
    if graph_break and not device.is_active:
        device.fall_back(
            "graph break",
            f"What follows {name} would run on the CPU, unless the call is inside "
            f"`with device.activate()`: {graph_break}",
        )
    try:
        with device.operator_range(name):
            return device.run(module, args, {}, name="region")
    except Unsupported as error:
        notice = f"{name} ran one operator at a time: {error}"
    # One operator at a time, which names the culprit, and leaves only that one to the CPU.
    with device.eager():
        results = module(*args)
    warnings.warn(notice, stacklevel=1)
    return results

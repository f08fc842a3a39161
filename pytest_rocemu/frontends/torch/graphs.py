"""Compiling a traced graph through IREE, and calling it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from iree.compiler import ir
from iree.compiler.extras.fx_importer import FxImporter
from torch import fx

from pytest_rocemu.errors import CompileError
from pytest_rocemu.frontends.iree import IreeArray, IreeDevice, IreeFunction
from pytest_rocemu.frontends.iree.compiler import WORKAROUNDS, compile_named
from pytest_rocemu.frontends.torch.internals import pytree, without_dispatch_modes
from pytest_rocemu.frontends.torch.tensors import blank, to_array, to_tensor
from pytest_rocemu.frontends.torch.tracing import Trace, Unsupported, undisturbed


class CompiledGraph:
    """A function of tensors for one set of shapes and types, loaded on one device."""

    def __init__(self, device: IreeDevice, trace: Trace, name: str, flags: Sequence[str]) -> None:
        self.trace = trace
        self.mlir = undisturbed(lambda: _to_mlir(trace.module, name))
        flags = [*_default_flags(trace.module.graph, device.target.arch), *flags]
        self.function: IreeFunction | None = None
        """None if there is nothing to compute."""
        if trace.computed:
            try:
                compiled = compile_named(self.mlir.encode(), name, device.target, flags)
            except CompileError as error:
                raise Unsupported(str(error)) from None
            self.function = device.load(compiled)[name]

    def __call__(self, tensors: Sequence[Any]) -> Any:
        """`IreeArray`s may stand for the tensors that the graph neither changes nor returns."""
        __tracebackhide__ = True
        trace = self.trace
        with without_dispatch_modes(), torch.no_grad():
            arrays = self.function(*self.inputs(tensors)) if self.function else ()
            arrays = arrays if isinstance(arrays, tuple) else (arrays,)
            values = {
                node: to_tensor(array, node.meta["val"])
                for node, array in zip(trace.computed, arrays, strict=True)
            }

            def value_of(node: fx.Node) -> Any:
                if node.op == "placeholder":
                    return tensors[node.meta["index"]]
                return values[node] if node in values else blank(node.meta["val"])

            leaves = pytree.tree_map_only(fx.Node, value_of, trace.results)
            for index, node in trace.updates.items():
                tensors[index].copy_(value_of(node))
        return pytree.tree_unflatten(leaves, trace.structure)

    def inputs(self, tensors: Sequence[torch.Tensor | IreeArray]) -> list[Any]:
        """The arguments of `function`."""
        return pytree.tree_map_only(torch.Tensor, to_array, [tensors[i] for i in self.trace.inputs])


class Specializations:
    """Compiles a function of tensors and constants anew for each kind of call."""

    def __init__(self) -> None:
        self._graphs: dict[Any, CompiledGraph | str] = {}

    def call(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        build: Callable[[Callable[..., Any], list[torch.Tensor]], CompiledGraph],
    ) -> Any:
        __tracebackhide__ = True
        leaves, structure = pytree.tree_flatten((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]

        def of_tensors(*given: torch.Tensor) -> Any:
            supply = iter(given)
            filled = [next(supply) if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
            args, kwargs = pytree.tree_unflatten(filled, structure)
            return function(*args, **kwargs)

        key = function, structure, torch.get_default_dtype(), *map(_kind, leaves)
        if key not in self._graphs:
            try:
                self._graphs[key] = build(of_tensors, tensors)
            except Unsupported as error:
                self._graphs[key] = str(error)
        if isinstance(graph := self._graphs[key], str):
            raise Unsupported(graph)
        return graph(tensors)


def _kind(value: object) -> object:
    if not isinstance(value, torch.Tensor):
        return repr(value)  # Which tells 1 from 1.0 and True, and 0.0 from -0.0.
    strides = value.stride() if value.layout == torch.strided else None
    return value.dtype, value.shape, strides, value.device


def _to_mlir(module: fx.GraphModule, name: str) -> str:
    importer = FxImporter()
    try:
        importer.import_graph_module(module, func_name=name)
    except (NotImplementedError, TypeError, ValueError, KeyError, ir.MLIRError) as error:
        raise Unsupported(f"IREE cannot import it: {error}") from None
    # Without locations, the cache's key does not depend on where the source is.
    return importer.module_op.get_asm(enable_debug_info=False)


def _default_flags(graph: fx.Graph, arch: str) -> list[str]:
    values = pytree.tree_leaves([node.meta.get("val") for node in graph.nodes])
    doubles = {torch.float64, torch.complex128} & {getattr(v, "dtype", None) for v in values}
    return [
        "--iree-input-type=torch",
        f"--iree-input-demote-f64-to-f32={'false' if doubles else 'true'}",
        *WORKAROUNDS.get(arch, ()),
    ]

"""A whole module as one compiled function, with its weights resident on the device."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.frontends.iree import IreeArray, IreeModule
from pytest_rocemu.frontends.torch.graphs import CompiledGraph
from pytest_rocemu.frontends.torch.internals import pytree
from pytest_rocemu.frontends.torch.operators import OperatorDevice
from pytest_rocemu.frontends.torch.tensors import to_array
from pytest_rocemu.frontends.torch.tracing import Unsupported, trace, undisturbed
from pytest_rocemu.progress import step
from pytest_rocemu.torch_cuda.descriptions import describe


class ExportedModule:
    """Call it as the module was called, with tensors of the examples' shapes and types.

    Weights are arguments of the compiled function, so modules of one shape share their code.
    """

    def __init__(
        self,
        device: OperatorDevice,
        module: torch.nn.Module | ExportedProgram,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        name: str,
        flags: Sequence[str],
    ) -> None:
        __tracebackhide__ = True
        self.name = name
        self._device = device
        self._title = type(module).__name__
        with step(f"Tracing {self._title}"):
            program = _program(module, args, kwargs)
            self._call_spec = program.call_spec
            if not args and not kwargs and program.example_inputs:
                args, kwargs = program.example_inputs
            self._keywords = list(kwargs)
            self._examples = pytree.tree_leaves((tuple(args), kwargs))
            self._weights = _weights(program)
            tensors = self._tensors(self._weights, args, kwargs)
            traced = trace(lambda *tensors: self._forward(program, tensors), tensors)
        with step(f"Compiling {self._title} for {device.target.arch}"):
            self._graph = CompiledGraph(device, traced, name, flags)
        with step(f"Uploading {self._title}'s weights"):
            self._resident = self._upload()

    @property
    def mlir(self) -> str:
        """What `iree-compile` was given."""
        return self._graph.mlir

    @property
    def module(self) -> IreeModule:
        """The compiled module, whose one function is `name`."""
        if not self._graph.function:
            raise RocemuError(f"{self._title} computes nothing, so nothing was compiled.")
        return self._graph.function.module

    def inputs(self, *args: Any, **kwargs: Any) -> list[np.ndarray]:
        """The compiled function's arguments for this call, weights included, for IREE's tools."""
        return self._graph.inputs(self._tensors(self._weights, args, kwargs))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        tensors = self._tensors(self._resident, args, kwargs)
        with self._device.operator_range(f"Exported Module: {self._title}"):
            return self._graph(tensors)

    def _tensors(
        self, weights: list[Any], args: Sequence[Any], kwargs: dict[str, Any]
    ) -> list[Any]:
        __tracebackhide__ = True
        if kwargs.keys() == set(self._keywords):
            kwargs = {keyword: kwargs[keyword] for keyword in self._keywords}
        leaves, structure = pytree.tree_flatten((tuple(args), kwargs))
        given, expected = (", ".join(map(describe, values)) for values in (leaves, self._examples))
        if given != expected or structure != self._call_spec.in_spec:
            raise RocemuError(
                f"{self._title} was exported for ({expected}), with the keywords {self._keywords}, "
                f"not for ({given}) with {list(kwargs)}. Export it again for these arguments."
            )
        return [*weights, *(leaf for leaf in leaves if isinstance(leaf, torch.Tensor))]

    def _forward(self, program: ExportedProgram, tensors: Sequence[torch.Tensor]) -> Any:
        supply = iter(tensors)
        slots = [*self._weights, *self._examples]
        inputs = [next(supply) if isinstance(slot, torch.Tensor) else slot for slot in slots]
        by_name = dict(zip(map(_name, program.graph_signature.input_specs), inputs, strict=True))
        results = []
        outputs = program.graph_module(*inputs)
        for spec, value in zip(program.graph_signature.output_specs, outputs, strict=True):
            if spec.kind == OutputKind.USER_OUTPUT:
                results.append(value)
            else:  # A program that was already functionalized returns what it would change.
                by_name[spec.target].copy_(value)
        return pytree.tree_unflatten(results, self._call_spec.out_spec)

    def _upload(self) -> list[torch.Tensor | IreeArray]:
        """Buffers that a call changes or returns stay with the module."""
        traced = self._graph.trace
        returned = [*traced.results, *traced.updates.values()]
        on_host = {getattr(node, "meta", {}).get("index") for node in returned} | {*traced.updates}
        resident: list[torch.Tensor | IreeArray] = list(self._weights)
        tied: dict[int, IreeArray] = {}
        for index in set(range(len(resident))).intersection(traced.inputs) - on_host:
            weight = self._weights[index]
            if id(weight) not in tied:
                tied[id(weight)] = self._device.to_device(to_array(weight))
            resident[index] = tied[id(weight)]
        return resident


def _program(
    module: torch.nn.Module | ExportedProgram, args: Sequence[Any], kwargs: dict[str, Any]
) -> ExportedProgram:
    __tracebackhide__ = True
    if isinstance(module, ExportedProgram):
        return module
    if not isinstance(module, torch.nn.Module):
        raise RocemuError(
            f"Expected a torch.nn.Module or an ExportedProgram, not {type(module).__name__}. "
            "For a function, use torch.compile(function, backend='rocemu')."
        )
    # Export would take one tensor that is passed twice for one argument.
    examples = pytree.tree_map_only(torch.Tensor, torch.Tensor.detach, (tuple(args), kwargs))
    try:
        return undisturbed(lambda: torch.export.export(module, *examples))
    except Exception as error:
        raise Unsupported(f"torch.export refused {type(module).__name__}: {error}") from error


def _weights(program: ExportedProgram) -> list[torch.Tensor]:
    stored = program.state_dict | program.constants
    specs = program.graph_signature.input_specs
    return [stored[_name(spec)] for spec in specs if spec.kind != InputKind.USER_INPUT]


def _name(spec: torch.export.graph_signature.InputSpec) -> str:
    return spec.target or spec.arg.name

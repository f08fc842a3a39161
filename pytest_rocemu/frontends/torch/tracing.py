"""Turning a function of tensors into a graph of static shapes that changes nothing in place."""

import itertools
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import fx
from torch.fx.experimental.proxy_tensor import make_fx

from pytest_rocemu.frontends.torch.decompositions import decompositions, without_cpu_kernels
from pytest_rocemu.frontends.torch.internals import (
    OpOverload,
    enable_python_dispatcher,
    fake_tensor,
    pytree,
    schema_of,
)
from pytest_rocemu.library.torch_policy import Unsupported
from pytest_rocemu.torch_cuda.descriptions import describe

aten = torch.ops.aten
_Result = TypeVar("_Result")
_one_trace_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Trace:
    """`module` takes the tensors at `inputs`, and returns `computed`."""

    module: fx.GraphModule
    inputs: list[int]
    computed: list[fx.Node]
    results: list[Any]
    """The leaves of the function's result: nodes and constants."""
    structure: pytree.TreeSpec
    updates: dict[int, fx.Node]
    """The new contents of the tensors that the function changes."""


def undisturbed(work: Callable[[], _Result]) -> _Result:
    """Run on a new thread, which has none of the caller's modes, autocast or autograd state."""
    with _one_trace_at_a_time, without_cpu_kernels(), ThreadPoolExecutor(1) as thread:
        return thread.submit(torch.no_grad()(work)).result()


def trace(function: Callable[..., Any], tensors: Sequence[torch.Tensor]) -> Trace:
    for tensor in tensors:
        if (
            not (tensor.is_cpu or tensor.is_cuda)
            or tensor.layout != torch.strided
            or tensor.is_quantized
        ):
            kind = f"{tensor.layout} {describe(tensor)} on {tensor.device}"
            raise Unsupported(f"only dense tensors can be uploaded, not {kind}")
    try:
        return undisturbed(lambda: _trace(function, tensors))
    except fake_tensor.DynamicOutputShapeException as error:
        raise Unsupported(f"the shape that {error.func} returns depends on the data") from None
    except fake_tensor.DataDependentOutputException as error:
        raise Unsupported(f"{error.func} needs a tensor's values on the host") from None
    except fake_tensor.UnsupportedOperatorException as error:
        raise Unsupported(f"{error.func} has no kernel but PyTorch's own") from None


def _trace(function: Callable[..., Any], tensors: Sequence[torch.Tensor]) -> Trace:
    structures = []

    def flat(*arguments: torch.Tensor) -> list[Any]:
        leaves, structure = pytree.tree_flatten(function(*arguments))
        structures.append(structure)
        return leaves

    with fake_tensor.FakeTensorMode(allow_non_fake_inputs=True, allow_fallback_kernels=False):
        # New ones, so that the graph holds whichever of a later call's arguments are the same.
        fakes = [
            torch.empty_strided(t.shape, t.stride(), dtype=t.dtype, device=t.device)
            for t in tensors
        ]
        with enable_python_dispatcher():
            module = make_fx(torch.func.functionalize(flat), decompositions())(*fakes)
            if _writes_in_place(module.graph):  # As some of PyTorch's decompositions do.
                module = make_fx(torch.func.functionalize(module), decompositions())(*fakes)
    graph = module.graph
    if _writes_in_place(graph):  # Dead code elimination would drop the write.
        raise Unsupported("it writes in place through an operator with no functional form")
    placeholders = graph.find_nodes(op="placeholder")
    output = graph.output_node()
    updates = _take_updates(graph, placeholders)
    results = pytree.tree_leaves(output.args)
    nodes = [node for node in (*results, *updates.values()) if isinstance(node, fx.Node)]
    computed = [node for node in dict.fromkeys(nodes) if _needs_computing(node)]
    output.args = (tuple(computed),)
    _drop_empty_inputs(graph, placeholders)
    graph.eliminate_dead_code(lambda node: node.op in ("placeholder", "output"))
    _refuse_randomness(graph)
    inputs = [index for index, node in enumerate(placeholders) if node.users]
    for index, node in enumerate(placeholders):
        node.meta["index"] = index
        if not node.users:
            graph.erase_node(node)
    return Trace(module, inputs, computed, results, structures[0], updates)


def _writes_in_place(graph: fx.Graph) -> bool:
    """Apart from the last nodes, which hand an argument its new contents."""
    body = itertools.dropwhile(_is_update, list(graph.nodes)[-2::-1])
    return any(
        isinstance(node.target, OpOverload) and schema_of(node.target).is_mutable for node in body
    )


def _is_update(node: fx.Node) -> bool:
    return node.target is aten.copy_.default and node.all_input_nodes[0].op == "placeholder"


def _needs_computing(node: fx.Node) -> bool:
    return node.op != "placeholder" and node.meta["val"].numel() > 0


def _take_updates(graph: fx.Graph, placeholders: list[fx.Node]) -> dict[int, fx.Node]:
    """Functionalizing leaves a `copy_` into each argument that changed."""
    updates = {}
    for node in filter(_is_update, graph.nodes):
        destination, source = node.all_input_nodes[0], node.all_input_nodes[-1]
        updates[placeholders.index(destination)] = source
        node.replace_all_uses_with(source)
        graph.erase_node(node)
    return updates


def _drop_empty_inputs(graph: fx.Graph, placeholders: list[fx.Node]) -> None:
    """IREE's HIP driver cannot take a tensor with no elements."""
    for node in placeholders:
        value = node.meta["val"]
        if node.users and not value.numel():
            with graph.inserting_after(placeholders[-1]):
                arguments = (list(value.shape), 0), {"dtype": value.dtype}
                empty = graph.call_function(aten.full.default, *arguments)
            node.replace_all_uses_with(empty, propagate_meta=True)


def _refuse_randomness(graph: fx.Graph) -> None:
    for node in graph.nodes:
        if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
            raise Unsupported(
                f"{node.target} draws from PyTorch's generator, which kernels cannot. "
                "Make random tensors beforehand, and call .eval() on modules with dropout"
            )

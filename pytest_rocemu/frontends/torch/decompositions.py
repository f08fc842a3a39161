"""How operators that IREE lacks, or lowers badly, are put in terms of those that it has."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

aten = torch.ops.aten

# PyTorch's own forms of these work in float32 on half-precision input, as its kernels do.
_BEYOND_THE_CORE = (
    aten._log_softmax,
    aten._native_batch_norm_legit,
    aten._native_batch_norm_legit_functional,
    aten._native_batch_norm_legit_no_training,
    aten._softmax,
    aten.addmm,
    aten.gelu,
    aten.native_batch_norm,
    aten.native_group_norm,
    aten.native_layer_norm,
)


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    return {
        **core_aten_decompositions(),
        **get_decompositions(_BEYOND_THE_CORE),
        aten.cat.default: _cat_without_empties,
        aten._assert_tensor_metadata.default: lambda *args, **kwargs: None,
    }


def _cat_without_empties(tensors: Sequence[torch.Tensor], dim: int = 0) -> torch.Tensor:
    kept = [tensor for tensor in tensors if tensor.numel()]
    if len(kept) in (0, len(tensors)):
        return NotImplemented
    dtype = functools.reduce(torch.promote_types, (tensor.dtype for tensor in tensors))
    return torch.cat([tensor.to(dtype) for tensor in kept], dim)

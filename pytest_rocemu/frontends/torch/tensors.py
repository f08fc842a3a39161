"""Tensors as the arrays that IREE takes, and back."""

import ml_dtypes
import numpy as np
import torch

from pytest_rocemu.frontends.torch.internals import is_non_overlapping_and_dense_or_false


def to_array(tensor: torch.Tensor) -> np.ndarray:
    """Without a copy, if the tensor is contiguous."""
    name = str(tensor.dtype).removeprefix("torch.")
    plain = tensor.detach().cpu().resolve_conj().resolve_neg()
    if not hasattr(ml_dtypes, name):
        return plain.numpy()
    bits = plain.view(getattr(torch, f"int{8 * tensor.itemsize}"))
    return bits.numpy().view(getattr(ml_dtypes, name))


def to_tensor(array: np.ndarray, like: torch.Tensor) -> torch.Tensor:
    """A result with the type of `like`, and its strides, on which later views may depend."""
    data = torch.from_numpy(np.require(array.reshape(-1).view(np.uint8), requirements="W"))
    # MLIR's integers have no sign, so the bytes are what counts.
    values = data.view(like.dtype).view(like.shape)
    return blank(like).copy_(values)


def blank(like: torch.Tensor) -> torch.Tensor:
    if is_non_overlapping_and_dense_or_false(like):
        return torch.empty_strided(like.shape, like.stride(), dtype=like.dtype, device=like.device)
    return torch.empty(like.shape, dtype=like.dtype, device=like.device)

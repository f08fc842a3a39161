"""The fused attention operators of a GPU's build, by their definition. This holds in both modes."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pytest_rocemu.torch_cuda import internals
from pytest_rocemu.torch_cuda.gpu_forms import form

_FROM_TOP_LEFT, _FROM_BOTTOM_RIGHT = 1, 2


class _Attention(NamedTuple):
    """Its tensors are [batch, head, position, feature]."""

    query: Tensor
    key: Tensor
    value: Tensor
    scale: float | None
    bias: Tensor | None = None
    causality: int = 0
    window: tuple[int | None, int | None] = (None, None)
    """How far before and after its own place a query sees."""

    def forward(self) -> tuple[Tensor, Tensor]:
        """The result, and the logarithm of each row's sum."""
        scores = self._scores()
        totals = scores.logsumexp(-1)
        result = _weights(scores, totals) @ self._for_each_head(self.value)
        return result.to(self.query.dtype), totals

    def backward(self, gradient: Tensor) -> tuple[Tensor, ...]:
        """For the query, the key, the value and the bias."""
        scores, gradient = self._scores(), gradient.float()
        weights = _weights(scores, scores.logsumexp(-1))
        pulls = gradient @ self._for_each_head(self.value).mT
        of_scores = weights * (pulls - (weights * pulls).sum(-1, keepdim=True))
        of_query = of_scores @ self._for_each_head(self.key) * self._factor
        shared = of_scores.mT @ self.query.float() * self._factor, weights.mT @ gradient
        summed = (each.unflatten(1, (self.key.shape[1], -1)).sum(2) for each in shared)
        return tuple(each.to(self.query.dtype) for each in (of_query, *summed, of_scores))

    @property
    def _factor(self) -> float:
        return self.query.shape[-1] ** -0.5 if self.scale is None else self.scale

    def _for_each_head(self, tensor: Tensor) -> Tensor:
        return tensor.float().repeat_interleave(self.query.shape[1] // tensor.shape[1], 1)

    def _scores(self) -> Tensor:
        scores = self.query.float() @ self._for_each_head(self.key).mT * self._factor
        rows, columns = scores.shape[-2:]
        own = 0 if self.causality == _FROM_TOP_LEFT else columns - rows
        before, after = self.window[0], 0 if self.causality else self.window[1]
        seen = scores.new_ones((rows, columns), dtype=torch.bool)
        if before is not None and before >= 0:
            seen = seen.triu(own - before)
        if after is not None and after >= 0:
            seen = seen.tril(own + after)
        return (scores if self.bias is None else scores + self.bias).masked_fill(~seen, -math.inf)


def _weights(scores: Tensor, totals: Tensor) -> Tensor:
    """A query that sees nothing gives zeros."""
    return (scores - totals.masked_fill(totals == -math.inf, 0)[..., None]).exp()


def _refuse(**features: Any) -> None:
    for name, value in features.items():
        if isinstance(value, Tensor) or value:
            raise NotImplementedError(
                f"The emulator's fused attention has no {name}. "
                "Use torch.nn.functional.scaled_dot_product_attention."
            )


def _swapped(*tensors: Tensor) -> Any:
    """Between heads first and positions first."""
    return [tensor.transpose(1, 2) for tensor in tensors]


def _by_position(query: Tensor, key: Tensor, value: Tensor, *options: Any) -> _Attention:
    query, key, value = _swapped(query, key, value)
    return _Attention(query, key, value, *options)


def _no_state(like: Tensor) -> list[Tensor]:
    return [like.new_zeros((), dtype=torch.int64) for _ in range(2)]


@form("_scaled_dot_product_efficient_attention")
def _efficient(query: Tensor, key: Tensor, value: Tensor, bias: Any, *options: Any) -> Any:
    _, dropout, is_causal, scale = options
    _refuse(dropout=dropout)
    return *_Attention(query, key, value, scale, bias, is_causal).forward(), *_no_state(query)


@form("_scaled_dot_product_efficient_attention_backward")
def _efficient_backward(
    gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, *rest: Any
) -> Any:
    bias, *_, dropout, wanted, is_causal, scale = rest
    _refuse(dropout=dropout)
    found = _Attention(query, key, value, scale, bias, is_causal).backward(gradient)
    return *found[:3], found[3] if bias is not None and wanted[3] else None


@form("_efficient_attention_forward")
def _efficient_by_position(query: Tensor, key: Tensor, value: Tensor, bias: Any, *rest: Any) -> Any:
    starts, _, _, _, dropout, causality, _, scale, lengths, window = rest
    _refuse(dropout=dropout, packed_sequences=starts, key_lengths=lengths, window=window)
    result, totals = _by_position(query, key, value, scale, bias, causality).forward()
    return *_swapped(result), totals, *_no_state(query), query.shape[1], key.shape[1]


@form("_efficient_attention_backward")
def _efficient_by_position_backward(gradient: Tensor, *arguments: Any) -> Any:
    query, key, value, bias, _, starts, *_, dropout, _, _, causality, of_bias = arguments[:15]
    scale, _, window, _ = arguments[15:]
    _refuse(dropout=dropout, packed_sequences=starts, window=window)
    attention = _by_position(query, key, value, scale, bias, causality)
    found = attention.backward(*_swapped(gradient))
    return *_swapped(*found[:3]), found[3] if of_bias else None


@form("_scaled_dot_product_flash_attention")
def _flash(query: Tensor, key: Tensor, value: Tensor, *options: Any) -> Any:
    dropout, is_causal, wants_mask, scale = options
    _refuse(dropout=dropout, debug_mask=wants_mask)
    results = _Attention(query, key, value, scale, None, is_causal * _FROM_BOTTOM_RIGHT).forward()
    return *results, None, None, query.shape[2], key.shape[2], *_no_state(query), query.new_empty(0)


@form("_scaled_dot_product_flash_attention_backward")
def _flash_backward(gradient: Tensor, query: Tensor, key: Tensor, value: Tensor, *rest: Any) -> Any:
    *_, dropout, is_causal, _, _, scale = rest
    _refuse(dropout=dropout)
    attention = _Attention(query, key, value, scale, None, is_causal * _FROM_BOTTOM_RIGHT)
    return attention.backward(gradient)[:3]


@form("_flash_attention_forward")
def _flash_by_position(query: Tensor, key: Tensor, value: Tensor, starts: Any, *rest: Any) -> Any:
    _, _, _, dropout, is_causal, wants_mask, scale, before, after, lengths, slopes, *_ = rest
    _refuse(dropout=dropout, packed_sequences=starts, debug_mask=wants_mask)
    _refuse(key_lengths=lengths, alibi=slopes)
    options = scale, None, is_causal * _FROM_BOTTOM_RIGHT, (before, after)
    result, totals = _by_position(query, key, value, *options).forward()
    return *_swapped(result), totals, *_no_state(query), query.new_empty(0)


@form("_flash_attention_backward")
def _flash_by_position_backward(gradient: Tensor, *arguments: Any) -> Any:
    query, key, value, _, _, starts, *_, dropout, is_causal, _, _, scale, before, after = arguments
    _refuse(dropout=dropout, packed_sequences=starts)
    options = scale, None, is_causal * _FROM_BOTTOM_RIGHT, (before, after)
    found = _by_position(query, key, value, *options).backward(*_swapped(gradient))
    return tuple(_swapped(*found[:3]))


def choose_the_plain_form() -> None:
    """The CUDA build would ask a real GPU which of its fused kernels to use."""

    def attention(
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attn_mask: Tensor | None = None,
        *rest: Any,
        **options: Any,
    ) -> Tensor:
        if not query.dtype == key.dtype == value.dtype:
            raise RuntimeError("Expected query, key, and value to have the same dtype")
        if attn_mask is not None and attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, 0.0, -torch.inf).to(query.dtype)
        plain = torch.ops.aten._scaled_dot_product_attention_math
        return plain(query, key, value, attn_mask, *rest, **options)[0]

    if "aten::_fused_sdp_choice" in internals.registered_for("CUDA"):
        for key in "CUDA", "AutogradCUDA":
            internals.register("aten::scaled_dot_product_attention", attention, key)

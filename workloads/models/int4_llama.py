"""A Llama with float16 activations and int4 weights, as a prefill and a decode function."""

from __future__ import annotations

import dataclasses
import re
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from pytest_rocemu.errors import RocemuError

NORM_EPSILON = 1e-5
ROPE_BASE = 10_000.0


@dataclass(frozen=True)
class Dimensions:
    vocabulary: int = 256
    hidden: int = 128
    intermediate: int = 256
    heads: int = 4
    layers: int = 2
    group: int = 32
    """How many weights share a scale and a zero point."""
    prompt: int = 8
    context: int = 16
    """The positions that the KV cache has room for."""

    @classmethod
    def parse(cls, text: str) -> Dimensions:
        """Read `hidden=512,layers=4`. A `7b` among the changes stands for Llama-2-7B's."""
        largest, sizes = dataclasses.asdict(LLAMA_2_7B), dataclasses.asdict(cls())
        for change in text.lower().replace(",", " ").split():
            name, _, value = change.partition("=")
            if change == "7b":
                sizes |= {name: largest[name] for name in largest.keys() - {"prompt", "context"}}
            elif re.fullmatch("[1-9][0-9]{0,8}", value) and int(value) <= largest.get(name, 0):
                sizes[name] = int(value)
            else:
                limits = ", ".join(f"{name}={size}" for name, size in largest.items())
                raise RocemuError(f"Cannot use {change!r}. Give 7b, or sizes up to {limits}.")
        return cls(**sizes)

    def __post_init__(self) -> None:
        if self.group % 2 or self.hidden % self.group or self.intermediate % self.group:
            raise RocemuError("group must be even, and divide hidden and intermediate.")
        if self.hidden % (2 * self.heads):
            raise RocemuError("hidden must be a multiple of twice the heads.")
        if self.prompt >= self.context:
            raise RocemuError("context must be longer than prompt.")


LLAMA_2_7B = Dimensions(32_000, 4096, 11_008, 32, 32, group=128, prompt=4095, context=4096)


class Int4Linear(nn.Module):
    """Two seeded weights to a byte, the first in the low half."""

    def __init__(self, inputs: int, outputs: int, group: int) -> None:
        super().__init__()
        groups = (outputs, inputs // group)
        self.packed = nn.Buffer(torch.randint(256, (*groups, group // 2), dtype=torch.uint8))
        self.zeros = nn.Buffer((7 + torch.rand(*groups, 1)).half())
        self.scales = nn.Buffer(((0.15 + 0.1 * torch.rand(*groups, 1)) / inputs**0.5).half())

    def weight(self) -> Tensor:
        shifts = 4 * torch.arange(2, dtype=torch.int32)
        levels = (self.packed[..., None].int() >> shifts) & 15
        return ((levels.flatten(2).half() - self.zeros) * self.scales).flatten(1)

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight())


class Norm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Buffer((1 + 0.1 * torch.randn(width)).half())

    def forward(self, x: Tensor) -> Tensor:
        return functional.rms_norm(x.float(), x.shape[-1:], eps=NORM_EPSILON).half() * self.weight


class Layer(nn.Module):
    def __init__(self, size: Dimensions) -> None:
        super().__init__()
        self.heads = size.heads
        self.attention_norm, self.mlp_norm = Norm(size.hidden), Norm(size.hidden)
        self.query, self.key, self.value, self.out = (
            Int4Linear(size.hidden, size.hidden, size.group) for _ in range(4)
        )
        self.gate = Int4Linear(size.hidden, size.intermediate, size.group)
        self.up = Int4Linear(size.hidden, size.intermediate, size.group)
        self.down = Int4Linear(size.intermediate, size.hidden, size.group)

    def forward(self, x: Tensor, positions: Tensor, cache: Tensor) -> tuple[Tensor, Tensor]:
        """`x` is [token, hidden], and `cache` is [key or value, head, position, feature]."""
        normed = self.attention_norm(x)
        query, key, value = (
            project(normed).unflatten(1, (self.heads, -1)).transpose(0, 1)
            for project in (self.query, self.key, self.value)
        )
        cache = cache.index_copy(2, positions, torch.stack([_rotate(key, positions), value]))
        scores = (_rotate(query, positions) @ cache[0].mT).float() / query.shape[-1] ** 0.5
        ahead = torch.arange(cache.shape[2]) > positions[:, None]
        attention = scores.masked_fill(ahead, -torch.inf).softmax(-1).half()
        x = x + self.out((attention @ cache[1]).transpose(0, 1).flatten(1))
        normed = self.mlp_norm(x)
        return x + self.down(functional.silu(self.gate(normed)) * self.up(normed)), cache


def _rotate(x: Tensor, positions: Tensor) -> Tensor:
    first, second = x.float().chunk(2, -1)
    pairs = first.shape[-1]
    angles = positions[:, None] * ROPE_BASE ** (torch.arange(pairs) / -pairs)
    cos, sin = angles.cos(), angles.sin()
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).half()


class Decode(nn.Module):
    """Tokens, their positions and the KV cache give the next token's logits and the new cache."""

    def __init__(self, size: Dimensions) -> None:
        super().__init__()
        self.cache_shape = (size.layers, 2, size.heads, size.context, size.hidden // size.heads)
        with torch.random.fork_rng(devices=()):
            torch.manual_seed(0)
            self.embedding = nn.Buffer(torch.randn(size.vocabulary, size.hidden).half())
            self.layers = nn.ModuleList(Layer(size) for _ in range(size.layers))
            self.norm = Norm(size.hidden)
            self.head = Int4Linear(size.hidden, size.vocabulary, size.group)

    def forward(self, tokens: Tensor, positions: Tensor, cache: Tensor) -> tuple[Tensor, Tensor]:
        x, updated = functional.embedding(tokens, self.embedding), []
        for layer, past in zip(self.layers, cache, strict=True):
            x, present = layer(x, positions, past)
            updated.append(present)
        return self.head(self.norm(x[-1:]))[0], torch.stack(updated)


class Prefill(nn.Module):
    """The prompt gives the first token's logits and the KV cache."""

    def __init__(self, decode: Decode) -> None:
        super().__init__()
        self.decode = decode

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        empty = torch.zeros(self.decode.cache_shape, dtype=torch.float16)
        return self.decode(tokens, torch.arange(len(tokens)), empty)

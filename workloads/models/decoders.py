"""Transformers' own OPT and Llama with seeded weights, and greedy generation for any such model."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from transformers import AutoModelForCausalLM, LlamaConfig, OPTConfig

PROMPT = "The capital of France is"
OPT_PROMPT_IDS = [2, 133, 812, 9, 1470, 16]
"""What stands for `PROMPT` when OPT's tokenizer cannot be had."""

_SMALL: dict[str, Any] = {
    "vocab_size": 256,
    "hidden_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 32,
}
TWO_LAYERS = {
    "opt": OPTConfig(**_SMALL, ffn_dim=128, word_embed_proj_dim=64, init_std=0.1),
    "llama": LlamaConfig(
        **_SMALL, intermediate_size=176, num_key_value_heads=2, initializer_range=0.1
    ),
}
OPT_125M = OPTConfig()


class Logits(nn.Module):
    """A causal language model as a function from token ids to every position's logits."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=ids, use_cache=False).logits


def seeded(config: Any) -> nn.Module:
    """In float16, with eager attention."""
    with torch.random.fork_rng(devices=()), torch.no_grad():
        torch.manual_seed(0)
        model = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
        # Biases start as zeros and gains as ones, which would hide a kernel that ignores them.
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.02 * torch.randn_like(parameter)
    return model.half().eval().requires_grad_(False)


def window(prompt: list[int], new_tokens: int) -> torch.Tensor:
    """The prompt with room for what follows. No position looks ahead, so one shape serves all."""
    return torch.tensor([prompt + [0] * (new_tokens - 1)])


def generate(
    logits_of: Callable[[torch.Tensor], torch.Tensor], prompt: list[int], new_tokens: int
) -> list[int]:
    tokens = list(prompt)
    for remaining in range(new_tokens, 0, -1):
        tokens.append(int(logits_of(window(tokens, remaining))[0, len(tokens) - 1].argmax()))
    return tokens[len(prompt) :]

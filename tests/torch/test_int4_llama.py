"""The suite compares the int4 Llama with itself on the CPU. This shows that it is a Llama."""

import dataclasses

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.plugin import require_module

require_module("torch", extra="models")
require_module("transformers", extra="models")

# ruff: noqa: E402
import torch
from transformers import LlamaConfig, LlamaForCausalLM

from pytest_rocemu.workloads.models.int4_llama import NORM_EPSILON, Decode, Dimensions, Prefill

LAYER_NAMES = {
    "input_layernorm": "attention_norm",
    "post_attention_layernorm": "mlp_norm",
    **{f"self_attn.{name[0]}_proj": name for name in ("query", "key", "value", "out")},
    **{f"mlp.{name}_proj": name for name in ("gate", "up", "down")},
}


def weight_of(module):
    if not hasattr(module, "packed"):
        return module.weight
    levels = torch.stack([module.packed % 16, module.packed // 16], -1).flatten(2).float()
    return ((levels - module.zeros) * module.scales).flatten(1)


def test_prefill_and_decode_agree_with_transformers():
    size = Dimensions()
    decode = Decode(size)
    config = LlamaConfig(
        vocab_size=size.vocabulary,
        hidden_size=size.hidden,
        intermediate_size=size.intermediate,
        num_hidden_layers=size.layers,
        num_attention_heads=size.heads,
        rms_norm_eps=NORM_EPSILON,
    )
    llama = LlamaForCausalLM(config).requires_grad_(False)
    llama.load_state_dict(
        {
            "model.embed_tokens.weight": decode.embedding,
            "model.norm.weight": decode.norm.weight,
            "lm_head.weight": weight_of(decode.head),
            **{
                f"model.layers.{number}.{theirs}.weight": weight_of(getattr(layer, ours))
                for number, layer in enumerate(decode.layers)
                for theirs, ours in LAYER_NAMES.items()
            },
        }
    )
    tokens = torch.randint(size.vocabulary, (9,))
    first, cache = Prefill(decode)(tokens[:8])
    second, _ = decode(tokens[8:], torch.tensor([8]), cache)
    expected = llama(tokens[None]).logits[0, 7:]
    torch.testing.assert_close(torch.stack([first, second]).float(), expected, rtol=0, atol=0.02)


def test_dimensions_go_up_to_llama_2_7b():
    assert Dimensions.parse("Layers=3, hidden=64") == Dimensions(layers=3, hidden=64)
    assert dataclasses.astuple(Dimensions.parse("7B"))[:5] == (32000, 4096, 11008, 32, 32)


@pytest.mark.parametrize(
    "text", ["layers=33", "layers=0", "layers", "width=4", "hidden=100", "heads=3", "prompt=16"]
)
def test_impossible_dimensions_are_refused(text):
    with pytest.raises(RocemuError, match=text.partition("=")[0]):
        Dimensions.parse(text)

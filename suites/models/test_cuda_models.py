"""Models that are moved to `cuda` and run as they would on a GPU, with emulated operators."""

import copy

import pytest

from pytest_rocemu.plugin import missing_tool, require_module
from pytest_rocemu.workloads.models import hub

torch = require_module("torch", extra="models")
require_module("transformers", extra="models")

from pytest_rocemu.workloads.models import decoders  # noqa: E402

NEW_TOKENS = 4


@pytest.fixture
def cuda(rocemu_torch):
    """Only the operators of cuda tensors are emulated, so the references stay on the CPU."""
    with rocemu_torch.emulating():
        yield rocemu_torch
    assert rocemu_torch.dispatches and not rocemu_torch.fallbacks


@pytest.mark.parametrize("architecture", ["opt", "llama"])
def test_a_training_step(cuda, architecture):
    reference = decoders.seeded(decoders.TWO_LAYERS[architecture]).float().requires_grad_()
    model, ids = copy.deepcopy(reference).cuda(), torch.tensor([[2, 133, 44, 9, 190, 16]] * 2)
    results = []
    for each in model, reference:
        loss = each(ids.to(each.device), labels=ids.to(each.device)).loss
        loss.backward()
        torch.optim.SGD(each.parameters(), lr=0.1).step()
        results.append([loss, *((weight, weight.grad) for weight in each.parameters())])
    torch.testing.assert_close(*results, rtol=1e-3, atol=1e-5, check_device=False)


@pytest.mark.postsubmit
@pytest.mark.very_expensive
@pytest.mark.parametrize(
    ("name", "dtype"), [(hub.SMOLLM2, "float16"), (hub.GPT2, "float32")], ids=["smollm2", "gpt2"]
)
def test_pretrained_generation(cuda, source, name, dtype):
    try:
        model, tokenizer = source(name).load(getattr(torch, dtype))
    except hub.Unavailable as error:
        missing_tool(str(error))
    prompt = tokenizer(decoders.PROMPT, return_tensors="pt")
    options = {"max_new_tokens": NEW_TOKENS, "do_sample": False}
    expected = model.generate(**prompt, **options)
    assert model.to("cuda").generate(**prompt.to("cuda"), **options).tolist() == expected.tolist()

import pytest

from pytest_rocemu.plugin import missing_tool, require_module
from pytest_rocemu.progress import step
from pytest_rocemu.workloads.models import hub

torch = require_module("torch", extra="models")
require_module("transformers", extra="models")

from pytest_rocemu.workloads.models import decoders  # noqa: E402
from pytest_rocemu.workloads.models.int4_llama import Decode, Dimensions, Prefill  # noqa: E402

NEW_TOKENS = 4


def full_size(test):
    return pytest.mark.postsubmit(pytest.mark.very_expensive(test))


def load(source, dtype):
    try:
        return source.load(getattr(torch, dtype))
    except hub.Unavailable as error:
        missing_tool(str(error))


def assert_close(actual, expected):
    """To 1% of the largest value: float16 rounds at other places in fused kernels."""
    assert actual.isfinite().all()
    torch.testing.assert_close(actual, expected, rtol=0, atol=0.01 * float(expected.abs().max()))


@pytest.mark.parametrize("architecture", ["opt", "llama"])
def test_two_layers(rocemu_torch, architecture):
    model = decoders.Logits(decoders.seeded(decoders.TWO_LAYERS[architecture]))
    ids = torch.tensor([[2, 133, 44, 9, 190, 16]])
    assert_close(rocemu_torch.export(model, ids)(ids), model(ids))


@full_size
@pytest.mark.parametrize("opt_weights", ["pretrained", "seeded"], ids="weights={}".format)
def test_opt_125m(request, rocemu_torch, source, opt_weights):
    request.node.user_properties.append(("weights", opt_weights))
    if opt_weights == "seeded":
        opt, prompt = decoders.seeded(decoders.OPT_125M), decoders.OPT_PROMPT_IDS
    else:
        opt, tokenizer = load(source(hub.OPT), "float16")
        prompt = tokenizer.encode(decoders.PROMPT)
    model, ids = decoders.Logits(opt).requires_grad_(False), torch.tensor([prompt])
    exported = rocemu_torch.export(model, ids)
    with step("OPT-125M's forward pass"):
        logits, expected = exported(ids), model(ids)
    assert_close(logits, expected)
    assert logits[0, -1].argmax() == expected[0, -1].argmax()


@full_size
@pytest.mark.parametrize(
    ("name", "dtype"), [(hub.SMOLLM2, "float16"), (hub.GPT2, "float32")], ids=["smollm2", "gpt2"]
)
def test_pretrained_first_tokens(request, rocemu_torch, source, name, dtype):
    model, tokenizer = load(source(name), dtype)
    prompt = tokenizer.encode(decoders.PROMPT)
    exported = rocemu_torch.export(decoders.Logits(model), decoders.window(prompt, NEW_TOKENS))
    with step(f"Generating with {name}"):
        tokens = decoders.generate(exported, prompt, NEW_TOKENS)
    request.node.user_properties.append(("generated", tokenizer.decode(tokens)))
    expected = model.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS, do_sample=False)
    assert prompt + tokens == expected[0].tolist()


@pytest.mark.plat_rdna3_rocm
@pytest.mark.unstable_linalg
@pytest.mark.parametrize(
    "changes",
    [
        pytest.param("", id="small", marks=pytest.mark.presubmit),
        pytest.param(
            "7b,layers=1",
            id="one_layer_of_7b",
            marks=[pytest.mark.postsubmit, pytest.mark.very_expensive],
        ),
    ],
)
def test_int4_llama(request, rocemu_torch, rocemu_iree_benchmark, changes):
    size = Dimensions.parse(f"{changes},{request.config.getoption('rocemu_llama')}")
    decode = Decode(size)

    def run(name, model, *arguments):
        exported = rocemu_torch.export(model, arguments, name=name)
        with step(f"Running {name}"):
            results = exported(*arguments)
            for actual, expected in zip(results, model(*arguments), strict=True):
                assert_close(actual, expected)
        with step(f"Benchmarking {name}"):
            benchmark = rocemu_iree_benchmark(exported.module, name, *exported.inputs(*arguments))
        # The tool prints no results, so it has to have done the work of the call that was checked.
        timed = [each for each in benchmark.dispatches if "_initializer_" not in each.kernel]
        assert work_of(timed) == work_of(rocemu_torch.operators[-1].dispatches) != []
        request.node.user_properties.append((f"{name}_seconds", benchmark.seconds))
        return results

    prompt = torch.arange(size.prompt) * 37 % size.vocabulary
    logits, cache = run("prefill", Prefill(decode), prompt)
    run("decode", decode, logits.argmax()[None], torch.tensor([size.prompt]), cache)


def work_of(dispatches):
    return sorted((each.kernel, each.grid, each.instructions) for each in dispatches)

"""Models on torch's cuda device, with emulated operators, as a script under `rocemu run` has it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, GPT2Config, LogitsProcessorList

from benchmarks.measuring import Figure, best_time
from pytest_rocemu.library.gpus import Gpus
from pytest_rocemu.library.torch_policy import EMULATED, Policy
from pytest_rocemu.targets import find_target
from pytest_rocemu.torch_cuda import serving_torch
from pytest_rocemu.workloads.models import decoders

TOKENS = 20
ONE_TOKEN = f"""
import sys, torch
from transformers import AutoTokenizer, OPTForCausalLM
model = OPTForCausalLM.from_pretrained(sys.argv[1], attn_implementation="eager").to("cuda")
with torch.no_grad():
    logits = model(torch.tensor([{decoders.OPT_PROMPT_IDS}]).to("cuda")).logits
assert not logits.isnan().sum().item() + logits.isinf().sum().item()
"""


def measure(target: str) -> Iterator[Figure]:
    yield from one_token(target)
    yield from decoding(target)


def one_token(target: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        decoders.seeded(decoders.OPT_125M).save_pretrained(weights := Path(folder, "opt"))
        command = [sys.executable, "-m", "pytest_rocemu.cli", "run", "--target", target, "--"]
        command += [sys.executable, "-c", ONE_TOKEN, str(weights)]
        environment = os.environ | {"ROCEMU_CACHE_DIR": str(Path(folder, "cache"))}

        def run() -> None:
            subprocess.run(command, env=environment, check=True, capture_output=True)

        started = time.perf_counter()
        run()
        yield Figure(
            "OPT-125M on cuda, a whole script, empty caches", time.perf_counter() - started, 45
        )
        yield Figure("the same, warm", best_time(run, 1), 15)


def decoding(target: str) -> Iterator[Figure]:
    model, loaded, times = AutoModelForCausalLM.from_config(GPT2Config()).eval(), [], []

    def note(ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        loaded.append(gpus.loaded_kernels)
        times.append(time.perf_counter())
        return scores

    with Gpus(find_target(target)) as gpus, serving_torch(gpus, Policy(EMULATED)):
        model.cuda().generate(
            torch.tensor([decoders.OPT_PROMPT_IDS], device="cuda"),
            min_new_tokens=TOKENS,
            max_new_tokens=TOKENS,
            logits_processor=LogitsProcessorList([note]),
        )
        later = gpus.loaded_kernels - loaded[1]
    yield Figure(
        f"GPT-2 on cuda, kernels compiled after the second of {TOKENS} tokens", later, 0, unit=""
    )
    yield Figure("its time for each later token", (times[-1] - times[1]) / (TOKENS - 2), None)

"""OPT-125M's forward pass on six tokens, with seeded weights, compilation apart."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import torch

from benchmarks.measuring import Figure, best_time
from pytest_rocemu.frontends.iree.process import cpu_ticks
from pytest_rocemu.frontends.torch import TorchDevice
from pytest_rocemu.workloads.models import decoders

REPEATS = 2


def cpu_seconds(pid: int) -> float:
    return cpu_ticks(pid) / os.sysconf("SC_CLK_TCK")


def peak_gigabytes(pid: int) -> float:
    kibibytes = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e9


def measure(target: str) -> Iterator[Figure]:
    model = decoders.Logits(decoders.seeded(decoders.OPT_125M))
    ids = torch.tensor([decoders.OPT_PROMPT_IDS])
    with TorchDevice(target, threads=2) as device:
        exported, emulator = device.export(model, ids), device.emulator_pid
        Path(f"/proc/{emulator}/clear_refs").write_text("5")  # Forget earlier benchmarks' peak.
        torch.testing.assert_close(exported(ids), model(ids), rtol=0, atol=0.03)
        before = cpu_seconds(emulator)
        seconds = best_time(lambda: exported(ids), REPEATS)
        spent = (cpu_seconds(emulator) - before) / (REPEATS + 1)
        yield Figure("OPT-125M forward pass, 2 threads", seconds, 10)
        yield Figure("OPT-125M forward pass, emulator's CPU time", spent, 20)
        yield Figure("OPT-125M, emulator's peak memory", peak_gigabytes(emulator), 3, unit="GB")

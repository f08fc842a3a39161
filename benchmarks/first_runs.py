"""What code costs the first time that we see it."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.everyday import KERNELS, on_emulator
from benchmarks.measuring import Figure, allowance, best_time, best_times, settle, wall_time
from pytest_rocemu import Device
from pytest_rocemu.workloads.triton.references import normal

_TRANSLATIONS = "host", "templates", "recipes"  # The cache's other sections are the compilers'.
_LENGTH, _WIDTH, _SLOPE = 128, 64, 0.125


def everyday_first_and_warm(target: str) -> tuple[float, float]:
    with Device(target, threads=1) as device:
        launches = [on_emulator(device, name)[0] for name in KERNELS]
        first = sum(map(wall_time, launches))
        settle(*launches)
        return first, sum(map(best_time, launches))


def attention_launch_and_compilation(target: str) -> tuple[float, float]:
    from benchmarks.attention import sloped_attention
    from pytest_rocemu.triton import activate

    inputs = [normal(seed, (_LENGTH, _WIDTH), np.float16) for seed in range(3)]
    with Device(target, threads=1) as device, activate(device):
        out, grid = device.zeros((_LENGTH, _WIDTH), np.float32), (_LENGTH // 64,)
        arguments = *map(device.to_device, inputs), out, _SLOPE, _LENGTH, _WIDTH
        compilation = wall_time(lambda: sloped_attention.warmup(*arguments, grid=grid))
        started = time.perf_counter()
        sloped_attention[grid](*arguments)
        result = out.numpy()
        launch = time.perf_counter() - started
    (q, k, v), places = (each.astype(float) for each in inputs), np.arange(_LENGTH)
    weights = np.exp(q @ k.T / 8 - _SLOPE * abs(places[:, None] - places))
    np.testing.assert_allclose(result, weights @ v / weights.sum(1, keepdims=True), atol=2e-3)
    return launch, compilation


def run_kernel_suite(target: str, *options: str, **environment: str) -> None:
    suite = "--pyargs", "pytest_rocemu.suites.kernels", f"--rocemu-target={target}"
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", "-q", *suite, *options]
        result = subprocess.run(
            command, cwd=folder, env=os.environ | environment, capture_output=True, text=True
        )
    assert result.returncode == 0, result.stdout + result.stderr


def _suite_untranslated_and_warm(target: str) -> list[float]:
    with tempfile.TemporaryDirectory() as cache:

        def warm() -> None:
            run_kernel_suite(target, ROCEMU_CACHE_DIR=cache)

        def untranslated() -> None:
            for section in _TRANSLATIONS:
                shutil.rmtree(Path(cache, "v1", section), ignore_errors=True)
            warm()

        return best_times(untranslated, warm, repeats=3)


def _use_cache(folder: str) -> None:
    os.environ["ROCEMU_CACHE_DIR"] = folder


def _on_empty_caches(work: Callable[[str], tuple[float, float]], target: str) -> list[float]:
    """The shortest of each time, in three new processes."""
    runs, spawning = [], multiprocessing.get_context("spawn")
    for _ in range(3):
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as cache,
            ProcessPoolExecutor(1, spawning, _use_cache, (cache,)) as process,
        ):
            runs.append(process.submit(work, target).result())
    return list(map(min, zip(*runs, strict=True)))


def measure(target: str) -> Iterator[Figure]:
    slack = allowance(target)
    first, warm = _on_empty_caches(everyday_first_and_warm, target)
    yield Figure("first launches of 12 everyday kernels", first, 4 * slack, "warm", warm)
    launch, compilation = _on_empty_caches(attention_launch_and_compilation, target)
    title = "first launch of a Triton attention kernel"
    yield Figure(title, launch, 0.1 * slack, "compiling it", compilation)
    cold, warm = _suite_untranslated_and_warm(target)
    yield Figure("the kernel suite, compiled but not translated", cold, 2 * slack, "warm", warm)

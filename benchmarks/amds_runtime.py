"""Programs on AMD's own HIP and the emulated driver, against the same on our HIP library."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.against_host import CASES, SOURCE, Case, on_host
from benchmarks.measuring import Figure, best_time
from pytest_rocemu import Device
from pytest_rocemu.frontends.hipcc import build_program
from pytest_rocemu.library.programs import Word, run_program
from pytest_rocemu.workloads.programs import source

TARGET = "gfx942"  # The ROCm that can be installed anywhere knows no newer one.
ROUNDS = 3


def _run(command: list[Word], runtime: str) -> str:
    libraries = {"LD_LIBRARY_PATH": f"{os.environ['ROCEMU_TEST_ROCM']}/lib"}
    result = run_program(
        command,
        TARGET,
        runtime=runtime,
        env=libraries if runtime == "amd" else None,
        device_options={"threads": 1},
    )
    result.check_returncode()
    return result.stdout


def _launch_time(launcher: Path, module: Path, case: Case, runtime: str) -> float:
    data = module.with_name("data")
    np.concatenate(case.arrays()).tofile(data)
    sizes = case.inputs, case.items, case.n, *(*case.grid, 1)[:2], *(*case.block, 1)[:2]
    seconds = float(_run([launcher, module, case.kernel, data, *sizes], runtime))
    native, expected = on_host(case)
    native()
    np.testing.assert_array_equal(np.fromfile(data, np.float32), expected)
    return seconds


def measure(target: str) -> Iterator[Figure]:
    if "ROCEMU_TEST_ROCM" not in os.environ:
        print("left out: set ROCEMU_TEST_ROCM to a ROCm 6", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as name, Device(TARGET) as device:
        folder, saxpy = Path(name), source("saxpy")
        trivial = build_program(saxpy, folder / "saxpy", TARGET)
        seconds = best_time(lambda: _run([trivial], "amd"))
        yield Figure(f"trivial HIP program on AMD's runtime, {TARGET}", seconds, 2)
        (module := folder / "kernels.hsaco").write_bytes(device.compile(SOURCE).data)
        text, flags = SOURCE.with_name("launcher.hip"), [f"-I{saxpy.parent}"]
        launcher = build_program(text, folder / "launcher", TARGET, flags=flags)
        for case in CASES:
            rounds = [
                [_launch_time(launcher, module, case, runtime) for runtime in ("amd", "rocemu")]
                for _ in range(ROUNDS)
            ]
            amds, ours = map(min, zip(*rounds, strict=True))
            yield Figure(f"{case.title}, on AMD's runtime, {TARGET}", amds, 1.2, "our HIP", ours)

"""Driving a compiled module with the stock `iree-benchmark-module`."""

import json
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.frontends.iree import CompiledModule, IreeModule, elements, find_tool
from pytest_rocemu.frontends.iree.compiler import read_module
from pytest_rocemu.library.programs import ProgramFailed, run_program
from pytest_rocemu.targets import Target, find_target
from pytest_rocemu.toolchain.flags import split_flags

_SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


@dataclass(frozen=True)
class Benchmark:
    iterations: int
    seconds: float
    """For one iteration, emulated on this host; not an estimate for a real GPU."""
    dispatches: list[Dispatch] = field(repr=False)
    report: dict[str, Any] = field(repr=False)
    """The tool's own JSON."""


def benchmark_module(
    module: IreeModule | CompiledModule | str | os.PathLike[str],
    target: str | Target,
    function: str,
    *inputs: object,
    iterations: int = 1,
    flags: str | Iterable[str] = (),
    **options: Any,
) -> Benchmark:
    """`inputs` are arrays, scalars, or text such as "4xf32=1". `options` are `run_program`'s."""
    __tracebackhide__ = True
    given = module.compiled if isinstance(module, IreeModule) else module
    compiled = read_module(given, find_target(target))
    with tempfile.TemporaryDirectory(prefix="rocemu-iree-") as name:
        folder = Path(name)
        report_path = folder / "report.json"
        command = [
            str(find_tool("iree-benchmark-module")),
            "--device=hip",
            f"--module={compiled.save(folder / 'module.vmfb')}",
            f"--function={function}",
            *(_input_flag(value, folder / f"{n}.bin") for n, value in enumerate(inputs)),
            f"--benchmark_min_time={iterations}x",
            f"--benchmark_out={report_path}",
            *split_flags(flags),
        ]
        result = run_program(command, target, **options)
        result.check_returncode()
        report = json.loads(report_path.read_bytes() or "{}")
    runs = [run for run in report.get("benchmarks", ()) if run["run_type"] == "iteration"]
    if not runs or any(run.get("error_occurred") for run in runs):
        raise ProgramFailed(result.describe("measured nothing"))
    done = sum(run["iterations"] for run in runs)
    total = sum(run["iterations"] * run["real_time"] * _SECONDS[run["time_unit"]] for run in runs)
    return Benchmark(done, total / done, result.dispatches, report)


def _input_flag(value: object, scratch_file: Path) -> str:
    if isinstance(value, str | int | float | np.number):
        return f"--input={value}"
    array = elements.host_array(value)
    elements.to_bytes(array).tofile(scratch_file)
    tensor_type = "x".join([*map(str, array.shape), elements.name_of(array.dtype)])
    return f"--input={tensor_type}=@{scratch_file}"

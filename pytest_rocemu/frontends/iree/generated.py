"""IREE's generated suites: a script writes functions, and a module that calls and checks them."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.frontends.iree.check_runs import SHOWN_FAILURES
from pytest_rocemu.frontends.iree.cmake import Generator, Suite, root_of
from pytest_rocemu.frontends.iree.compiler import compile_mlir, compile_named, read_file
from pytest_rocemu.frontends.iree.device import CheckFailed, IreeDevice, IreeModule
from pytest_rocemu.frontends.iree.internals import matmul_adapter
from pytest_rocemu.frontends.iree.references import Rules
from pytest_rocemu.targets import Target

MAX_GENERATOR_SECONDS = 300

_RUNNER_FLAG = re.compile(
    r"--(require_exact_results|acceptable_fp_delta|max_elements_to_check)(?:=(.*))?"
)
_SCALES = re.compile(rb"\.func @([\w$.]+)\(|%scale = arith\.constant (\S+)")


class GeneratedSuite:
    """Making one runs the script and the compiler."""

    def __init__(self, suite: Suite, target: Target, flags: Sequence[str]) -> None:
        __tracebackhide__ = True
        assert suite.generator
        functions, calls = _generate(suite.generator)
        chosen = [*suite.compiler_flags, *flags]
        self._imports = [
            compile_mlir(matmul_adapter(), target),
            compile_named(functions, f"{suite.name}.mlir", target, chosen),
        ]
        self._calls = compile_named(calls, f"{suite.name}_calls.mlir", target, chosen)
        self._tolerance = _tolerance(suite.runtime_flags)
        self._scales: dict[str, float] = {}
        current = ""
        for name, scale in _SCALES.findall(calls):
            current = name.decode() or current
            if scale:
                self._scales[current] = float(scale)

    def run(self, device: IreeDevice) -> None:
        """Raise `CheckFailed` unless each function checks something, and is right."""
        __tracebackhide__ = True
        module = IreeModule(device, self._calls, {}, self._imports)
        reports = []
        for name in module.function_names:
            rules = Rules(self._tolerance, self._scales.get(name))
            _, results = module[name].invoke((), download=True, rules=rules)
            failures = [failure for _, failure in results] if results else ["it checked nothing"]
            reports += [f"{name}: {failure}" for failure in failures if failure]
        if len(reports) > SHOWN_FAILURES:
            reports[SHOWN_FAILURES:] = [f"and {len(reports) - SHOWN_FAILURES} more"]
        if reports or not device.dispatches:
            raise CheckFailed("\n\n".join(reports) or "The suite launched no kernel.")


def device_flags(suite: Suite) -> list[str]:
    """The runner's other flags say how to judge."""
    return [flag for flag in suite.runtime_flags if not _RUNNER_FLAG.fullmatch(flag)]


def _tolerance(flags: Sequence[str]) -> float:
    given = {match[1]: match[2] for match in map(_RUNNER_FLAG.fullmatch, flags) if match}
    if given.get("require_exact_results") not in ("false", "0"):
        return 0
    try:
        return float(given.get("acceptable_fp_delta", "1e-5"))
    except (TypeError, ValueError):
        raise RocemuError("In RUNNER_ARGS, give --acceptable_fp_delta a number.") from None


def _generate(generator: Generator) -> tuple[bytes, bytes]:
    with tempfile.TemporaryDirectory(prefix="rocemu-iree-") as scratch:
        functions, calls = Path(scratch, "functions.mlir"), Path(scratch, "calls.mlir")
        outputs = f"--output_{generator.kind}_mlir={functions}", f"--output_calls_mlir={calls}"
        try:
            result = subprocess.run(
                [sys.executable, "-B", generator.script, *outputs, *generator.arguments],
                env=os.environ | {"PYTHONPATH": str(root_of(generator.script.parent))},
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=MAX_GENERATOR_SECONDS,
            )
        except subprocess.TimeoutExpired:
            message = f"{generator.script} ran for over {MAX_GENERATOR_SECONDS} s. Ask it for less."
            raise RocemuError(message) from None
        if result.returncode:
            raise RocemuError(f"{generator.script} failed:\n{result.stderr}")
        return read_file(functions), read_file(calls)

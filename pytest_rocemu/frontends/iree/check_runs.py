"""Running one test function of a check file, and judging what its checks did."""

import warnings

from pytest_rocemu.frontends.iree.check_files import CheckFile, CheckFunction
from pytest_rocemu.frontends.iree.compiler import CompiledModule
from pytest_rocemu.frontends.iree.device import CheckFailed, IreeDevice

SHOWN_FAILURES = 10
_QUOTED_COLUMNS = 160


class NoKernelWarning(UserWarning):
    """A function's checks held, but the compiler had left no kernel for the GPU to run."""


def run_checks(
    device: IreeDevice, compiled: CompiledModule, file: CheckFile, function: CheckFunction
) -> None:
    """Raise `CheckFailed` unless each of the function's checks runs and holds."""
    __tracebackhide__ = True
    _, results = device.load(compiled)[function.name].invoke((), download=True)
    ran = {result.number for result in results}
    failures = [(number, failure) for number, failure in results if failure]
    failures += [(number, "this check did not run") for number in file.left_out(function, ran)]
    reports = []
    for number, failure in failures[:SHOWN_FAILURES]:
        line = function.line if number is None else file.check_lines[number]
        source = file.lines[line - 1].strip()[:_QUOTED_COLUMNS]
        reports.append(f"{file.name}:{line}: {source}\n{failure}")
    if len(failures) > SHOWN_FAILURES:
        reports.append(f"and {len(failures) - SHOWN_FAILURES} more")
    if reports:
        raise CheckFailed("\n\n".join(reports))
    if not device.dispatches:
        message = (
            f"{function.name} launched no kernel, so it tests no GPU code. "
            "util.unfoldable_constant keeps the compiler from folding an input."
        )
        warnings.warn_explicit(message, NoKernelWarning, file.name, function.line)

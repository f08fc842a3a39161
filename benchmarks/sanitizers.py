"""What the default checks and `sanitize="all"` cost."""

import functools
from collections.abc import Iterator

from benchmarks.against_host import CASES, on_emulator
from benchmarks.first_runs import run_kernel_suite
from benchmarks.measuring import Figure, best_times, settle
from benchmarks.triton_kernels import emulated, gemms


def measure(target: str) -> Iterator[Figure]:
    for case in CASES:
        with (
            on_emulator(case, target, sanitize="none") as (without, _),
            on_emulator(case, target) as (with_defaults, _),
            on_emulator(case, target, sanitize="all") as (with_all, _),
        ):
            settle(without, with_defaults, with_all)
            plain, default, complete = best_times(without, with_defaults, with_all, repeats=9)
        yield Figure(f"{case.title}, default checks", default, 1.3, "no checks", plain)
        yield Figure(f"{case.title}, all checks", complete, None, "no checks", plain)
    for gemm in gemms(target):
        plain, default = emulated(gemm, target, sanitize="none"), emulated(gemm, target)
        yield Figure(f"{gemm.title}, default checks", default, 1.3, "no checks", plain)
    suite = functools.partial(run_kernel_suite, target)
    plain, default = best_times(functools.partial(suite, "--rocemu-sanitize=none"), suite)
    yield Figure("the kernel suite, warm, default checks", default, 1.1, "no checks", plain)

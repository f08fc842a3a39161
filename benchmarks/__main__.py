"""Measures, prints a table and draws a plot. Exits with 1 if a limit is missed."""

import argparse
import importlib
import os
import sys
from pathlib import Path

# References run on one thread, like the emulator. NumPy reads this when it is imported.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from benchmarks.report import plot, table

# Each is a module with `measure(target)`, which yields figures.
GROUPS = [
    "first_runs",
    "against_host",
    "against_tinygrad",
    "everyday",
    "triton_kernels",
    "scaling",
    "startup",
    "hip_startup",
    "hip_launches",
    "amds_runtime",
    "collectives",
    "tracing",
    "analysis",
    "sanitizers",
    "models",
    "cuda_models",
]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"any of {', '.join(GROUPS)}; all by default")
    parser.add_argument("--target", action="append", help="repeatable; gfx950 by default")
    parser.add_argument("--plot", type=Path, default=Path("build/benchmarks.png"))
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"there is no {', '.join(sorted(unknown))}; choose from {', '.join(GROUPS)}")
    rows = []
    for target in options.target or ["gfx950"]:
        for group in options.groups or GROUPS:
            print(f"{target}: {group}", file=sys.stderr)
            measure = importlib.import_module(f"benchmarks.{group}").measure
            rows += [(target, figure) for figure in measure(target)]
    print(table(rows))
    plot(rows, options.plot)
    print(f"\nThe plot is in {options.plot}.")
    return int(not all(figure.is_met for _, figure in rows))


sys.exit(main())

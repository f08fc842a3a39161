"""What `rocemu profile` and `rocemu analyze` share."""

import argparse
import sys

from pytest_rocemu.profiling.compute.roofline import MEMORY_LEVELS


def add_shared_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("roofline").add_argument
    add(
        "--sort",
        choices=["kernels", "dispatches"],
        default="kernels",
        help="what a point stands for (default: kernels)",
    )
    add(
        "-m",
        "--mem-level",
        nargs="+",
        action=_MemoryLevels,
        default=list(MEMORY_LEVELS),
        metavar="LEVEL",
        help=f"any of {', '.join(MEMORY_LEVELS)} (default: ALL)",
    )
    add("--kernel-names", action="store_true", help="list the points' kernels in the picture")
    add = parser.add_argument_group("accepted for rocprof-compute, with no effect").add_argument
    add("--experimental", "-q", "--quiet", action="store_true")
    add("-V", "-VV", "-VVV", dest="upstream_verbosity", action="store_true")
    add("--kernel-verbose", choices="012345")


class _MemoryLevels(argparse.Action):
    def __call__(
        self, parser: object, options: object, values: object, option: str | None = None
    ) -> None:
        assert isinstance(values, list)
        words = set(",".join(values).lower().split(","))
        if unknown := words - {"all", *map(str.lower, MEMORY_LEVELS)}:
            choices = ", ".join(MEMORY_LEVELS)
            raise argparse.ArgumentError(self, f"there is no {min(unknown)!r}; use {choices}")
        levels = [level for level in MEMORY_LEVELS if words & {"all", level.lower()}]
        setattr(options, self.dest, levels)


def warn(message: str) -> None:
    print(f"rocemu: WARNING: {message}", file=sys.stderr)

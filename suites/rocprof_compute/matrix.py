"""The workloads that rocprof-compute's own tests analyse, and the GPUs that they are for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_rocemu import Target
from pytest_rocemu.targets import find_target

KERNEL = "vecCopy(double*, double*, double*, int, int)"


class Case(NamedTuple):
    arch: str
    workload: str
    options: tuple[str, ...]
    launches: int
    kept: tuple[int, ...]
    """The dispatches that the options leave."""

    @property
    def exit_code(self) -> int:
        return 0 if self.kept else 1

    @property
    def id(self) -> str:
        return f"arch={self.arch}-workload={self.workload}-exit={self.exit_code}"

    def values_of(self, option: str) -> tuple[str, ...]:
        """The last option's values, if it is this one."""
        return self.options[self.options.index(option) + 1 :] if option in self.options else ()


_BLOCKS = "CPC CPF SPI SQ SQC SQ_CPC SQ_SPI SQ_SPI_TA_TCC_CPF SQ_SQC_TCP_CPC SQ_TA TA TCC TCP TD"
_LEVELS = "HBM HBM_LDS L2 L2_vL1d_LDS LDS vL1D vL1d_LDS"

# For each: the filter, and which of nine dispatches it would leave.
_DISPATCH_FILTERS = {
    "dispatch_0": ("0", [0]),
    "dispatch_0_1": ("0:2", [0, 1]),
    "dispatch_2": ("1", [1]),
    "dispatch_6_8": ("6:8", [6, 7]),
    "dispatch_7": ("7", [7]),
    "dispatch_inv": ("invalid", list(range(9))),
}
_COMMON = {
    "device_filter": ("--device", "0"),
    "device_inv_int": ("--device", "-1"),
    **{name: ("--dispatch", text) for name, (text, _) in _DISPATCH_FILTERS.items()},
    **{f"ipblocks_{blocks}": ("--block", *blocks.split("_")) for blocks in _BLOCKS.split()},
    "join_type_grid": ("--join-type", "grid"),
    "join_type_kernel": ("--join-type", "kernel"),
    "kernel": ("--kernel", f"{KERNEL} [clone .kd]"),
    "kernel_inv_int": ("--kernel", "42"),
    "kernel_inv_str": ("--kernel", "vecPaste"),
    "kernel_substr": ("--kernel", "vecCopy"),
    "no_roof": ("--no-roof",),
    "path": (),
}
_ROOFLINE = {
    "kernel_names": ("--roof-only", "--kernel-names"),
    "sort_dispatches": ("--roof-only", "--sort", "dispatches"),
    "sort_kernels": ("--roof-only", "--sort", "kernels"),
    **{
        f"mem_levels_{levels}": ("--roof-only", "--mem-level", *levels.replace("d", "D").split("_"))
        for levels in _LEVELS.split()
    },
}
_OPTIONS: dict[str, tuple[str, ...]] = {
    **_COMMON,
    **_ROOFLINE,
    "vcopy": (),
    "vcopy_iteration_multiplexing": ("--iteration-multiplexing", "kernel"),
    "ipblocks_CU": ("--block", "7"),  # The panel of RDNA's workgroup processors.
}
_WORKLOADS = {
    "MI100": [*_COMMON, "vcopy"],
    "MI200": [*_COMMON, "vcopy", *_ROOFLINE],
    "MI300A_A1": [*_COMMON],
    "MI300X_A1": [*_COMMON],
    "MI350": ["no_roof", "vcopy", "vcopy_iteration_multiplexing"],
    "RDNA35_HALO": ["dispatch_0", "ipblocks_CU", "kernel", "no_roof", "path", "vcopy"],
    **{arch: ["vcopy"] for arch in ("gfx1100", "gfx1201", "gfx1250")},
}


def all_cases() -> Iterator[Case]:
    for arch, workloads in _WORKLOADS.items():
        for workload in workloads:
            # AMD's MI300 recordings of these two have counters, which takes more dispatches.
            is_long = arch.startswith("MI300") and workload in ("dispatch_6_8", "dispatch_7")
            launches = 9 if is_long else 3
            _, wanted = _DISPATCH_FILTERS.get(workload, ("", range(launches)))
            kept = tuple(number for number in wanted if number < launches)
            yield Case(arch, workload, _OPTIONS[workload], launches, kept)


def target_for(arch: str, selected: Sequence[Target]) -> Target | None:
    """A product selects its own cases, and an architecture those of all its products."""
    wanted = find_target(arch)
    for target in selected:
        if (target.arch, target.profiler_model) == (wanted.arch, wanted.profiler_model):
            return target
    return wanted if any(target.name == wanted.arch for target in selected) else None

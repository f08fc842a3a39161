"""The groups of metrics that `profile --set` collects, by their tables and names."""

import re

from pytest_rocemu.profiling.compute.metrics import Catalogue

SETS = {
    "compute_thruput_util": r"11\.2 (SALU|VALU|VMEM|Branch) Utilization",
    "compute_thruput_flops": r"2\.1 (MFMA (FL|I)OPs|VALU FLOPs).*",
    "mem_thruput": r"2\.1 (Theoretical LDS|LDS Bank).*|1[67]\.1 Utilization",
    "launch_stats": r"7\.1 .*|7\.2 Dispatched Waves",
}


def metrics_in(name: str, definitions: Catalogue) -> list[str]:
    """Their ids."""
    return [
        metric.id
        for table, metrics in definitions.tables.items()
        for metric in metrics
        if re.fullmatch(SETS[name], f"{table} {metric.name}")
    ]

"""The counters that follow from the tallied ones, and the model of time."""

import math
from collections.abc import Mapping

from pytest_rocemu.counters.names import FLOAT_TYPES, L1_USES, TALLIED, USES
from pytest_rocemu.targets import Target

_LAUNCH_NANOSECONDS = 2000


def all_counters(tallied: dict[str, int], target: Target, resident_per_cu: int) -> dict[str, int]:
    counts = dict(tallied)
    fetched, written = counts.pop("lines fetched"), counts.pop("sectors written")
    counts |= _totals(counts, target) | _memory_traffic(fetched, written, target)
    memory_bytes = fetched * target.l2_line_bytes + written * 64
    counts |= _cycles(counts, memory_bytes, target, resident_per_cu)
    return dict(sorted(counts.items()))


def counter_names(target: Target) -> list[str]:
    return list(all_counters(dict.fromkeys(TALLIED, 0), target, 1))


def modelled_nanoseconds(counters: Mapping[str, int], target: Target) -> int:
    """How long the model says that a dispatch takes on the real product."""
    return round(counters["GRBM_GUI_ACTIVE"] / target.xcds * 1000 / target.clock_mhz)


def _totals(counts: Mapping[str, int], target: Target) -> dict[str, int]:
    def total(pattern: str, *parts: str) -> int:
        return sum(counts[pattern.format(part)] for part in parts)

    reads, writes, atomics = (total(f"TA_{{}}_{use}_WAVEFRONTS", "FLAT", "BUFFER") for use in USES)
    flat, buffer = (total(f"TA_{path}_{{}}_WAVEFRONTS", *USES) for path in ("FLAT", "BUFFER"))
    totals = {
        "SPI_CSN_WAVE": counts["SQ_WAVES"],
        "SQ_INSTS_VMEM": flat + buffer,
        "SQ_INSTS_VMEM_RD": reads,
        "SQ_INSTS_VMEM_WR": writes + atomics,
        "SQ_INSTS_FLAT": flat,
        "TA_FLAT_WAVEFRONTS": flat,
        "TA_BUFFER_WAVEFRONTS": buffer,
        "TA_TOTAL_WAVEFRONTS": flat + buffer,
        "TD_LOAD_WAVEFRONT": flat + buffer,  # as on hardware, where it counts stores too
        "TD_STORE_WAVEFRONT": writes,
        "TD_ATOMIC_WAVEFRONT": atomics,
        "TCP_TOTAL_ACCESSES": total("TCP_TOTAL_{}", *L1_USES),
        "TCC_REQ": total("TCC_{}", *USES),
        "SQC_DCACHE_REQ": total("SQC_DCACHE_{}", "HITS", "MISSES"),
        "SQC_TC_DATA_READ_REQ": counts["SQC_DCACHE_MISSES"],
        "SQ_ACTIVE_INST_SCA": total("SQ_INSTS_{}", "SALU", "SMEM"),
        "SQ_ACTIVE_INST_MISC": total("SQ_INSTS_{}", "BRANCH", "SENDMSG"),
        "SQ_ACTIVE_INST_LDS": counts["SQ_INSTS_LDS"],
        "SQ_ACTIVE_INST_FLAT": flat,
        "SQ_ACTIVE_INST_VMEM": buffer,
    }
    issued = sum(count for name, count in totals.items() if name.startswith("SQ_ACTIVE_INST"))
    totals["SQ_ACTIVE_INST_ANY"] = issued + counts["SQ_ACTIVE_INST_VALU"]
    for kind in FLOAT_TYPES:
        flops = total(f"SQ_INSTS_VALU_{{}}_{kind}", "ADD", "MUL", "FMA", "FMA", "TRANS")
        totals[f"SQ_INSTS_VALU_FLOPS_FP{kind[1:]}"] = flops
    if target.arch == "gfx950":  # it counts by pipe, and one queue uses one pipe
        for name, count in ("WAVE", "SQ_WAVES"), ("NUM_THREADGROUPS", "SPI_CSN_NUM_THREADGROUPS"):
            totals |= {f"SPI_CS{pipe}_{name}": 0 if pipe else counts[count] for pipe in range(4)}
    return totals


def _memory_traffic(fetched: int, written: int, target: Target) -> dict[str, int]:
    """Reads are of 64 bytes, or of 128 on gfx942 and gfx950, which mark those differently."""
    is_wide = target.arch in ("gfx942", "gfx950")
    reads = fetched * target.l2_line_bytes // (128 if is_wide else 64)
    traffic = {"RDREQ": reads, "RDREQ_DRAM": reads, "RDREQ_32B": 0}
    traffic |= {"WRREQ": written, "WRREQ_DRAM": written, "WRREQ_64B": written}
    if target.arch == "gfx950":
        traffic |= {"RDREQ_64B": 0, "RDREQ_128B": reads}
    counters = {f"TCC_EA{'0' if is_wide else ''}_{name}": n for name, n in traffic.items()}
    if is_wide:
        counters["TCC_BUBBLE"] = reads if target.arch == "gfx942" else 0
    return counters


def _cycles(
    counts: Mapping[str, int], memory_bytes: int, target: Target, resident_per_cu: int
) -> dict[str, int]:
    """A dispatch takes as long as its busiest resource, plus a fixed cost."""
    groups = max(1, counts["SPI_CSN_NUM_THREADGROUPS"])
    units = min(target.compute_units, groups)
    simds = max(1, min(units * target.simds_per_cu, counts["SQ_WAVES"]))
    issue_cycles = 4 if target.generation == 9 else 1
    busy = math.ceil(max(
        issue_cycles * counts["SQ_ACTIVE_INST_VALU"] / simds,
        issue_cycles * counts["SQ_ACTIVE_INST_SCA"] / simds,
        counts["SQ_VALU_MFMA_BUSY_CYCLES"] / simds,
        counts["SQ_LDS_IDX_ACTIVE"] / units,
        counts["TCP_TOTAL_CACHE_ACCESSES"] / units,
        counts["TCC_REQ"] / target.l2_channels,
        memory_bytes / target.memory_gb_per_s * target.clock_mhz / 1000,
    ))  # fmt: skip
    cycles = busy + _LAUNCH_NANOSECONDS * target.clock_mhz // 1000
    resident_waves = counts["SQ_WAVES"] * min(groups, units * max(1, resident_per_cu)) // groups
    return {
        "GRBM_COUNT": cycles * target.xcds,  # each XCD counts, and profilers add them up
        "GRBM_GUI_ACTIVE": cycles * target.xcds,
        "SQ_BUSY_CYCLES": busy * min(target.shader_engines, groups),
        "SQ_BUSY_CU_CYCLES": busy * units,
        "SQ_WAVE_CYCLES": max(busy * resident_waves // 4, counts["SQ_ACTIVE_INST_ANY"]),
    }

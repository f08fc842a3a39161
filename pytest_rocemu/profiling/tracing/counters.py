"""The counters of `--pmc`: the emulator's own, and those that rocprofv3 derives from them."""

from collections.abc import Callable, Mapping

from pytest_rocemu.counters.derived import counter_names
from pytest_rocemu.profiling.rdna_counters import with_native_names
from pytest_rocemu.targets import Target

Counts = Mapping[str, int]
Formula = Callable[[Counts, Target], float]

_MATRIX_TYPES = ("F16", "BF16", "F32", "F64")


def _ratio(above: float, below: float) -> float:
    return above / below if below else 0


def _memory(counts: Counts, name: str) -> int:
    return counts.get(f"TCC_EA0_{name}", counts.get(f"TCC_EA_{name}", 0))


def _fetched_kib(counts: Counts, _: Target) -> float:
    wide = counts.get("TCC_BUBBLE", 0) + _memory(counts, "RDREQ_128B")
    return (2 * (_memory(counts, "RDREQ") + wide) - _memory(counts, "RDREQ_32B")) * 32 / 1024


def _written_sectors(counts: Counts, _: Target) -> float:
    return _memory(counts, "WRREQ") + _memory(counts, "WRREQ_64B")


def _per_wave(name: str, less: str = "") -> Formula:
    return lambda c, _: _ratio(c[name] - c.get(less, 0), c["SQ_WAVES"])


def _percent_of_time(name: str, units: Callable[[Target], float]) -> Formula:
    """Every XCD counts the same cycles."""
    return lambda c, t: 100 * _ratio(c[name] / units(t), c["GRBM_GUI_ACTIVE"] / t.xcds)


def _matrix_flops(*types: str) -> Formula:
    return lambda c, _: 512 * sum(c[f"SQ_INSTS_VALU_MFMA_MOPS_{each}"] for each in types)


def _operations(bits: int, *others: str) -> Formula:
    kinds = *(f"{name}_F{bits}" for name in ("FMA", "FMA", "ADD", "MUL")), *others
    matrix = _matrix_flops(*(each for each in _MATRIX_TYPES if each.endswith(str(bits))))
    return lambda c, t: 64 * sum(c[f"SQ_INSTS_VALU_{kind}"] for kind in kinds) + matrix(c, t)


def _simds(target: Target) -> int:
    return target.compute_units * target.simds_per_cu


_DERIVED: dict[str, Formula] = {
    **dict.fromkeys(("FETCH_SIZE", "FetchSize"), _fetched_kib),
    **dict.fromkeys(("WRITE_SIZE", "WriteSize"), lambda c, t: _written_sectors(c, t) * 32 / 1024),
    **dict.fromkeys(("WRITE_REQ_32B", "MemWrites32B"), _written_sectors),
    "Wavefronts": lambda c, _: c["SQ_WAVES"],
    "VALUInsts": _per_wave("SQ_INSTS_VALU"),
    "SALUInsts": _per_wave("SQ_INSTS_SALU"),
    "SFetchInsts": _per_wave("SQ_INSTS_SMEM"),
    "LDSInsts": _per_wave("SQ_INSTS_LDS"),
    "FlatVMemInsts": _per_wave("SQ_INSTS_FLAT"),
    "VFetchInsts": _per_wave("SQ_INSTS_VMEM_RD", less="TA_FLAT_READ_WAVEFRONTS"),
    "VWriteInsts": _per_wave("SQ_INSTS_VMEM_WR", less="TA_FLAT_WRITE_WAVEFRONTS"),
    "VALUUtilization": lambda c, t: (
        100 * _ratio(c["SQ_THREAD_CYCLES_VALU"], c["SQ_ACTIVE_INST_VALU"] * t.wave_size)
    ),
    "AvgNumActiveThreads": lambda c, _: _ratio(
        c["SQ_THREAD_CYCLES_VALU"], c["SQ_ACTIVE_INST_VALU"]
    ),
    "L2CacheHit": lambda c, _: 100 * _ratio(c["TCC_HIT"], c["TCC_HIT"] + c["TCC_MISS"]),
    "sL1dCacheHitRate": lambda c, _: 100 * _ratio(c["SQC_DCACHE_HITS"], c["SQC_DCACHE_REQ"]),
    "LdsBankConflict": lambda c, _: _ratio(
        c["SQ_LDS_BANK_CONFLICT"], c["SQ_LDS_IDX_ACTIVE"] - c["SQ_LDS_BANK_CONFLICT"]
    ),
    "MfmaFlops": _matrix_flops(*_MATRIX_TYPES),
    **{f"MfmaFlops{each}": _matrix_flops(each) for each in _MATRIX_TYPES},
    "TOTAL_16_OPS": _operations(16, "TRANS_F16"),
    "TOTAL_32_OPS": _operations(32, "TRANS_F32", "INT32"),
    "TOTAL_64_OPS": _operations(64, "INT64"),
    "ValuIops": lambda c, _: 64 * (c["SQ_INSTS_VALU_INT32"] + c["SQ_INSTS_VALU_INT64"]),
    "CU_NUM": lambda _, target: target.compute_units,
    "SE_NUM": lambda _, target: target.shader_engines,
    "SIMD_NUM": lambda _, target: _simds(target),
    "MAX_WAVE_SIZE": lambda _, target: target.wave_size,
    # These rest on the model of time.
    "GPUBusy": lambda c, _: 100 * _ratio(c["GRBM_GUI_ACTIVE"], c["GRBM_COUNT"]),
    "VALUBusy": _percent_of_time("SQ_ACTIVE_INST_VALU", lambda target: target.compute_units),
    "MfmaUtil": _percent_of_time("SQ_VALU_MFMA_BUSY_CYCLES", _simds),
}


def available(target: Target) -> list[str]:
    return [*with_native_names(dict.fromkeys(counter_names(target), 0), target), *sorted(_DERIVED)]


def value_of(name: str, counts: Counts, target: Target) -> float:
    name, counts = name.removesuffix("_sum"), with_native_names(counts, target)
    return _DERIVED[name](counts, target) if name in _DERIVED else counts[name]

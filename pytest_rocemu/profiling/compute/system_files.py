"""The files of a workload folder that describe the GPU."""

import platform
import shlex
import time

from pytest_rocemu.counters.instruction_mix import matrix_flops_per_cycle
from pytest_rocemu.profiling.compute.collection import HARDWARE_BLOCKS, Request
from pytest_rocemu.profiling.rdna_counters import is_rdna35
from pytest_rocemu.targets import Target

_SYSINFO_VERSION = 3
_MATRIX_COLUMNS = {
    "BF16": ("MFMABF16Flops", "bf16"),
    "F16": ("MFMAF16Flops", "fp16"),
    "F32": ("MFMAF32Flops", "mfma"),
    "F64": ("MFMAF64Flops", "fp64_matrix"),
    "F8": ("MFMAF8Flops", "fp8"),
    "I8": ("MFMAI8Ops", "int8"),
}


def system_row(target: Target, request: Request) -> dict[str, object]:
    """rocprof-compute refuses a column that its version lacks."""
    row = _common_columns(target, request)
    if request.is_for_older_versions:
        memory = {"hbm_bw": target.memory_gb_per_s, "num_hbm_channels": target.memory_channels}
        return {"workload_name": request.name} | row | _partitions(target) | memory
    row |= {"sa_per_se": target.arrays_per_engine, "l2_banks": target.l2_channels // target.xcds}
    if is_rdna35(target.arch):
        row["num_gl1c"] = target.shader_engines * target.arrays_per_engine
        row["num_memory_channels"] = target.memory_bus_bits // 32
    else:
        row |= _partitions(target) | {"num_memory_channels": target.memory_channels}
    return {"workload_path": request.name} | row


def _partitions(target: Target) -> dict[str, object]:
    compute, memory = ("SPX", "NPS1") if target.xcds > 1 else ("NA", "NA")
    return {"compute_partition": compute, "memory_partition": memory, "num_xcd": target.xcds}


def _common_columns(target: Target, request: Request) -> dict[str, object]:
    blocks = [block for block in request.blocks if block in HARDWARE_BLOCKS] or HARDWARE_BLOCKS
    collected = [*(() if request.roof_only else blocks), *["roofline"] * (not request.no_roof)]
    return {
        "command": shlex.join(request.remaining),
        "ip_blocks": "|".join(collected),
        "timestamp": time.strftime("%c (%Z)"),
        "version": _SYSINFO_VERSION,
        "hostname": platform.node(),
        **dict.fromkeys(("cpu_model", "sbios", "linux_distro"), ""),
        "linux_kernel_version": platform.release(),
        **dict.fromkeys(("amd_gpu_kernel_version", "cpu_memory"), ""),
        "gpu_memory": target.memory_bytes >> 10,
        "rocm_version": "",
        "vbios": "emulated by rocemu",
        "gpu_series": target.profiler_series,
        "gpu_model": target.profiler_model,
        "gpu_arch": target.arch,
        "gpu_chip_id": target.pci_device_id,
        "gpu_l1": target.l1_bytes >> 10,
        "gpu_l2": target.l2_bytes >> 10,
        "cu_per_gpu": target.compute_units,
        "simd_per_cu": target.simds_per_cu,
        "se_per_gpu": target.shader_engines,
        "wave_size": target.wave_size,
        "workgroup_max_size": target.max_workgroup_size,
        "max_waves_per_cu": target.max_waves_per_cu,
        "max_sclk": target.clock_mhz,
        "max_mclk": target.memory_clock_mhz,
        "cur_sclk": target.clock_mhz,
        "cur_mclk": target.memory_clock_mhz,
        "total_l2_chan": target.l2_channels,
        "lds_banks_per_cu": target.lds_banks,
        "sqc_per_gpu": target.scalar_caches,
        "pipes_per_gpu": 4,
    }


def ceilings_row(target: Target) -> dict[str, float]:
    """In GB/s and GFLOP/s. A real GPU's are measured; these are the model's own limits."""
    ghz = target.clock_mhz / 1000
    cu_ghz = target.compute_units * ghz
    simd_ghz = cu_ghz * target.simds_per_cu
    fma_rate = 2 * (16 if target.generation == 9 else 32) * simd_ghz
    doubles_fp32 = target.features & {"packed_fp32", "vopd"}
    ceilings = {
        "HBMBw": target.memory_gb_per_s,
        "L2Bw": target.l2_channels * target.l2_line_bytes * ghz,
        "L1Bw": target.l1_line_bytes * cu_ghz,
        "LDSBw": 4 * target.lds_banks * cu_ghz,
        "FP16Flops": 2 * fma_rate,
        "FP32Flops": fma_rate * (2 if doubles_fp32 else 1),
    }
    if "fp64_matrix" in target.features:  # Other GPUs are slower at FP64 than the model says.
        ceilings["FP64Flops"] = fma_rate
    for kind, (column, feature) in _MATRIX_COLUMNS.items():
        if feature in target.features:
            ceilings[column] = matrix_flops_per_cycle(target.arch, kind) * simd_ghz
    return {column: round(peak, 1) for column, peak in ceilings.items()}

"""Small workload folders in the layouts that real GPUs' profilers write, with round figures."""

import csv
import gzip

COPY, GEMM = "copy(double*, int) [clone .kd]", "gemm<16, 16>"
EPOCH = 13386742234000000
SYSTEM = {
    "workload_name": "test",
    "gpu_model": "MI200",
    "gpu_arch": "gfx90a",
    "cu_per_gpu": 100,
    "simd_per_cu": 4,
    "wave_size": 64,
    "max_waves_per_cu": 32,
    "max_sclk": 2000,
    "max_mclk": 1600,
    "total_l2_chan": 32,
    "lds_banks_per_cu": 32,
    "num_xcd": 1,
    "num_hbm_channels": 32,
}
COUNTERS = {
    "GRBM_GUI_ACTIVE": 20000,
    "SQ_WAVES": 1000,
    "SQ_INSTS": 24000,
    "SQ_LDS_IDX_ACTIVE": 4000,
    "SQ_LDS_BANK_CONFLICT": 3000,
    **{
        f"SQ_INSTS_VALU_{operation}_F{bits}": 0
        for operation in ("ADD", "MUL", "FMA", "TRANS")
        for bits in (16, 32, 64)
    },
    **{f"SQ_INSTS_VALU_MFMA_MOPS_{kind}": 0 for kind in ("F16", "BF16", "F32", "F64")},
    "SQ_INSTS_VALU_FMA_F32": 10000,
    "TCC_REQ_sum": 1250000,
    "TCC_HIT_sum": 250000,
    "TCC_MISS_sum": 1000000,
    "TCC_EA_RDREQ_sum": 3000,
    "TCC_EA_RDREQ_32B_sum": 1000,
    "TCC_EA_WRREQ_sum": 2500,
    "TCC_EA_WRREQ_64B_sum": 2500,
}


def dispatch(number, kernel=COPY, nanoseconds=10000, **changes):
    start = EPOCH + number * 10**6 + 1
    return {
        "Dispatch_ID": number,
        "Kernel_Name": kernel,
        "GPU_ID": 2,
        "Grid_Size": 64000,
        "Workgroup_Size": 256,
        **COUNTERS,
        "Start_Timestamp": start,
        "End_Timestamp": start + nanoseconds,
        **changes,
    }


def long_rows(dispatches, counters=COUNTERS):
    return [
        {key: value for key, value in row.items() if key not in COUNTERS}
        | {"Counter_Name": name, "Counter_Value": float(row[name])}
        for row in dispatches
        for name in counters
    ]


def write_csv(path, rows):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def write_workload(folder, files, **system):
    folder.mkdir(exist_ok=True)
    system = {name: value for name, value in (SYSTEM | system).items() if value is not None}
    for name, rows in {"sysinfo.csv": [system], **files}.items():
        write_csv(folder / name, rows)
    return folder

"""The counters that are tallied while a kernel runs, and each one's place in the tally."""

FLOAT_TYPES = ("F16", "F32", "F64")
FLOAT_OPERATIONS = ("ADD", "MUL", "FMA", "TRANS")
MATRIX_TYPES = ("I8", "F16", "BF16", "F32", "F64", "XF32", "F8", "F6F4")
USES = ("READ", "WRITE", "ATOMIC")
L1_USES = ("READ", "WRITE", "ATOMIC_WITH_RET", "ATOMIC_WITHOUT_RET")

TALLIED = (
    *("SQ_WAVES", "SQ_ITEMS", "SPI_CSN_NUM_THREADGROUPS", "SQ_INSTS"),
    *(f"SQ_INSTS_{unit}" for unit in ("VALU", "MFMA", "SALU", "SMEM", "LDS", "BRANCH", "SENDMSG")),
    *(f"SQ_INSTS_VALU_{kind}" for kind in ("INT32", "INT64", "CVT")),
    *(f"SQ_INSTS_VALU_{name}_{kind}" for name in FLOAT_OPERATIONS for kind in FLOAT_TYPES),
    *(f"SQ_INSTS_VALU_MFMA_{mops}{kind}" for mops in ("", "MOPS_") for kind in MATRIX_TYPES),
    *(f"SQ_INSTS_LDS_{use}" for use in ("LOAD", "STORE", "ATOMIC")),
    *(f"TA_{path}_{use}_WAVEFRONTS" for path in ("FLAT", "BUFFER") for use in USES),
    *("SQ_ACTIVE_INST_VALU", "SQ_THREAD_CYCLES_VALU", "SQ_VALU_MFMA_BUSY_CYCLES"),
    *("SQ_LDS_IDX_ACTIVE", "SQ_LDS_BANK_CONFLICT", "SQ_LDS_ADDR_CONFLICT", "SQ_LDS_ATOMIC_RETURN"),
    *("SQC_DCACHE_HITS", "SQC_DCACHE_MISSES", "TCP_TOTAL_CACHE_ACCESSES"),
    *(f"TCP_TOTAL_{use}" for use in L1_USES),
    *(f"TCP_TCC_{use}_REQ" for use in L1_USES),
    *(f"TCC_{event}" for event in (*USES, "HIT", "MISS", "WRITEBACK", "NORMAL_EVICT")),
    # Ours, from which each family's counters of memory traffic are derived.
    *("lines fetched", "sectors written"),
)
PLACES = {name: place for place, name in enumerate(TALLIED)}

"""The emulator's counters under the names that RDNA 3.5 has for them.

Its GL0 is our L1, and its GL2 our L2. The model has no GL1 between them, so that has no counters.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pytest_rocemu.counters.names import FLOAT_OPERATIONS, FLOAT_TYPES, L1_USES

if TYPE_CHECKING:  # An analysis imports this, and must start fast.
    from pytest_rocemu.targets import Target

_RENAMED = {
    "SQ_INSTS_ALL": "SQ_INSTS",
    "SQ_INSTS_TEX": "SQ_INSTS_VMEM",
    "SQ_INSTS_TEX_LOAD": "SQ_INSTS_VMEM_RD",
    "SQ_INSTS_TEX_STORE": "SQ_INSTS_VMEM_WR",
    "SQ_INSTS_FLAT_LOAD": "TA_FLAT_READ_WAVEFRONTS",
    "SQ_INSTS_FLAT_STORE": "TA_FLAT_WRITE_WAVEFRONTS",
    "SQC_LDS_BANK_CONFLICT": "SQ_LDS_BANK_CONFLICT",
    "TCP_REQ": "TCP_TOTAL_CACHE_ACCESSES",
    "TCP_GL1_REQ_READ": "TCP_TCC_READ_REQ",
    "TCP_GL1_REQ_WRITE": "TCP_TCC_WRITE_REQ",
    **{f"GL2C_{name}": f"TCC_{name}" for name in ("HIT", "MISS", "REQ", "READ", "WRITE", "ATOMIC")},
    "GL2C_READ_128_REQ": "TCC_READ",
    "GL2C_MC_WRREQ": "TCC_EA_WRREQ",
    "GL2C_EA_WRREQ_64B": "TCC_EA_WRREQ_64B",
    "GL2C_EA_WRREQ_DRAM": "TCC_EA_WRREQ_DRAM",
}
# The model reads whole lines.
_PARTIAL_READS = (
    *("GL2C_READ_32_REQ", "GL2C_READ_64_REQ", "GL2C_COMPRESSED_READ_96_REQ"),
    *(f"GL2C_EA_RDREQ_{size}B" for size in (32, 64, 96)),
)
_UNITS = "VALU", "SALU", "SMEM", "LDS", "VMEM", "BRANCH", "SENDMSG"


def is_rdna35(arch: str) -> bool:
    return arch.startswith("gfx115")


def with_native_names(counts: Mapping[str, int], target: "Target") -> Mapping[str, int]:
    if not counts or not is_rdna35(target.arch):
        return counts

    def total(pattern: str, parts: tuple[str, ...]) -> int:
        return sum(counts[pattern.format(part)] for part in parts)

    lines = counts["TCC_EA_RDREQ"] // 2
    return {
        **counts,
        **{name: counts[ours] for name, ours in _RENAMED.items()},
        **dict.fromkeys(_PARTIAL_READS, 0),
        **dict.fromkeys(("GL2C_EA_RDREQ_128B", "GL2C_EA_RDREQ_DRAM"), lines),
        "SQ_INSTS_INTERNAL": counts["SQ_INSTS"] - total("SQ_INSTS_{}", _UNITS),
        "SQ_INSTS_VALU_TRANS": total("SQ_INSTS_VALU_TRANS_{}", FLOAT_TYPES),
        "SQ_INSTS_VALU_DP": total("SQ_INSTS_VALU_{}_F64", FLOAT_OPERATIONS),
        "TCP_REQ_MISS": total("TCP_TCC_{}_REQ", L1_USES),
    }

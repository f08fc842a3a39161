"""The description of one GPU."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

FAMILIES = ("cdna1", "cdna2", "cdna3", "cdna4", "rdna3", "rdna4", "gfx1250")

KNOWN_FEATURES = frozenset(
    {
        *("wave32", "wave64"),
        *("fp64", "fp16", "bf16", "xf32", "fp8", "fp8_fnuz", "fp8_ocp", "fp6", "fp4"),
        *("int8", "int4", "dot", "packed_fp32", "scalar_float"),
        *("matrix", "mfma", "wmma", "fp64_matrix", "sparse_matrix", "block_scale"),
        *("agprs", "sdwa", "vopd", "kernarg_preload", "transpose_load"),
        *("clusters", "named_barriers", "async_copy", "tensor_copy"),
    }
)

PCI_VENDOR_ID = 0x1002


@dataclass(frozen=True, kw_only=True, repr=False)
class Target:
    """One product's facts. `docs/targets.md` explains each field."""

    name: str
    product: str
    marketing_name: str

    arch: str
    family: str
    generation: int
    generic_arch: str | None = None
    wave_size: int
    wave_sizes: tuple[int, ...]
    features: frozenset[str]
    xnack: bool | None = None  # None: the processor has no such switch
    sramecc: bool | None = None

    compute_units: int
    cus_per_wgp: int  # CUs over which one workgroup may spread
    simds_per_cu: int
    max_waves_per_cu: int
    xcds: int
    shader_engines: int
    arrays_per_engine: int
    clock_mhz: int
    wall_clock_mhz: int
    max_workgroup_size: int

    vgprs_per_simd: int  # per lane, at the default wave size
    vgpr_granule: int
    max_vgprs: int
    max_sgprs: int
    lds_bytes: int  # per CU, and the most that a workgroup can have
    lds_granule_bytes: int
    lds_banks: int

    l1_bytes: int  # per CU
    l1_line_bytes: int
    l2_bytes: int  # per XCD
    l2_line_bytes: int
    l2_channels: int  # of all XCDs together
    l2_ways: int
    l3_bytes: int
    scalar_caches: int

    memory_bytes: int
    memory_clock_mhz: int
    memory_bus_bits: int
    memory_channels: int
    memory_gb_per_s: float
    integrated: bool

    pci_device_id: int
    driver_family_id: int
    compute_queues: int
    sdma_engines: int
    xgmi_sdma_engines: int
    profiler_model: str  # rocprof-compute's names for the product and its series
    profiler_series: str

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Target {self.name}: {self.product}, {self.target_id}>"

    @property
    def target_id(self) -> str:
        """The architecture with its switches, as in HIP's `gcnArchName`."""
        switches = {"sramecc": self.sramecc, "xnack": self.xnack}
        return self.arch + "".join(
            f":{switch}{'+' if on else '-'}" for switch, on in switches.items() if on is not None
        )

    @property
    def isa_version(self) -> tuple[int, int, int]:
        """Major, minor and stepping: (9, 0, 10) for gfx90a."""
        return int(self.arch[3:-2]), int(self.arch[-2], 16), int(self.arch[-1], 16)

    @property
    def pci_vendor_id(self) -> int:
        return PCI_VENDOR_ID

    @property
    def multiprocessors(self) -> int:
        """HIP's `multiProcessorCount`, which counts pairs of CUs on RDNA."""
        return _divide_up(self.compute_units, self.cus_per_wgp)

    @property
    def max_waves_per_simd(self) -> int:
        return self.max_waves_per_cu // self.simds_per_cu

    def resident_workgroups_per_cu(
        self, *, threads: int, wave_size: int | None = None, vgprs: int = 0, lds_bytes: int = 0
    ) -> int:
        """How many such workgroups a CU holds at once; 0 if not even one fits.

        A workgroup that needs both CUs of an RDNA pair counts as one on each.
        """
        if threads > self.max_workgroup_size or lds_bytes > self.lds_bytes:
            return 0
        wave_size = wave_size or self.wave_size
        granule = max(1, self.vgpr_granule * self.wave_size // wave_size)
        granules = self.vgprs_per_simd // self.vgpr_granule
        waves_per_simd = min(self.max_waves_per_simd, granules // _divide_up(vgprs or 1, granule))
        wave_slots = waves_per_simd * self.simds_per_cu * self.cus_per_wgp
        workgroups = wave_slots // _divide_up(max(threads, 1), wave_size)
        if lds_bytes:
            allocated = _divide_up(lds_bytes, self.lds_granule_bytes) * self.lds_granule_bytes
            workgroups = min(workgroups, max(1, self.lds_bytes * self.cus_per_wgp // allocated))
        return _divide_up(workgroups, self.cus_per_wgp)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that JSON and msgpack can carry."""
        facts = {field.name: getattr(self, field.name) for field in fields(self)}
        return facts | {"wave_sizes": list(self.wave_sizes), "features": sorted(self.features)}

    @classmethod
    def from_dict(cls, facts: Mapping[str, Any]) -> Self:
        collections: dict[str, Any] = {
            "wave_sizes": tuple(facts["wave_sizes"]),
            "features": frozenset(facts["features"]),
        }
        return cls(**{**facts, **collections})


def _divide_up(amount: int, unit: int) -> int:
    return -(-amount // unit)

"""The files of sysfs in which ROCm looks for its GPUs."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from pytest_rocemu.hip.facts import pci_bus
from pytest_rocemu.hip.visibility import uuid
from pytest_rocemu.targets import Target

VARIABLE = "ROCEMU_DRIVER_FILES"

_FIRST_GPU_ID, FIRST_RENDER_NODE = 40_001, 128
_PCIE_LINK, _XGMI_LINK = 2, 11
_HOST_MEMORY, _VISIBLE_DEVICE_MEMORY = 0, 1
_DATA_CACHE_OF_A_CU = 9
# Doorbells of type 2, double mapping, a revision and firmware for debuggers. SVM stays off.
_CAPABILITIES, _ECC = 2 << 12 | 1 << 14 | 1 << 28 | 1 << 29, 1 << 26
# Later firmware has ROCr reclaim scratch memory, of which the engine needs none.
_FIRMWARE = 23

Properties = Mapping[str, int]


def gpu_id(index: int) -> int:
    return _FIRST_GPU_ID + index


def write_files(root: Path, target: Target, gpus: int) -> None:
    for name, text in _files(target, gpus):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def _files(target: Target, gpus: int) -> Iterator[tuple[str, str]]:
    yield "amdgpu/initstate", "live\n"
    yield "dev/kfd", ""
    yield "kfd/topology/generation_id", "1\n"
    yield "kfd/topology/system_properties", _lines({"platform_oem": 0, "platform_id": 0})
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    host = {"cpu_cores_count": os.cpu_count() or 1, "simd_count": 0, "gfx_target_version": 0}
    links = [_link(_PCIE_LINK, 0, node) for node in range(1, gpus + 1)]
    yield from _node(0, 0, host, [{"heap_type": _HOST_MEMORY, "size_in_bytes": memory}], [], links)
    bank = {
        "heap_type": _VISIBLE_DEVICE_MEMORY,
        "size_in_bytes": target.memory_bytes,
        "width": target.memory_bus_bits,
        "mem_clk_max": target.memory_clock_mhz,
    }
    peer_link = _XGMI_LINK if target.xgmi_sdma_engines else _PCIE_LINK
    for index in range(gpus):
        node, facts = index + 1, _gpu(target, index)
        peers = (other for other in range(1, gpus + 1) if other != node)
        links = [_link(_PCIE_LINK, node, 0), *(_link(peer_link, node, peer) for peer in peers)]
        yield f"dev/dri/renderD{facts['drm_render_minor']}", ""
        yield from _node(node, gpu_id(index), facts, [bank], _caches(target, facts), links)


def _gpu(target: Target, index: int) -> Properties:
    major, minor, stepping = target.isa_version
    arrays = target.shader_engines * target.arrays_per_engine
    return {
        "cpu_cores_count": 0,
        "simd_count": target.compute_units * target.simds_per_cu,
        "simd_id_base": 0x8000_0000 + 0x1000 * index,
        "max_waves_per_simd": target.max_waves_per_cu // target.simds_per_cu,
        "lds_size_in_kb": target.lds_bytes >> 10,
        "num_gws": 64,
        "wave_front_size": target.wave_size,
        "array_count": arrays,
        "simd_arrays_per_engine": target.arrays_per_engine,
        "cu_per_simd_array": -(-target.compute_units // arrays),
        "simd_per_cu": target.simds_per_cu,
        "max_slots_scratch_cu": 32,
        "gfx_target_version": major * 10_000 + minor * 100 + stepping,
        "vendor_id": target.pci_vendor_id,
        "device_id": target.pci_device_id,
        "location_id": pci_bus(index) << 8,
        "drm_render_minor": FIRST_RENDER_NODE + index,
        "hive_id": int(bool(target.xgmi_sdma_engines)),
        "num_sdma_engines": target.sdma_engines,
        "num_sdma_xgmi_engines": target.xgmi_sdma_engines,
        "num_sdma_queues_per_engine": 8,
        "num_cp_queues": target.compute_queues,
        "max_engine_clk_fcompute": target.clock_mhz,
        "fw_version": _FIRMWARE,
        "capability": _CAPABILITIES | _ECC * bool(target.sramecc),
        "sdma_fw_version": _FIRMWARE,
        "unique_id": int(uuid(target, index), 16),
        "num_xcc": target.xcds,
    }


def _caches(target: Target, gpu: Properties) -> list[Properties]:
    sizes = {1: target.l1_bytes, 2: target.l2_bytes, 3: target.l3_bytes}
    common = {"processor_id_low": gpu["simd_id_base"], "type": _DATA_CACHE_OF_A_CU}
    return [
        common | {"level": level, "size": size >> 10, "cache_line_size": target.l2_line_bytes}
        for level, size in sizes.items()
        if size
    ]


def _link(kind: int, start: int, end: int) -> Properties:
    weight = 15 if kind == _XGMI_LINK else 20 if not (start and end) else 40
    return {"type": kind, "node_from": start, "node_to": end, "weight": weight, "flags": 1}


def _node(
    number: int, identity: int, facts: Properties, *parts: list[Properties]
) -> Iterator[tuple[str, str]]:
    folder = f"kfd/topology/nodes/{number}"
    named = dict(zip(("mem_banks", "caches", "io_links"), parts, strict=True))
    counts = {f"{name}_count": len(entries) for name, entries in named.items()}
    yield f"{folder}/gpu_id", f"{identity}\n"
    yield f"{folder}/properties", _lines({**facts, **counts})
    for name, entries in named.items():
        for index, entry in enumerate(entries):
            yield f"{folder}/{name}/{index}/properties", _lines(entry)


def _lines(properties: Properties) -> str:
    return "".join(f"{name} {value}\n" for name, value in properties.items())

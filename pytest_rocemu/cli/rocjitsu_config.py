"""rocjitsu's JSON configuration files: reading a user's, and writing the SDK folder's."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.targets import Target, all_architectures, all_products, find_target
from pytest_rocemu.targets.config import checked_fact, read_text

_PRODUCTS = {
    "gfx908_mi100": "MI100",
    "gfx90a_mi210": "MI210",
    "gfx942_cdna3": "MI300X",
    "gfx950_mi350x": "MI350X",
    "gfx950_mi355x": "MI355X",
    "gfx1100_w7900": "W7900",
    "gfx1151": "Strix Halo",
    "gfx1201_r9700": "R9700",
    "gfx1250_mi455x": "MI455X",
}
STANDARD_FILES: dict[str, tuple[str, int | None]] = {
    **{name + end: (each, None) for name, each in _PRODUCTS.items() for end in ("", "_kmd")},
    "gfx950_mi355x_kmd_2gpu": ("MI355X", 2),
    "gfx1250_mi455x_kmd_4gpu": ("MI455X", 4),
}
"""The product in each file that scripts expect, and any count of GPUs that its name gives."""

# For each key under vm.gpu.device that we honour: the target's field, and the key's unit.
_FACTS = {
    "device_id": ("pci_device_id", 1),
    "local_mem_size": ("memory_bytes", 1),
    "lds_size_kb": ("lds_bytes", 1024),
    "l1_size_kb": ("l1_bytes", 1024),
    "l2_size_kb": ("l2_bytes", 1024),
    "mem_width": ("memory_bus_bits", 1),
    "mem_clk_max": ("memory_clock_mhz", 1),
    "max_engine_clk_fcompute": ("clock_mhz", 1),
}
_KINDS = {dict: "an object", int: "a whole number", str: "text"}


class RocjitsuConfig(NamedTuple):
    machine: Machine
    plugins: list[str]


def read_rocjitsu_config(path: Path) -> RocjitsuConfig:
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise RocemuError(f"The configuration {path} is not valid JSON: {error}.") from None

    def entry(name: str, kind: type) -> Any:
        value = document
        for key in name.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if kind is int and isinstance(value, str) and value.isdecimal() and len(value) < 20:
            value = int(value)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        if value is not None and type(value) is not kind:
            raise RocemuError(f"{path}: {name} must be {_KINDS[kind]}, not {value!r}.")
        return value

    def device(key: str, kind: type = int) -> Any:
        return entry(f"vm.gpu.device.{key}", kind)

    architecture = _architecture(path, device("gfx_target_version"), entry("vm.arch", str))
    marketing_name = device("marketing_name", str)
    base = _closest_product(architecture, marketing_name, device("device_id"))
    facts = {field: device(key) * unit for key, (field, unit) in _FACTS.items() if device(key)}
    if simds := device("simd_count"):
        facts["compute_units"] = simds // (device("simd_per_cu") or base.simds_per_cu)
    if marketing_name:
        facts["marketing_name"] = marketing_name
    target = replace(base, **{key: checked_fact(path, key, fact) for key, fact in facts.items()})
    machine = Machine(target, entry("vm.gpu.num_gpus", int) or 1)
    return RocjitsuConfig(machine, list(entry("plugins", dict) or ()))


def rocjitsu_config_text(machine: Machine) -> str:
    """The part of rocjitsu's format that describes the GPUs."""
    target = machine.target
    device = {
        "gfx_target_version": _version_number(target),
        "vendor_id": target.pci_vendor_id,
        "marketing_name": target.marketing_name,
        "simd_count": target.compute_units * target.simds_per_cu,
        "simd_per_cu": target.simds_per_cu,
        "wave_front_size": target.wave_size,
        **{key: getattr(target, field) // unit for key, (field, unit) in _FACTS.items()},
    }
    vm = {"arch": target.family, "gpu": {"num_gpus": machine.gpus, "device": device}}
    return json.dumps({"exec_mode": "functional", "vm": vm}, indent=2) + "\n"


def _version_number(target: Target) -> int:
    major, minor, stepping = target.isa_version
    return major * 10_000 + minor * 100 + stepping


def _architecture(path: Path, version: int | None, family: str | None) -> Target:
    if version:
        known = {_version_number(target): target for target in all_architectures()}
        if version not in known:
            raise RocemuError(
                f"{path}: gfx_target_version {version} cannot be emulated. These can: "
                + ", ".join(f"{number} ({target})" for number, target in known.items())
            )
        return known[version]
    if not family:
        raise RocemuError(f"{path} names no GPU: give vm.gpu.device.gfx_target_version or vm.arch.")
    try:
        return find_target("gfx1151" if family.lower() == "rdna3_5" else family)
    except RocemuError as error:
        raise RocemuError(f"{path}: vm.arch: {error}") from None


def _closest_product(default: Target, marketing_name: str | None, device_id: int | None) -> Target:
    return max(
        (product for product in all_products() if product.arch == default.arch),
        key=lambda product: (
            product.marketing_name == marketing_name,
            product.pci_device_id == device_id,
            product.product == default.product,
        ),
    )

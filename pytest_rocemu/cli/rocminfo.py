"""The SDK folder's `rocminfo`, and the tools that print less about the GPUs."""

import argparse
import os
import platform
from collections.abc import Iterator, Mapping

from pytest_rocemu.cli import version_line
from pytest_rocemu.cli.machine_options import default_machine
from pytest_rocemu.hip.visibility import uuid, visible_gpus
from pytest_rocemu.targets import Target

_LABEL_WIDTH = 25


def main(arguments: list[str]) -> int:
    argparse.ArgumentParser("rocminfo", description="Describe the GPUs.").parse_args(arguments)
    target, indices = _visible()
    host = {"Name": platform.machine(), "Vendor Name": "CPU", "Node": 0, "Device Type": "CPU"}
    agents = [host | {"Compute Unit": os.cpu_count()}, *(_gpu(target, i) for i in indices)]
    print(version_line("rocminfo"), _heading("HSA Agents", "="), sep="\n")
    for number, agent in enumerate(agents, 1):
        print(_heading(f"Agent {number}", "*"), *_lines(agent), sep="\n")
    print("*** Done ***")
    return 0


def list_architectures(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description="Print each GPU's architecture.")
    parser.add_argument("-t", "--type", type=str.upper, choices=["GPU", "ALL"])
    parser.add_argument("-name", action="store_true", help="add the switches, such as :xnack-")
    options = parser.parse_args(arguments)
    target, indices = _visible()
    for _ in indices:
        print(target.target_id if options.name else target.arch)
    return 0


def list_products(arguments: list[str]) -> int:
    """`rocm-smi`. An emulated GPU has no temperature, power or load to show."""
    parser = argparse.ArgumentParser("rocm-smi", description="List the GPUs.")
    parser.add_argument("--showproductname", action="store_true")
    parser.parse_args(arguments)
    machine = default_machine()
    for index in range(machine.gpus):
        print(f"GPU[{index}]\t\t: Card Series: \t\t{machine.target.marketing_name}")
        print(f"GPU[{index}]\t\t: GFX Version: \t\t{machine.target.arch}")
    return 0


def _visible() -> tuple[Target, list[int]]:
    """These tools are below HIP, so only ROCr's variable hides GPUs from them."""
    machine = default_machine()
    variables = [os.environ.get("ROCR_VISIBLE_DEVICES"), None, None]
    return machine.target, visible_gpus(machine.target, machine.gpus, variables)


def _gpu(target: Target, index: int) -> dict[str, object]:
    caches = {"L1": target.l1_bytes, "L2": target.l2_bytes, "L3": target.l3_bytes}
    pools = {"GLOBAL; FLAGS: COARSE GRAINED": target.memory_bytes, "GROUP": target.lds_bytes}
    return {
        "Name": target.arch,
        "Uuid": f"GPU-{uuid(target, index)}",
        "Marketing Name": target.marketing_name,
        "Vendor Name": "AMD",
        "Feature": "KERNEL_DISPATCH",
        "Node": index + 1,
        "Device Type": "GPU",
        "Cache Info": {level: _kilobytes(size) for level, size in caches.items() if size},
        "Chip ID": _both_bases(target.pci_device_id),
        "Cacheline Size": _both_bases(target.l2_line_bytes),
        "Max Clock Freq. (MHz)": target.clock_mhz,
        "Internal Node ID": index + 1,
        "Compute Unit": target.compute_units,
        "SIMDs per CU": target.simds_per_cu,
        "Shader Engines": target.shader_engines,
        "Shader Arrs. per Eng.": target.arrays_per_engine,
        "Wavefront Size": _both_bases(target.wave_size),
        "Workgroup Max Size": _both_bases(target.max_workgroup_size),
        "Max Waves Per CU": _both_bases(target.max_waves_per_cu),
        "Max Work-item Per CU": _both_bases(target.max_waves_per_cu * target.wave_size),
        "Pool Info": {
            f"Pool {number}": {"Segment": segment, "Size": _kilobytes(size)}
            for number, (segment, size) in enumerate(pools.items(), 1)
        },
        "ISA Info": {"ISA 1": {"Name": f"amdgcn-amd-amdhsa--{target.target_id}"}},
    }


def _lines(facts: Mapping[str, object], indent: str = "  ") -> Iterator[str]:
    for label, fact in facts.items():
        if isinstance(fact, dict):
            yield indent + label + ":" * label.endswith("Info")
            yield from _lines(fact, indent + "  ")
        else:
            yield f"{indent}{label + ':':{_LABEL_WIDTH}}{fact}"


def _heading(title: str, rule: str) -> str:
    return f"{rule * len(title)}\n{title}\n{rule * len(title)}"


def _both_bases(number: int) -> str:
    return f"{number}({number:#x})"


def _kilobytes(size: int) -> str:
    return f"{_both_bases(size // 1024)} KB"

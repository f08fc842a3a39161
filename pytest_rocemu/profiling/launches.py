"""A dispatch's launch parameters, as AMD's profilers count them."""

from pytest_rocemu.device.records import Dim3, Dispatch
from pytest_rocemu.targets import Target

_ONE_REGISTER_FILE = ("cdna2", "cdna3", "cdna4")


def work_items(kernel: Dispatch) -> Dim3:
    x, y, z = (groups * size for groups, size in zip(kernel.grid, kernel.block, strict=True))
    return x, y, z


def lds_bytes(kernel: Dispatch) -> int:
    return kernel.resources.lds_bytes + kernel.shared


def arch_vgprs(kernel: Dispatch, target: Target) -> int:
    """Where both kinds share one file, the code object counts the AGPRs among the VGPRs."""
    used = kernel.resources
    return used.vgprs - used.agprs if target.family in _ONE_REGISTER_FILE else used.vgprs

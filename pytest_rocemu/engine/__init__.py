"""Executes kernels: translates their machine code to the host's, and schedules their waves."""

from pytest_rocemu.engine.images import CodeImage
from pytest_rocemu.engine.launch import Launch, Outcome
from pytest_rocemu.engine.machine import PRIVATE_APERTURE, SHARED_APERTURE
from pytest_rocemu.engine.memory.address_space import AddressSpace, Region
from pytest_rocemu.engine.program import Program
from pytest_rocemu.engine.scheduler import Scheduler

__all__ = [
    "PRIVATE_APERTURE",
    "SHARED_APERTURE",
    "AddressSpace",
    "CodeImage",
    "Launch",
    "Outcome",
    "Program",
    "Region",
    "Scheduler",
    "is_implemented",
]


def is_implemented(mnemonic: str, arch: str) -> bool:
    from pytest_rocemu.engine import lowering  # which a warm run never needs

    return lowering.is_implemented(mnemonic, arch)

"""Run AMD GPU machine code without a GPU."""

from pytest_rocemu.errors import KernelFault, RocemuError

__all__ = ["KernelFault", "RocemuError"]

"""Lowers the instructions that touch memory."""

from pytest_rocemu.engine.lowering.memory import atomics, scalar, vector  # noqa: F401

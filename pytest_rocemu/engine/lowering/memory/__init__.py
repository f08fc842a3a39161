"""Lowers the instructions that touch memory."""

from pytest_rocemu.engine.lowering.memory import (  # noqa: F401
    atomics,
    formatted,
    lds,
    lds_copies,
    scalar,
    transposing,
    vector,
)

"""Finds the operation that a mnemonic stands for."""

from pytest_rocemu.isa.semantics import (  # noqa: F401 (they register their operations)
    arithmetic,
    bits,
    comparisons,
    conversions,
    division,
    dot_products,
    extremes,
    graphics,
    integers,
    transcendentals,
)
from pytest_rocemu.isa.semantics.operation import OPERATIONS, Operation

# These say where operands are, and leave the meaning as it is.
_FORMS = {"v_dual_": "v_", "v_pk_": "v_", "v_s_": "v_", "v_cmpx_": "v_cmp_", "s_cmpk_": "s_cmp_"}


def operation_for(mnemonic: str, arch: str) -> Operation | None:
    for prefix, plain in _FORMS.items():
        if mnemonic.startswith(prefix):
            mnemonic = plain + mnemonic.removeprefix(prefix)
    return OPERATIONS.get(f"{mnemonic}@{arch}") or OPERATIONS.get(mnemonic)

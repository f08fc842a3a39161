"""The GPUs that can be emulated. Their facts are in `configs/`; only the standard library is used."""

from pytest_rocemu.targets.catalog import (
    all_architectures,
    all_products,
    find_target,
    select_targets,
)
from pytest_rocemu.targets.target import FAMILIES, KNOWN_FEATURES, Target

__all__ = [
    "FAMILIES",
    "KNOWN_FEATURES",
    "Target",
    "all_architectures",
    "all_products",
    "find_target",
    "select_targets",
]

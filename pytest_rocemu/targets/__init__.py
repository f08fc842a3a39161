"""The GPUs that can be emulated, from `configs`. Imports the standard library only."""

from pytest_rocemu.targets.catalog import (
    all_architectures,
    all_products,
    find_target,
    select_targets,
)
from pytest_rocemu.targets.target import FAMILIES, KNOWN_FEATURES, Target

DEFAULT_PRODUCT = "MI350X"  # As in rocjitsu and mirage.

__all__ = [
    "DEFAULT_PRODUCT",
    "FAMILIES",
    "KNOWN_FEATURES",
    "Target",
    "all_architectures",
    "all_products",
    "find_target",
    "select_targets",
]

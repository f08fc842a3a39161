"""The entry points of `librccl.so`, under NCCL's names. Importing them registers them."""

from pytest_rocemu.rccl.calls import collectives, communicators, groups, library

__all__ = ["collectives", "communicators", "groups", "library"]

"""Tensor programs for IREE, each with a NumPy reference: `WORKLOADS["softmax_f32"].run(device)`."""

from pytest_rocemu.workloads.iree import contractions, elementwise, indexing, reductions
from pytest_rocemu.workloads.iree.workload import WORKLOADS, Workload

__all__ = ["WORKLOADS", "Workload", "contractions", "elementwise", "indexing", "reductions"]

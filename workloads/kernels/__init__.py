"""Real kernels, each with a NumPy reference: `WORKLOADS["softmax"].run(device)`."""

from pytest_rocemu.workloads.kernels import control, cooperation, languages, memory, numerics
from pytest_rocemu.workloads.kernels.workload import Workload

__all__ = ["WORKLOADS", "Workload"]

_SOURCES = (memory.HIP, cooperation.HIP, numerics.HIP, control.HIP, *languages.SOURCES)

WORKLOADS = {name: workload for source in _SOURCES for name, workload in source.workloads.items()}

"""Kernels, programs and models with their reference answers: `pytest_rocemu.workloads`."""

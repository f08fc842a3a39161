"""Triton kernels, each with a function that launches it on a device and returns NumPy arrays.

They run inside `pytest_rocemu.triton.activate`, or a test that uses `rocemu_triton`.
"""

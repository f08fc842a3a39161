"""Triton kernels, compiled by Triton for each target."""

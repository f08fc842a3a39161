"""The kernels under test."""

"""Builds whole HIP programs, with an installed ROCm or with clang."""

"""Unmodified HIP programs, built with hipcc."""

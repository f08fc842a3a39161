"""Tensor programs that IREE compiles and its HIP driver runs, on every target."""

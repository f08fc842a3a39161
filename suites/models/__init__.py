"""PyTorch models, compiled through IREE or run on `cuda`, and compared with CPU torch."""

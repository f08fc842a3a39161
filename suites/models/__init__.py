"""PyTorch models, compiled through IREE and compared with CPU torch."""

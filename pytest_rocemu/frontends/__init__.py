"""What users bring: kernel sources, HIP programs, IREE modules and PyTorch models."""

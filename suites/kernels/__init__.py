"""Real kernels in every language, on every target and wave size."""

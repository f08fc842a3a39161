"""rocprof-compute's analyze tests, on workloads that the emulator generates."""

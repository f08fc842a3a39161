"""What profilers write and read: traces, and rocprof-compute's workload folders."""

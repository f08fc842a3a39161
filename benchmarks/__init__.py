"""Speed, measured side by side with a reference. Run `python -m benchmarks`."""

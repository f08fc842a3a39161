"""Performance counters, gathered by an observer of the engine. See `docs/counters.md`."""

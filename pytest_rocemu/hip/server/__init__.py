"""HIP, implemented inside the emulator process. `calls/` has a function for each entry point."""

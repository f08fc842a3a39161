"""The emulator process. `wiring.py` puts its parts together."""

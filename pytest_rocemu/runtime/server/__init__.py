"""The inside of the emulator process. Clients never import this."""

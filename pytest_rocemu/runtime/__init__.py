"""The emulator process (`server`), and the client side that starts it and talks to it."""

"""Runs matrix instructions: `unpack` turns registers into panels, which `multiply` multiplies."""

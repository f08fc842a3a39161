"""The kernel driver that AMD's own ROCm runs on. See `docs/driver.md`."""

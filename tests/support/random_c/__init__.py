"""Seeded random C programs, which must give the same bits on a GPU and on the host."""

"""Collectives on several GPUs, and their traces."""

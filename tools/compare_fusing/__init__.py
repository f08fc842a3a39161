"""Runs tests unfused and fused, and compares what each launch left in memory and counted."""

"""Our implementation of the NCCL API. It runs inside the emulator process.

`calls/` serves `librccl.so`, and `commands` serves Python's `Node`. Both describe an `Operation`
for each rank, which meet in a `Communicator`; `algorithms` turns a meeting into kernel launches.
"""

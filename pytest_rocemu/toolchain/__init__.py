"""Finding and running compilers, the cache of what they build, and our headers.

`kernels/` builds device code alone, and `programs/` builds host and device code together.
"""

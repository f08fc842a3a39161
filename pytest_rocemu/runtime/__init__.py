"""What a GPU's runtime library does, and the protocol by which clients ask the emulator for it.

`client`, `process`, `surroundings`, `recorder`, `journal` and `trace` run in a client. The rest
runs in the emulator, except for `options`, `settings` and `protocol`, which both use.
"""

"""Running unmodified HIP programs on the emulator.

`c/` is the `libamdhip64.so` that they load. It forwards each call to `server/`, which implements
HIP inside the emulator process.
"""

from pytest_rocemu.hip.libraries import library_folder
from pytest_rocemu.hip.session import ProgramSession

__all__ = ["ProgramSession", "library_folder"]

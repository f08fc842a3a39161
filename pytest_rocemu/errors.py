"""The exceptions that users see."""


class RocemuError(Exception):
    """Anything that the user's input can cause. The message names the cause and the remedy."""


class CompileError(RocemuError):
    """A compiler refused the user's source."""


class KernelFault(RocemuError):
    """A running kernel did something that cannot go on. The device stays usable."""


class OutOfMemory(RocemuError):
    """An allocation does not fit in the device, or under the memory limit."""

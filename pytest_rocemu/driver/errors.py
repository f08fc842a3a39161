"""How a call of the driver fails."""

import errno


class DriverError(Exception):
    def __init__(self, number: int = errno.EINVAL) -> None:
        self.number = number


class Unsupported(DriverError):
    """A real driver would have done it, so the run fails too."""

    def __init__(self, what: str) -> None:
        super().__init__(errno.ENOTSUP)
        self.what = what


def require(condition: object, otherwise: int = errno.EINVAL) -> None:
    if not condition:
        raise DriverError(otherwise)

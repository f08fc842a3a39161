"""What a device and its runner process say to each other.

Each is a pickle, on a socket pair that only those two hold. A request is the name of a method of
`runner.Runner` with its arguments; the reply is that method's result, or a `RocemuError`.
"""

import pickle
from io import BufferedRWPair
from typing import Any, NamedTuple

FIRST_MARKER = 0x5EC00000
"""`check.expect_true` of this plus N announces that check N of the file comes next."""
MAX_MARKERS = 1 << 22


class Resident(NamedTuple):
    """An array that the runner holds in device memory."""

    handle: int
    shape: tuple[int, ...]
    dtype: Any


class CheckResult(NamedTuple):
    """One execution of a `check.expect_*` operation."""

    number: int | None
    """Which check of its file it is, if the module says so."""
    failure: str | None


def send(stream: BufferedRWPair, message: object) -> None:
    pickle.dump(message, stream, protocol=5)  # Which writes large arrays without copying them.
    stream.flush()

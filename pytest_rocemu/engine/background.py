"""One thread for work that only makes later runs faster, which no launch waits for."""

import functools
import queue
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 0.01

_jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
_quiet_from = 0.0


def in_background(job: Callable[[], None]) -> None:
    _start()
    _jobs.put(job)


@contextmanager
def right_of_way() -> Iterator[None]:
    """For work that needs LLVM too, and comes in bursts. No job starts until it has settled."""
    global _quiet_from
    _quiet_from = float("inf")
    try:
        yield
    finally:
        _quiet_from = time.monotonic() + _QUIET_SECONDS


def give_way() -> None:
    """A long job calls this between its parts."""
    while time.monotonic() < _quiet_from:
        time.sleep(_QUIET_SECONDS)


@functools.cache
def _start() -> None:
    threading.Thread(target=_work, name="rocemu-background", daemon=True).start()


def _work() -> None:
    while True:
        job = _jobs.get()
        give_way()
        try:
            job()
        except Exception:
            traceback.print_exc()
        del job

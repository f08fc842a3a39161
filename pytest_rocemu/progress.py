"""Telling the user about steps that take long. Quick ones pass in silence."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator

QUIET_SECONDS = 5.0
REMINDER_SECONDS = 30.0

writers: list[Callable[[str], object]] = [lambda line: print(line, file=sys.stderr, flush=True)]
"""Lines go to the last of these."""


@contextlib.contextmanager
def step(title: str) -> Iterator[None]:
    started, ended = time.monotonic(), threading.Event()

    def report(state: str) -> None:
        writers[-1](f"rocemu: {title}: {state} {time.monotonic() - started:.0f} s")

    def remind() -> None:
        wait = QUIET_SECONDS
        while not ended.wait(wait):
            report("running for")
            wait = REMINDER_SECONDS

    reminder = threading.Thread(target=remind, name="rocemu-progress", daemon=True)
    reminder.start()
    try:
        yield
    finally:
        ended.set()
        reminder.join()
    if time.monotonic() - started > QUIET_SECONDS:
        report("done in")

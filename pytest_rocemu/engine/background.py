"""One thread for work that only makes later runs faster, which no launch waits for."""

import functools
import queue
import threading
import traceback
from collections.abc import Callable

_jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()


def in_background(job: Callable[[], None]) -> None:
    _start()
    _jobs.put(job)


@functools.cache
def _start() -> None:
    threading.Thread(target=_work, name="rocemu-background", daemon=True).start()


def _work() -> None:
    while True:
        try:
            _jobs.get()()
        except Exception:
            traceback.print_exc()

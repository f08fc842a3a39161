"""Watching other processes."""

import time
from pathlib import Path

SPIN = "__global__ void spin(volatile int *flag) { flag[1] = 1; while (!*flag) {} }"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def holds_device_memory(pid):
    return "rocemu-device" in Path(f"/proc/{pid}/maps").read_text()

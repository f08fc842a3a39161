"""What a tracer needs to know of a process in order to name its files."""

import contextlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from pytest_rocemu.device.events import Started

WANTED_VARIABLES = "ROCEMU_TRACE_VARIABLES"
"""It lists the variables to report. The others may be secret."""


def describe_process(pid: int, read_variables: Callable[..., Iterable[str | None]]) -> Started:
    (listed,) = read_variables(WANTED_VARIABLES)
    names = (listed or "").split()
    values = zip(names, read_variables(*names) if names else (), strict=True)
    command, facts, folder = [], {}, Path(f"/proc/{pid}")
    with contextlib.suppress(OSError):  # It has been killed, or hides itself.
        command = (folder / "cmdline").read_text(errors="replace").split("\0")[:-1]
        _, parent, group, session, *_ = (folder / "stat").read_bytes().rpartition(b")")[2].split()
        facts = {"ppid": parent.decode(), "pgid": group.decode(), "psid": session.decode()}
        facts["cwd"] = os.readlink(folder / "cwd")
        siblings = Path("/proc/{ppid}/task/{ppid}/children".format(**facts)).read_text()
        facts["psize"] = str(len(siblings.split()))
    return Started(pid, command, facts, {n: value for n, value in values if value is not None})

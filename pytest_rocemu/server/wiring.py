"""The one place that knows all of the emulator's parts: its services, and its monitors.

Each is imported when it is first needed, so that a test does not wait for what it does not use.
"""

import functools
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pytest_rocemu.checks.leaks import LeakMonitor
from pytest_rocemu.checks.monitor import CheckMonitor
from pytest_rocemu.device.events import Emit
from pytest_rocemu.engine.monitors import Monitor
from pytest_rocemu.runtime.node import Node
from pytest_rocemu.runtime.options import Options
from pytest_rocemu.runtime.settings import Settings
from pytest_rocemu.runtime.tracer import AllocationTracer
from pytest_rocemu.server.commands import PythonClients
from pytest_rocemu.server.listener import Services

if TYPE_CHECKING:
    from pytest_rocemu.server.programs import Programs


def open_node(settings: Settings, emit: Emit) -> Node:
    return Node(settings, emit, list(_monitors(settings.options)))


def _monitors(options: Options) -> Iterator[Monitor]:
    checks = options.checks
    yield CheckMonitor(checks, options.suppress)
    if "leak" in checks.running:
        yield LeakMonitor()
    if options.trace:
        yield AllocationTracer()
    if options.counters:
        from pytest_rocemu.counters.counting import CountingMonitor

        yield CountingMonitor()
    if options.coverage:
        from pytest_rocemu.checks.coverage import CoverageMonitor

        yield CoverageMonitor()


def _programs() -> "Programs":
    with _making:  # Two connections may be the first.
        return _make_programs()


@functools.cache
def _make_programs() -> "Programs":
    from pytest_rocemu.server.programs import Programs

    return Programs(open_node)


_making = threading.Lock()
_python = PythonClients(open_node, lambda number: _programs().session(number))

SERVICES: Services = {
    "client": lambda: _python.serve_client,
    "commands": lambda: _python.serve_commands,
    "session": lambda: _programs().serve_session,
    "settings": lambda: _programs().serve_settings,
    "flush": lambda: _programs().serve_flush,
    "sessions": lambda: _programs().serve_list,
    "attach": lambda: _programs().serve_watcher,
    "hip": lambda: _programs().serve_program,
}

"""The `rocemu_triton` fixture, and repeating a test for each autotuning configuration."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from pytest_rocemu.plugin.options import option_group
from pytest_rocemu.plugin.pytest_internals import runtestprotocol
from pytest_rocemu.plugin.tools import require_module

if TYPE_CHECKING:
    from pytest_rocemu import Device
    from pytest_rocemu.triton import Sweep

_SWEEP: pytest.StashKey[Sweep] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-triton-all-configs",
        action="store_true",
        help="repeat each Triton test until every autotuning configuration has been the chosen one",
    )


@pytest.fixture
def rocemu_triton(request: pytest.FixtureRequest, rocemu: Device) -> Iterator[Device]:
    """The `rocemu` device, made Triton's driver: `kernel[grid](...)` runs on it."""
    require_module("triton", extra="triton")
    from pytest_rocemu.triton import Sweep, activate

    stash = request.node.stash
    if request.config.getoption("rocemu_triton_all_configs"):
        stash.setdefault(_SWEEP, Sweep())
    with activate(rocemu, sweep=stash.get(_SWEEP, None)):
        yield rocemu


def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    """One result for all the turns: that of the first to fail, or else of the last."""
    wanted = item.config.getoption("rocemu_triton_all_configs")
    if not wanted or "rocemu_triton" not in getattr(item, "fixturenames", ()):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    while True:
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        sweep = item.stash.get(_SWEEP, None)
        if not (sweep and all(report.passed for report in reports) and sweep.advance()):
            break
    for report in reports:
        if sweep and sweep.used and report.failed:
            title = f"rocemu: Triton configuration {sweep.turn + 1} of {sweep.turns}"
            report.sections.append((title, "\n".join(sweep.used)))
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True

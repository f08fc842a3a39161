"""The `rocemu_triton` fixture, and repeating a test for each autotuning configuration."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

from pytest_rocemu.plugin.cuda import SWEEP, policy_of, serves_every_test, sweep_of
from pytest_rocemu.plugin.options import option_group
from pytest_rocemu.plugin.pytest_internals import runtestprotocol
from pytest_rocemu.plugin.tools import require_module

if TYPE_CHECKING:
    from pytest_rocemu import Device


def pytest_addoption(parser: pytest.Parser) -> None:
    option_group(parser).addoption(
        "--rocemu-triton-all-configs",
        action="store_true",
        help="repeat each Triton test until every autotuning configuration has been the chosen one",
    )


@pytest.fixture
def rocemu_triton(request: pytest.FixtureRequest, rocemu: Device) -> Iterator[Device]:
    """The `rocemu` device, made Triton's driver and torch's `cuda`."""
    require_module("triton", extra="triton")
    from pytest_rocemu.library.gpus import GivenGpus
    from pytest_rocemu.torch_cuda import serving_torch
    from pytest_rocemu.triton.activation import serving_triton

    gpus = GivenGpus([rocemu, *map(rocemu.sibling, range(1, rocemu.settings.gpus))])
    with serving_triton(gpus, sweep_of(request.node)), serving_torch(gpus, policy_of(request.node)):
        yield rocemu


def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
    """One result for all the turns: that of the first to fail, or else of the last."""
    wanted = item.config.getoption("rocemu_triton_all_configs")
    has_triton = "rocemu_triton" in getattr(item, "fixturenames", ())
    if not wanted or not (has_triton or serves_every_test(item.config)):
        return None
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    while True:
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        sweep = item.stash.get(SWEEP, None)
        if not (sweep and all(report.passed for report in reports) and sweep.advance()):
            break
    for report in reports:
        if sweep and sweep.used and report.failed:
            title = f"rocemu: Triton configuration {sweep.turn + 1} of {sweep.turns}"
            report.sections.append((title, "\n".join(sweep.used)))
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True

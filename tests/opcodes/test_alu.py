"""Every per-lane vector and scalar ALU opcode, against the tables in `expectations/`."""

import pytest

from pytest_rocemu import Device
from tests.opcodes.oracle.catalogue import TOPICS, cases, presubmit_cases
from tests.opcodes.oracle.checker import check
from tests.support.assembly import MACHINES


def assert_all_right(machine, chosen, device=None):
    failures = check(machine, chosen, device)
    assert not failures, "\n".join([f"{len(failures)} of {len(chosen)} cases fail:", *failures])


@pytest.mark.parametrize("machine", MACHINES, ids=str)
def test_each_case_on_one_machine(machine):
    assert_all_right(machine, presubmit_cases()[machine])


@pytest.mark.parametrize("stride", [40, pytest.param(1, marks=pytest.mark.postsubmit)])
@pytest.mark.parametrize("machine", MACHINES, ids=str)
def test_fused_code(machine, stride, monkeypatch):
    """Hot blocks are compiled again, with their constants and registers known."""
    monkeypatch.setenv("ROCEMU_FUSE", "always")
    with Device(machine.target) as device:
        assert_all_right(machine, presubmit_cases()[machine][::stride], device)


@pytest.mark.postsubmit
@pytest.mark.parametrize(
    ("machine", "topic"),
    [(m, topic) for m in MACHINES for topic in TOPICS if m.lanes == 32 or topic != "dual_issue"],
    ids=str,
)
def test_each_case_on_every_machine(machine, topic):
    assert_all_right(machine, cases(machine, topic))

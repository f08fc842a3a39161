"""Launches that the emulator does not answer keep their order, their arguments and their errors."""

import re

import pytest

from pytest_rocemu.frontends.hipcc import build_program
from pytest_rocemu.library.programs import run_program
from tests.support.hip_programs import PROGRAMS

SOURCE = PROGRAMS / "repeats.hip"
CASES = re.findall(r'^    \{"(\w+)"', SOURCE.read_text(), re.MULTILINE)


@pytest.fixture
def program(tmp_path, needs_clang):
    return build_program(SOURCE, tmp_path / "repeats", "gfx942")


@pytest.mark.parametrize("case", CASES)
def test_case(program, case):
    result = run_program([program, case], "gfx942", gpus=2, timeout=120, allow_faults=True)
    assert result.returncode == 0, result.stderr
    assert len(result.faults) == (case == "faulted")


def test_each_is_traced_with_its_own_kernel(program):
    result = run_program([program, "in_order"], "gfx942", trace=True)
    calls = result.trace.find("hipLaunchKernel")
    assert [call.correlation for call in calls] == [each.correlation for each in result.dispatches]
    assert len(calls) == len(result.trace.find("__hipPopCallConfiguration")) == 1000

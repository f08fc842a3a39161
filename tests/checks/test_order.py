"""`order`, on programs with planted bugs and on their corrections."""

import re
import subprocess
from pathlib import Path

import pytest

from pytest_rocemu import KernelFault, RocemuError
from pytest_rocemu.hip import ProgramSession

SOURCE = Path(__file__).with_name("streams.hip")
TEXT = SOURCE.read_text()
BUGS = {name: pair for name, *pair in re.findall(r'BUG\((\w+), "(\w+)", "(\w+)"', TEXT)}
PEER_BUGS = re.findall(r"^PEER_BUG\((\w+)", TEXT, re.M)
LUCK, CORRECT = (re.findall(rf"^{kind}\((\w+)", TEXT, re.M) for kind in ("LUCK", "CORRECT"))

pytestmark = pytest.mark.plat_cdna3_rocm


@pytest.fixture
def run(rocemu_hipcc, rocemu_target):
    program = rocemu_hipcc(SOURCE, flags=["-std=c++17", "-lrccl"])

    def run(*arguments, **options):
        with ProgramSession(rocemu_target, gpus=2, **options) as session:
            command, environment = [program, *arguments], session.environment()
            result = subprocess.run(command, env=environment, capture_output=True, text=True)
        return session.faults, result

    return run


@pytest.mark.parametrize("case", BUGS)
def test_a_bug_is_found_with_no_option(run, case):
    faults, result = run(case)
    (report,) = [fault for fault in faults if fault.startswith("order: ")]
    assert report in result.stderr
    for name, line in zip(BUGS[case], report.splitlines()[1:], strict=False):
        assert re.match(rf" +(kernel )?{name}\b.* (stream|host)", line)


@pytest.mark.parametrize("case", LUCK)
def test_a_host_that_does_not_wait_is_not_lucky(run, case):
    assert run(case)[1].stdout == "wrong result\n"


@pytest.mark.parametrize("case", [*BUGS, *LUCK, *CORRECT])
def test_a_correct_program_has_no_finding(run, case):
    faults, result = run(case, "fixed")
    assert (faults, result.returncode) == ([], 0), result.stderr


@pytest.mark.postsubmit
@pytest.mark.plat_rdna3_rocm
@pytest.mark.plat_cdna2_rocm
@pytest.mark.plat_rdna4_rocm
@pytest.mark.parametrize("case", [*BUGS, *CORRECT])
def test_other_families(run, case, rocemu_target):
    shows = case in BUGS and not (case in PEER_BUGS and rocemu_target.arch.startswith("gfx11"))
    assert any(fault.startswith("order: ") for fault in run(case)[0]) == shows
    assert run(case, "fixed")[0] == []


def test_the_report_names_the_fence_that_a_flag_lacks(run):
    (report,), _ = run("a_fence_of_one_gpu_before_the_flag")
    assert "__threadfence_system() before setting the flag" in report
    (report,), _ = run("a_flag_with_no_fence_after_it")
    assert "__threadfence() after reading the flag" in report


def test_the_report_gives_the_place_the_streams_and_the_wait(run):
    (report,), _ = run("halves_that_share_an_element")
    assert f"byte {4 * 2**21 - 4} of device allocation" in report
    assert "in stream 1 of GPU 0 writes it" in report and "in stream 2 of GPU 0" in report
    assert "hipStreamWaitEvent" in report
    assert "hipGraphAddDependencies" in run("graph_without_an_edge")[0][0]


@pytest.mark.parametrize(
    "options", [{"sanitize": "none"}, {"suppress": "order fill"}, {"suppress": "order co*"}]
)
def test_it_can_be_turned_off(run, options):
    assert run("read_after_write", **options)[0] == []


def test_a_suppression_takes_no_line(run):
    with pytest.raises(RocemuError, match="Leave FILE:LINE out"):
        run("read_after_write", suppress="order fill streams.hip:3")


def test_a_finding_is_a_kernel_fault(rocemu_hipcc, rocemu_run):
    program = rocemu_hipcc(SOURCE, flags=["-std=c++17", "-lrccl"])
    with pytest.raises(KernelFault, match="order: "):
        rocemu_run([program, "read_after_write"], gpus=2)

"""The fixtures `rocemu_run` and `rocemu_hipcc`."""

import os
import select
import signal
import sys

import pytest

from pytest_rocemu import KernelFault, RocemuError
from pytest_rocemu.library.programs import ProgramFailed
from tests.support.commands import DESCRIBE_GPUS

pytestmark = pytest.mark.plat_cdna3_rocm


def has_ended(pid):
    try:
        process = os.pidfd_open(pid)
    except ProcessLookupError:
        return True
    with open(process, "rb") as handle:
        return bool(select.select([handle], [], [], 60)[0])


def test_the_program_gets_its_gpus(rocemu_run, rocemu_target):
    assert rocemu_run(DESCRIBE_GPUS, gpus=2).stdout == f"2 {rocemu_target.marketing_name}\n"


def test_input_output_and_status_pass_through(rocemu_run, tmp_path):
    script = r'cat; echo "$0 $N ${HOME:-unset} $PWD"; printf "\377" >&2; kill -USR2 $$'
    result = rocemu_run(
        "sh", "-c", script, 1, input="in ", env={"N": 2, "HOME": None}, cwd=tmp_path
    )
    assert result.stdout == f"in 1 2 unset {tmp_path}\n"
    assert (result.stderr, result.returncode) == ("\N{REPLACEMENT CHARACTER}", -signal.SIGUSR2)


def test_background_children_are_not_left_running(rocemu_run):
    assert has_ended(int(rocemu_run("sh", "-c", "sleep 600 & echo $!").stdout))


def test_a_stuck_program_is_killed(rocemu_run):
    with pytest.raises(ProgramFailed, match=r"sleep 600 did not end in 0\.1 s"):
        rocemu_run("sleep", 600, timeout=0.1)


def test_what_cannot_start_is_explained(rocemu_run):
    with pytest.raises(RocemuError, match="Cannot run absent: No such file"):
        rocemu_run("absent")
    with pytest.raises(RocemuError, match="working directory absent does not exist"):
        rocemu_run("true", cwd="absent")


def test_arguments_are_never_passed_as_their_repr(rocemu_run):
    assert rocemu_run(b"echo", b"text", 1.5, input=None).stdout == "text 1.5\n"
    for mistake in (["-n", 1], None):
        with pytest.raises(RocemuError, match="text, paths or numbers"):
            rocemu_run("echo", mistake)
    with pytest.raises(RocemuError, match="timeout must be"):
        rocemu_run("true", timeout="3")


def test_a_program_that_fails_while_a_fixture_ends_is_an_error(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.fixture
        def cleanup(rocemu_run):
            yield
            rocemu_run("false")

        def test_a(cleanup): pass
    """)
    result = pytester.runpytest_subprocess("--rocemu-target=gfx942")
    result.assert_outcomes(passed=1, errors=1)


@pytest.mark.rocemu_sanitize("leak")
def test_a_profiled_program_gets_the_tests_checks(rocemu_profile):
    leak = "from ctypes import *; CDLL('libamdhip64.so').hipMalloc(byref(c_void_p()), 8)"
    with pytest.raises(KernelFault, match="ended with 8 bytes allocated"):
        rocemu_profile([sys.executable, "-c", leak])


@pytest.mark.usefixtures("needs_clang")
def test_a_failing_status_fails_the_test_unless_the_test_reads_it(pytester):
    pytester.makefile(".hip", beside="int main() { return 4; }")
    pytester.makepyfile(
        """
        def test_unread(rocemu_run, rocemu_hipcc):
            rocemu_run(rocemu_hipcc("beside.hip", flags="-nogpuinc"))

        def test_read(rocemu_run, rocemu_hipcc):
            program = rocemu_hipcc("int main() { return 5; }", flags="-nogpuinc")
            assert rocemu_run(program).returncode == 5

        def test_unchecked(rocemu_run):
            rocemu_run("false", check=False)

        def test_checked(rocemu_run):
            rocemu_run("sh", "-c", "echo why >&2; exit 6", check=True).returncode

        def test_no_compiler(rocemu_hipcc, monkeypatch):
            monkeypatch.setenv("PATH", "")
            rocemu_hipcc("beside.hip")
        """
    )
    result = pytester.runpytest_subprocess("--rocemu-target=gfx942")
    result.assert_outcomes(passed=2, failed=2, skipped=1)
    result.stdout.fnmatch_lines(["E*beside exited with status 4", "E*status 6", "E*why"])

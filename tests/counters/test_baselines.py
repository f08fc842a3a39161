import json

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.plugin.baseline_file import entry_names, read_baseline
from pytest_rocemu.targets import find_target

COMPARE = "--rocemu-baseline=baseline.json"
RECORD = COMPARE, "--rocemu-baseline-update"
TESTS = """
import os
import numpy as np
import pytest

SOURCE = "__global__ void gather(float *a, int step) { a[threadIdx.x] += a[threadIdx.x * step]; }"

def launch(rocemu, stride):
    return rocemu.compile(SOURCE)["gather"].launch(1, 64, (rocemu.zeros(4096), stride))

def test_varying(rocemu):
    if stride := int(os.environ.get("STRIDE", 4)):
        launch(rocemu, stride)

def test_steady(rocemu):
    assert launch(rocemu, 1).counters["SQ_WAVES"] == 1

def test_without_kernels():
    assert True
"""


@pytest.fixture
def run(pytester):
    pytester.makepyfile(test_gather=TESTS)
    return lambda *options, target="gfx942": pytester.runpytest_subprocess(
        f"--rocemu-target={target}", *options
    )


def test_a_test_that_reads_counters_gets_them(run):
    run().assert_outcomes(passed=3)


def test_regressions_fail_and_updates_keep_other_entries(run, pytester, monkeypatch):
    path, option = pytester.path / "perf" / "baseline.json", "--rocemu-baseline=perf/baseline.json"
    run(option, "--rocemu-baseline-update", "-n2").assert_outcomes(passed=3)
    first = json.loads(path.read_text())
    assert first["version"] == 1 and len(first["tests"]) == 2

    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    monkeypatch.setenv("STRIDE", "2")
    run(option).assert_outcomes(passed=3)
    monkeypatch.setenv("STRIDE", "32")
    result = run(option, "-n1")
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["gather*TCP_TCC_READ_REQ * 8 * 64 *+700.0%*WORSE"])
    run(option, "--rocemu-baseline-tolerance=900%").assert_outcomes(passed=3)

    run(option, "--rocemu-baseline-update", "-k", "varying").assert_outcomes(passed=1)
    second = json.loads(path.read_text())
    assert [second["tests"][name] == entry for name, entry in first["tests"].items()] == [
        True,
        False,
    ]
    assert [file.name for file in path.parent.iterdir()] == ["baseline.json"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "There is no"),
        ('{"version": 1,\n<<<<<<<', "not valid JSON*line 2"),
        ("[]", "does not hold tests"),
        ('{"version": 9, "tests": {}}', "version 9"),
    ],
)
def test_a_bad_baseline_is_refused_and_kept(pytester, text, message):
    path = pytester.path / "baseline.json"
    options = [f"--rocemu-baseline={path}"]
    if text:
        path.write_text(text)
        options.append("--rocemu-baseline-update")
    pytester.runpytest(*options).stderr.fnmatch_lines([f"ERROR: *{message}*"])
    assert (path.read_text() if path.exists() else None) == text


@pytest.mark.parametrize("text", ["", "\n", '{"version": 1, "tests": {}}'])
def test_an_empty_baseline_is_refused(pytester, text):
    (pytester.path / "baseline.json").write_text(text)
    result = pytester.runpytest(COMPARE)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["ERROR: *is empty*--rocemu-baseline-update*"])


@pytest.mark.parametrize(("recorded", "judged"), [("gfx942", "MI300X"), ("MI300X", "gfx942")])
def test_both_names_of_a_device_share_an_entry(run, pytester, monkeypatch, recorded, judged):
    path = pytester.path / "baseline.json"
    path.touch()
    run(*RECORD, target=recorded)
    names = list(json.loads(path.read_text())["tests"])
    monkeypatch.setenv("STRIDE", "32")
    run(COMPARE, "-n1", target=judged).assert_outcomes(passed=2, failed=1)
    run(*RECORD, target=judged)
    assert list(json.loads(path.read_text())["tests"]) == names
    assert run(COMPARE, target=recorded).ret == pytest.ExitCode.OK


@pytest.mark.parametrize(
    ("target", "own", "others"),
    [
        ("gfx942", "gfx942-wave64-gfx942", ["MI300X-wave64-gfx942"]),
        ("gfx942", "gfx9420-gfx942", ["gfx9420-MI300X"]),
        ("Strix Halo", "StrixHalo", ["gfx1151"]),
        ("gfx942:xnack+", "gfx942:xnack+", ["MI300X:xnack+"]),
        ("MI300A", "MI300A", []),
    ],
)
def test_only_the_same_device_shares_an_entry(target, own, others):
    names = [f"gfx942/a.py::test[{parameters}]" for parameters in (own, *others)]
    assert entry_names(names[0], find_target(target)) == names


def test_a_kernel_that_no_longer_launches_fails(run, monkeypatch):
    run(*RECORD)
    monkeypatch.setenv("STRIDE", "0")
    result = run(COMPARE)
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["gather*no longer launched*WORSE"])
    run(*RECORD)
    assert run(COMPARE).ret == pytest.ExitCode.OK


def test_a_run_must_compare_something_but_not_everything(run, pytester):
    run(*RECORD)
    assert run(COMPARE, "-k", "steady").ret == pytest.ExitCode.OK
    assert run(COMPARE, "--collect-only").ret == pytest.ExitCode.OK
    for result in (
        run(COMPARE, "-k", "without", "--rocemu-report-dir=out"),
        run(COMPARE, "-n1", target="MI300A"),
    ):
        assert result.ret == pytest.ExitCode.TESTS_FAILED
        result.stdout.fnmatch_lines(["rocemu baseline: FAILED: this run compared nothing*"])
    (junit,) = pytester.path.glob("out/*/host/junit.xml")
    assert "compared nothing" in junit.read_text()


def test_an_entry_without_a_target_judges_a_test_case_and_outlives_its_skip(run, pytester):
    pytester.makepyfile(
        test_gather="""
        import unittest
        import pytest

        @pytest.mark.usefixtures("rocemu")
        class Case(unittest.TestCase):
            def test_idle(self): pass
            def test_skips(self): self.skipTest("not today")
        """
    )
    path, entry = pytester.path / "baseline.json", {"k()": {"dispatches": 1}}
    idle, skips = "test_gather.py::Case::test_idle", "test_gather.py::Case::test_skips"
    path.write_text(json.dumps({"version": 1, "tests": {idle: entry, skips: entry}}))
    run(COMPARE).assert_outcomes(failed=1, skipped=1)
    run(*RECORD)
    assert json.loads(path.read_text())["tests"] == {
        idle: entry,
        f"{idle}[gfx942]": {},
        skips: entry,
    }


def test_a_kernel_that_was_recorded_under_its_mangled_name_is_found(tmp_path):
    tests = {"test": {"_Z4fillITnDaLi3EEvPi": {"dispatches": 1}}}
    (path := tmp_path / "baseline.json").write_text(json.dumps({"version": 1, "tests": tests}))
    assert read_baseline(path) == {"test": {"void fill<3>(int*)": {"dispatches": 1}}}


def test_a_figure_that_is_no_number_is_named(tmp_path):
    tests = {"test": {"k()": {"dispatches": 1, "SQ_WAVES": "n/a"}}}
    (path := tmp_path / "baseline.json").write_text(json.dumps({"version": 1, "tests": tests}))
    with pytest.raises(RocemuError, match=r"test > k\(\) > SQ_WAVES is 'n/a', not a count"):
        read_baseline(path)

import json

import pytest

TESTS = """
import os
import numpy as np
import pytest

SOURCE = "__global__ void gather(float *a, int step) { a[threadIdx.x] += a[threadIdx.x * step]; }"

def launch(rocemu, stride):
    return rocemu.compile(SOURCE)["gather"].launch(1, 64, (rocemu.zeros(4096), stride))

def test_varying(rocemu):
    launch(rocemu, int(os.environ.get("STRIDE", 4)))

def test_steady(rocemu):
    assert launch(rocemu, 1).counters["SQ_WAVES"] == 1

def test_without_kernels():
    assert True
"""


@pytest.fixture
def run(pytester):
    pytester.makepyfile(test_gather=TESTS)
    return lambda *options: pytester.runpytest_subprocess("--rocemu-target=gfx942", *options)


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

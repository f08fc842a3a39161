"""The `rocemu` fixture with real kernels."""

import pytest

from tests.support.projects import write_scale_example


@pytest.fixture
def run(pytester):
    write_scale_example(pytester.path)
    return lambda *arguments: pytester.runpytest_subprocess("--rocemu-target=gfx950", *arguments)


def test_a_kernel_runs_and_is_logged(run):
    result = run("--rocemu-log-kernels", "--rocemu-threads=1")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["  #1 *scale*", "gfx950: 1 passed, 0 failed, 0 skipped"])


def test_too_many_threads_are_refused_before_any_test(run):
    result = run("--rocemu-threads=5000")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--rocemu-threads*from 1 to 1024*"])


def test_pytest_rewrites_the_suites_and_not_the_plugin(run, pytester):
    pytester.makepyfile(
        test_rewriting="""
        from pytest_rocemu.library import buffer
        from pytest_rocemu.workloads import kernels

        def test_it():
            assert ["@pytest_ar" in vars(each) for each in (buffer, kernels)] == [False, True]
        """
    )
    run("test_rewriting.py").assert_outcomes(passed=1)


def test_each_kind_of_failure_is_reported_and_the_next_test_runs(run, pytester):
    pytester.makepyfile(
        test_bad="""
        import numpy as np

        def test_syntax(rocemu):
            rocemu.compile("__global__ void broken() { missing_name; }")

        def test_overrun(rocemu):
            x = rocemu.zeros(10, np.float32)
            scale = rocemu.compile("scale.hip")["scale"]
            scale.launch(grid=1, block=64, args=(x, 3.0, 10))
            scale.launch(grid=4096, block=256, args=(x, 3.0, 1 << 20))

        def test_endless(rocemu):
            spin = rocemu.compile("__global__ void spin(volatile int* x) { while (!*x); }")["spin"]
            spin.launch(grid=1, block=1, args=(rocemu.zeros(1, np.int32),))
        """
    )
    result = run("--rocemu-timeout=0.5")
    result.assert_outcomes(passed=1, failed=3)
    result.stdout.fnmatch_lines(
        [
            "E *CompileError*",
            "E *missing_name*",
            "E *KernelFault*scale*",
            "*rocemu: last * dispatches*",
            "#1 *scale*",
            "E *KernelFault*spin*",
            "gfx950: 1 passed, 2 failed, 0 skipped, 1 failed to compile",
        ]
    )

"""Whole projects, each in a process of its own: the manual's, and those that need the plugin."""

import sys

import pytest

from pytest_rocemu.plugin import require_module
from tests.support import docs

require_module("triton", extra="triton")

PAGE = "docs/triton.md"

TUNED = """
import numpy as np
import pytest
import triton
import triton.language as tl

ARCH = triton.runtime.driver.active.get_current_target().arch

@triton.autotune([triton.Config({"VALUE": value}) for value in (1, 2, 3)], key=[])
@triton.jit
def store(out, VALUE: tl.constexpr):
    tl.store(out, VALUE)

@pytest.fixture
def out(rocemu):
    return rocemu.zeros(1, np.int32)

def test_never_two(rocemu_triton, out):
    store[(1,)](out)
    assert out.numpy() != 2

def test_starts_afresh(rocemu_triton, out):
    assert out.numpy() == 0
    store[(1,)](out)
    assert out.numpy() > 0

def test_imports_saw_the_target():
    from conftest import LDS
    assert (ARCH, LDS) == ("gfx950", 160 * 1024)

def test_without_the_fixture(out):
    with pytest.raises(Exception, match="uses the fixture rocemu_triton"):
        store[(1,)](out)
"""

CONFTEST = """
import triton
LDS = triton.runtime.driver.active.utils.get_device_properties(0)["max_shared_mem"]
"""


def test_queries_at_import_and_every_configuration(pytester):
    pytester.makeconftest(CONFTEST)
    pytester.makepyfile(TUNED)
    result = pytester.runpytest_subprocess("--rocemu-target=MI355X", "--rocemu-triton-all-configs")
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["*Triton configuration 2 of 3*", "store with VALUE: 2,*"])


@pytest.mark.parametrize(
    "arguments", [[], ["project/deep/test_it.py::test_it"], ["--pyargs", "project.deep"], ["-n1"]]
)
def test_conftest_may_ask_for_the_gpu_when_only_a_test_names_the_fixture(pytester, arguments):
    pytester.makeconftest(CONFTEST)
    test = "def test_it(rocemu_triton): from conftest import LDS; assert LDS == 64 * 1024"
    pytester.mkpydir("project")
    (pytester.mkpydir("project/deep") / "test_it.py").write_text(test)
    pytester.runpytest_subprocess("-k", "gfx908", *arguments).assert_outcomes(passed=1)


def test_a_run_without_the_fixture_gets_tritons_own_error_back(pytester):
    pytester.makepyfile("""
        import pytest, triton
        triton.runtime.driver.active

        def test_no_driver():
            with pytest.raises(RuntimeError, match="0 active drivers"):
                triton.runtime.driver.active
    """)
    pytester.runpytest_subprocess("--rocemu-target=gfx950").assert_outcomes(passed=1)


@pytest.mark.parametrize(
    ("command", "passed"), [(0, 4), pytest.param(1, 2, marks=pytest.mark.postsubmit)]
)
def test_the_manuals_tests(pytester, command, passed):
    require_module("torch", extra="models")
    docs.write_examples(PAGE, pytester.path)
    result = pytester.runpytest_subprocess(*docs.commands(PAGE, "pytest")[command])
    result.assert_outcomes(passed=passed)


def test_the_manuals_script(pytester):
    docs.write_examples(PAGE, pytester.path)
    without_torch = "import script, sys; assert 'torch' not in sys.modules"
    result = pytester.run(sys.executable, "-c", without_torch)
    result.stdout.re_match_lines([rf"{t} \[0. 2. 4. 6.\] scale " for t in ("gfx950", "gfx1100")])
    assert result.ret == 0 and "Exception" not in result.stderr.str()

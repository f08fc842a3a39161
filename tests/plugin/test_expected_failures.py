import re

import pytest

from pytest_rocemu.plugin import require_module
from pytest_rocemu.plugin.expected_failures import MAX_FILE_BYTES

TESTS = """
    import pytest

    @pytest.mark.parametrize("case", ["a #1", "b"])
    def test_add(rocemu_target, case):
        assert False

    def test_add_more(rocemu_target):
        assert False
"""


@pytest.fixture
def run(pytester):
    pytester.makepyfile(**{"math/test_ops": TESTS})

    def run(listing, *arguments, encoding="utf-8"):
        (pytester.path / "known.txt").write_bytes(listing.encode(encoding))
        return pytester.runpytest(
            "--rocemu-target=MI300X,MI300A,gfx950",
            "--rocemu-expected-failures=known.txt",
            *arguments,
        )

    return run


@pytest.mark.parametrize(
    ("listing", "covered"),
    [
        ("", 0),
        ("# test_add", 0),
        ("math", 9),
        ("./math/", 9),
        ("test_ops.py all", 9),
        ("test_add", 6),
        ("test_add*", 9),
        ("*::test_*_more", 3),
        ("math/test_ops.py::test_add gfx942", 4),
        ("test_add mi300a", 2),
        ("test_add MI300A, gfx950  # two of them", 4),
        ("test_add MI300X, gfx942", 4),
        ("test_add MI300X gfx942", 4),
        ("test_add\tgfx1100", 0),
        ("test_add,gfx950", 2),
        ("test_add gfx950 compile-error", 2),
        ("test_add Compile-Error, all", 6),
        ("test_add[gfx1100-b]", 0),
        ("test_add[gfx12*]", 0),
        ("test_add[*wave32*]", 0),
        ("test_add[only-there] W7900", 0),
        ("math/test_ops.py::test_add[gfx950-a #1]", 1),
        ("test_add[*-a #1] gfx942 # see [1]", 2),
        ("test_add_more gfx950\n\ntest_add[*b]", 4),
    ],
)
def test_entries_cover_tests_and_targets(run, listing, covered):
    run(listing).assert_outcomes(xfailed=covered, failed=9 - covered)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_saved_on_windows_read_the_same(run, encoding):
    result = run("test_add GFX950 # größe\r\n\r\n  test_add_more  \r\n", encoding=encoding)
    result.assert_outcomes(xfailed=5, failed=4)


def test_a_listed_test_that_passes_fails_the_run(run, pytester):
    pytester.makepyfile(test_fixed="def test_fixed(rocemu_target): pass")
    result = run("math\ntest_fixed gfx950 # rounding")
    result.assert_outcomes(xfailed=9, passed=2, failed=1)
    result.stdout.fnmatch_lines(
        ["*XPASS(strict)* rounding (known.txt:2)", "gfx950: 0 passed, 1 failed, *, 3 xfailed"]
    )


def test_a_product_that_is_named_like_an_architecture_covers_only_itself(run, pytester):
    pytester.makefile(".toml", **{"gfx942-small": 'base = "MI300X"'})
    run("math gfx942-small.toml").assert_outcomes(failed=9)


def test_workers_get_the_list(run):
    result = run("math", "-n", "1")
    result.assert_outcomes(xfailed=9)
    assert result.ret == pytest.ExitCode.OK


@pytest.mark.parametrize(
    ("listing", "arguments", "message"),
    [
        ("\ntest_add gfx9000", [], "*known.txt:2*gfx9000*gfx950*"),
        (", gfx950", [], "*known.txt:1*expected 'TEST*"),
        ("\0\1", [], "*known.txt is not a text file*"),
        ("#" * (MAX_FILE_BYTES + 1), [], "*known.txt is too large*"),
        ("", ["--rocemu-expected-failures=absent.txt"], "*Cannot read*absent.txt*"),
    ],
    ids=["target", "syntax", "binary", "size", "absent"],
)
def test_a_bad_file_is_a_usage_error(run, listing, arguments, message):
    result = run(listing, *arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([message])


@pytest.mark.parametrize(
    "line",
    [
        "ops.py",
        "test_ad",
        "test_ad gfx1100",
        "math/test_gone.py::test_add",
        "math/test_ops.py::test_gone",
        "test_add[gfx950-c]",
        "test_add[*-c]",
        "test_gone[gfx1100-b]",
    ],
)
@pytest.mark.parametrize("arguments", [[], ["math/test_ops.py"]])
def test_a_line_that_matches_no_test_is_an_error(run, pytester, line, arguments):
    pytester.makepyfile(test_other="def test_other(): pass")
    result = run(f"test_add\n{line}", *arguments)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert f"known.txt:2: {line.split()[0]} matches no test" in result.stderr.str()
    assert "known.txt:1" not in result.stderr.str()


def test_workers_report_a_line_that_matches_no_test(run):
    result = run("math\ntest_gone", "-n2")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert result.stderr.str().count("known.txt:2: test_gone matches no test") == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["-k", "more"],
        ["-m", "plat_cdna4_rocm", "-n1"],
        ["math"],
        ["--ignore=math"],
        ["math/test_ops.py::test_add_more"],
        ["test_other.py::TestOne"],
        ["--deselect=test_other.py"],
        ["--last-failed"],
    ],
    ids=" ".join,
)
def test_lines_may_name_tests_that_the_run_leaves_out(run, pytester, arguments):
    pytester.makepyfile(
        test_absent_tool="import pytest\npytest.importorskip('absent')\ndef test_tool(): pass",
        test_other="""
            class TestOne:
                def test_one(self): assert False
            class TestTwo:
                def test_two(self): assert False
        """,
    )
    lines = "test_add", "math/test_ops.py::test_add_more", "TestTwo::test_two", "test_tool"
    run("\n".join(lines))  # which leaves test_one as the last to fail
    assert run("\n".join([*lines, "test_other.py::TestOne"]), *arguments).ret == pytest.ExitCode.OK


def test_a_folder_above_the_project_matches_nothing(run, pytester):
    project, above = pytester.path.name, pytester.path.parent.name
    for line in (above, project, f"{project}/*", f"{above}/*.py", f"*{above}*", str(pytester.path)):
        assert run(line).ret == pytest.ExitCode.USAGE_ERROR, line
    for line in (f"{project}/math", f"{pytester.path}/math/test_*.py"):
        run(line).assert_outcomes(xfailed=9)


def test_tests_outside_the_project_are_named_from_the_given_folder(pytester, tmp_path_factory):
    tree = tmp_path_factory.mktemp("tree")
    for folder in ("given", "beside"):
        (tree / folder).mkdir()
        (tree / folder / f"test_{folder}.py").write_text("def test_a(): assert False")
    options = f"--rootdir={pytester.path}", "--rocemu-expected-failures=known.txt", tree / "given"
    pytester.makefile(".txt", known="given\nbeside/test_beside.py")
    pytester.runpytest(*options).assert_outcomes(xfailed=1)
    pytester.makefile(".txt", known=tree.name)
    assert pytester.runpytest(*options).ret == pytest.ExitCode.USAGE_ERROR


CAUSES = """
import unittest
import numpy as np
import pytest

STORE = "__global__ void k(int *a) { a[1 << 20] = 1; }"

@pytest.fixture
def broken(): assert False

@pytest.fixture
def uncompiled(rocemu): rocemu.compile("__global__ void k() { nonsense; }")

def test_wrong(rocemu): np.testing.assert_equal(1, 2)
def test_wrong_by_fail(rocemu): pytest.fail("wrong")
def test_wrong_status(rocemu_run): rocemu_run("false")
def test_wrong_twice(rocemu): raise ExceptionGroup("", [AssertionError(), AssertionError()])
def test_fault(rocemu): rocemu.compile(STORE)["k"].launch(1, 1, (rocemu.zeros(1, np.int32),))

def test_compile(rocemu): rocemu.compile("__global__ void k() { nonsense; }")
def test_compile_in_fixture(uncompiled): pass

def test_flag(rocemu): rocemu.compile(STORE, flags=["-fnonsense"])
def test_flag_value(rocemu): rocemu.compile(STORE, flags=["-std=c++99"])
def test_flag_of_llvm(rocemu): rocemu.compile(STORE, flags=["-mllvm", "-nonsense"])
def test_fixture(rocemu, broken): pass
def test_late_fixture(rocemu, request): request.getfixturevalue("broken")
def test_unknown_fixture(rocemu, absent): pass
def test_no_file(rocemu): rocemu.compile("absent.hip")
def test_no_kernel(rocemu): rocemu.compile(STORE)["absent"]
def test_no_program(rocemu_run): rocemu_run("./absent")
def test_typo(rocemu): rocemu.zeroes(1)
def test_mixed(rocemu): raise ExceptionGroup("", [AssertionError(), NameError()])

@pytest.mark.rocemu_requires("nonsense")
def test_marker(rocemu): pass

class TestSetUp(unittest.TestCase):
    def setUp(self): self.fail()
    def test_set_up(self): pass
"""
WRONG = {"wrong", "wrong_by_fail", "wrong_status", "wrong_twice", "fault"}


@pytest.mark.parametrize(
    ("line", "excused"),
    [
        ("test_causes.py # a compile-error", WRONG),
        ("test_causes.py\ntest_causes.py compile-error", WRONG | {"compile", "compile_in_fixture"}),
    ],
    ids=["plain", "compile-error"],
)
def test_only_wrong_results_and_faults_are_excused(pytester, line, excused):
    pytester.makepyfile(test_causes=CAUSES)
    pytester.makefile(".txt", known=line)
    options = "--rocemu-target=gfx950", "--rocemu-expected-failures=known.txt", "-rx"
    result = pytester.runpytest_subprocess(*options)
    assert set(re.findall(r"XFAIL .*::test_(\w+)", result.stdout.str())) == excused
    outcomes = result.parseoutcomes()
    assert outcomes["failed"] + outcomes["errors"] == CAUSES.count("def test_") - len(excused)
    assert ("add compile-error to it" in result.stdout.str()) == ("compile" not in excused)


def test_a_test_with_subtests_is_expected_to_fail_in_any_of_them(pytester):
    pytester.makepyfile("""
        import unittest

        class TestIt(unittest.TestCase):
            def test_some(self):
                for number in range(2):
                    with self.subTest(number):
                        self.assertEqual(number, 0)
    """)
    pytester.makefile(".txt", known="test_some")
    result = pytester.runpytest("--rocemu-expected-failures=known.txt")
    assert result.ret == pytest.ExitCode.OK and result.parseoutcomes()["xfailed"]


def test_expected_failures_are_not_retried(run):
    require_module("pytest_rerunfailures", extra="dev")
    assert run("math", "--reruns=2").parseoutcomes() == {"xfailed": 9}


def test_tritons_refusals_are_compile_errors(pytester):
    require_module("triton", extra="triton")
    pytester.makepyfile("""
        import triton
        import triton.language as tl

        @triton.jit
        def kernel(size: tl.constexpr):
            tl.static_assert(size == 1)

        def test_source(rocemu_triton): kernel[(1,)](2)
        def test_option(rocemu_triton): kernel[(1,)](1, num_warps=3)
    """)
    options = "--rocemu-target=gfx950", "--rocemu-expected-failures=known.txt"
    pytester.makefile(".txt", known="* compile-error")
    result = pytester.runpytest_subprocess(*options)
    result.assert_outcomes(xfailed=1, failed=1)
    result.stdout.fnmatch_lines(["*this is a bad flag*", "FAILED *test_option*"])

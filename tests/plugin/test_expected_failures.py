import pytest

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
        ("ops.py", 0),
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

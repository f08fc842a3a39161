import pytest

from tests.support.projects import collected, ids


@pytest.mark.parametrize(
    ("family", "targets"),
    [
        ("cdna1", ["gfx908"]),
        ("cdna2", ["gfx90a"]),
        ("cdna3", ["gfx942"]),
        ("cdna4", ["gfx950"]),
        ("rdna3", ["gfx1100", "gfx1151"]),
        ("rdna4", ["gfx1201"]),
        ("gfx1250", ["gfx1250"]),
    ],
)
def test_a_platform_and_a_tier_select_together(pytester, family, targets):
    pytester.makepyfile("""
        import pytest

        @pytest.mark.presubmit
        def test_quick(rocemu): pass

        @pytest.mark.postsubmit
        @pytest.mark.unstable_linalg
        def test_slow(rocemu): pass
    """)
    expression = f"plat_{family}_rocm and presubmit"
    assert collected(pytester, "-m", expression) == ids("test_quick", targets)


@pytest.mark.parametrize(
    "source",
    [
        "@marks[0]\n@marks[1]\ndef test_a(rocemu): pass",
        "pytestmark = marks\ndef test_a(rocemu): pass",
        "pytestmark = marks[0]\n@marks[1]\ndef test_a(rocemu): pass",
    ],
    ids=["function", "module", "both"],
)
def test_written_platforms_restrict_a_test(pytester, source):
    marks = "marks = [pytest.mark.plat_cdna3_rocm, pytest.mark.plat_rdna3_rocm]"
    pytester.makepyfile(f"import pytest\n{marks}\n{source}")
    assert collected(pytester) == ids("test_a", ["gfx942", "gfx1100", "gfx1151"])
    assert collected(pytester, "-m", "plat_rdna3_rocm") == ids("test_a", ["gfx1100", "gfx1151"])
    assert collected(pytester, "-m", "not plat_rdna3_rocm") == ["test_a[gfx942]"]
    assert collected(pytester, "--rocemu-target=gfx950") == []


def test_a_platform_can_restrict_one_parameter(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.mark.parametrize("n", [1, pytest.param(2, marks=pytest.mark.plat_cdna4_rocm)])
        def test_a(rocemu, n): pass
    """)
    tests = collected(pytester, "--rocemu-target=gfx950,gfx908")
    assert tests == ids("test_a", ["gfx950-1", "gfx950-2", "gfx908-1"])


def test_a_test_without_a_device_runs_if_its_platform_is_selected(pytester):
    pytester.makepyfile("import pytest\n@pytest.mark.plat_rdna4_rocm\ndef test_a(): pass")
    assert collected(pytester, "--rocemu-target=all", "-m", "plat_rdna4_rocm") == ["test_a"]
    assert collected(pytester, "--rocemu-target=gfx950") == []


@pytest.mark.parametrize(
    ("expression", "tests"),
    [
        ("", ["test_slow"]),
        ("postsubmit", ["test_slow"]),
        ("not very_expensive", ["test_slow"]),
        ("very_expensive", ["test_huge"]),
        ("postsubmit or very_expensive", ["test_slow", "test_huge"]),
    ],
)
def test_very_expensive_tests_run_only_when_named(pytester, expression, tests):
    pytester.makepyfile("""
        import pytest

        pytestmark = pytest.mark.postsubmit

        def test_slow(rocemu): pass

        @pytest.mark.very_expensive
        def test_huge(rocemu): pass
    """)
    found = collected(pytester, "--rocemu-target=gfx950", "-m", expression)
    assert found == [f"{test}[gfx950]" for test in tests]


def test_a_lacking_feature_skips_before_any_fixture_is_built(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.fixture
        def setup(rocemu_target):
            assert rocemu_target.arch == "gfx950"

        @pytest.mark.rocemu_requires("wave64", "FP8")
        def test_a(setup): pass
    """)
    result = pytester.runpytest("--rocemu-target=gfx950,gfx90a,gfx1250", "-rs", "--rocemu-strict")
    result.assert_outcomes(passed=1, skipped=2)
    result.stdout.fnmatch_lines_random(["*test_a*gfx90a lacks fp8", "*gfx1250 lacks wave64"])


@pytest.mark.parametrize(
    ("feature", "fixtures", "message"),
    [
        ("wave46", "rocemu_target", "*unknown feature wave46*wave64*"),
        ("fp8", "", "*needs a test that uses a rocemu fixture*"),
    ],
)
def test_a_mistaken_requirement_is_an_error(pytester, feature, fixtures, message):
    pytester.makepyfile(f"""
        import pytest

        @pytest.mark.rocemu_requires("{feature}")
        def test_a({fixtures}): pass
    """)
    result = pytester.runpytest("--rocemu-target=gfx950")
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([message])

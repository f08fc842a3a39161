import pytest

from tests.support.projects import ARCHITECTURES, collected, ids


@pytest.fixture
def project(pytester):
    pytester.makepyfile("def test_a(rocemu): pass")
    return pytester


@pytest.mark.parametrize(
    ("arguments", "targets"),
    [
        ([], ARCHITECTURES),
        (["--rocemu-target=ALL"], ARCHITECTURES),
        (["--rocemu-target=GFX950,mi300x"], ["gfx950", "MI300X"]),
        (["--rocemu-target=gfx1100", "--rocemu-target", "gfx908"], ["gfx1100", "gfx908"]),
        (["--rocemu-target=gfx950, gfx950,"], ["gfx950"]),
    ],
)
def test_ids_name_the_selected_targets(project, arguments, targets):
    assert collected(project, *arguments) == ids("test_a", targets)


@pytest.mark.parametrize("value", ["gfx942 W7900", "gfx942,W7900", "\n  gfx942\n  W7900"])
def test_the_ini_file_sets_the_default(project, value):
    project.makeini(f"[pytest]\nrocemu_targets = {value}")
    assert collected(project) == ids("test_a", ["gfx942", "W7900"])
    assert collected(project, "--rocemu-target=gfx908") == ["test_a[gfx908]"]


def test_files_in_the_ini_file_are_found_from_any_folder(project, monkeypatch):
    project.makeini("[pytest]\nrocemu_targets = gfx950 mine.toml, my other.toml")
    project.makefile(".toml", mine='base = "MI100"', **{"my other": 'base = "MI210"'})
    monkeypatch.chdir(project.mkdir("below"))
    assert collected(project, "..") == ids("test_a", ["gfx950", "mine", "myother"])


def test_paths_may_start_at_home(project):
    # pytester makes its folder the home.
    project.makefile(".txt", known="")
    options = "--rocemu-expected-failures=~/known.txt", "--rocemu-report-dir=~/out", "--rocemu-cov"
    project.runpytest(*options, "-k", "nothing")
    assert (project.path / "out/rocemu.lcov").exists()
    assert not (project.path / "~").exists()


def test_pyproject_takes_a_list(project):
    project.makepyprojecttoml('[tool.pytest.ini_options]\nrocemu_targets = ["gfx942", "R9700"]')
    assert collected(project) == ids("test_a", ["gfx942", "R9700"])


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("--rocemu-target=gfx9000", "*--rocemu-target*gfx9000*gfx950*MI300X*"),
        ("--rocemu-target=", "*--rocemu-target is empty*"),
        ("--rocemu-threads=0", "*--rocemu-threads*from 1 to 1024*"),
        ("--rocemu-threads=many", "*--rocemu-threads*invalid int*many*"),
        ("--rocemu-timeout=-1", "*--rocemu-timeout*positive number*"),
        ("--rocemu-timeout=nan", "*--rocemu-timeout*positive number*"),
    ],
)
def test_a_bad_option_is_a_usage_error(project, argument, message):
    result = project.runpytest(argument)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([message])


def test_one_target_finishes_before_the_next_and_other_tests_keep_their_order(pytester):
    pytester.makepyfile(
        test_one="def test_x(): pass\ndef test_a(rocemu): pass\ndef test_y(): pass",
        test_two="def test_b(rocemu_target): pass\ndef test_z(): pass",
    )
    order = collected(pytester, "--rocemu-target=gfx950,gfx908")
    assert [test for test in order if "[" not in test] == ["test_x", "test_y", "test_z"]
    assert [test for test in order if "[" in test] == [
        "test_a[gfx950]",
        "test_b[gfx950]",
        "test_a[gfx908]",
        "test_b[gfx908]",
    ]


def test_wider_fixtures_are_built_once_per_target(pytester):
    pytester.makepyfile("""
        import pytest

        built = []

        @pytest.fixture(scope="module")
        def binary(rocemu_target):
            built.append(rocemu_target.arch)
            return rocemu_target.arch

        @pytest.mark.parametrize("size", [1, 2])
        def test_a(binary, rocemu_target, size):
            assert binary == rocemu_target.arch
            assert built.count(binary) == 1
    """)
    pytester.runpytest("--rocemu-target=MI300X,gfx1201").assert_outcomes(passed=4)


def test_each_wave_size_of_a_target_gets_a_run(pytester):
    pytester.makepyfile("""
        def test_a(rocemu_target, rocemu_wave_size, request):
            assert request.node.name == f"test_a[{rocemu_target.name}-wave{rocemu_wave_size}]"
    """)
    selection = "--rocemu-target=gfx950,gfx1100,gfx1250"
    modes = ["gfx950-wave64", "gfx1100-wave32", "gfx1100-wave64", "gfx1250-wave32"]
    assert sorted(collected(pytester, selection)) == sorted(ids("test_a", modes))
    pytester.runpytest(selection).assert_outcomes(passed=4)


def test_a_test_may_name_its_own_targets(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.mark.parametrize("rocemu_target", ["MI300A", "gfx942"], indirect=True)
        def test_a(rocemu_target, rocemu_wave_size):
            assert (rocemu_target.arch, rocemu_wave_size) == ("gfx942", 64)
    """)
    pytester.runpytest("-m", "plat_cdna3_rocm").assert_outcomes(passed=2)


def test_a_test_may_name_its_own_wave_size(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.mark.parametrize("rocemu_wave_size", [64], indirect=True)
        def test_a(rocemu_wave_size):
            assert rocemu_wave_size == 64
    """)
    pytester.runpytest("--rocemu-target=gfx1100,gfx1250").assert_outcomes(passed=1, skipped=1)


def test_an_overriding_fixture_cannot_pass_for_another_architecture(pytester):
    pytester.makepyfile("""
        import pytest
        from pytest_rocemu.targets import find_target

        @pytest.fixture
        def rocemu_target():
            return find_target("MI300A")

        def test_a(rocemu_target): pass
    """)
    pytester.runpytest("--rocemu-target=gfx942,gfx950").stdout.fnmatch_lines(
        ["*test for gfx950, but*gives MI300A*", "gfx942: 1 passed*", "gfx950: 0 passed, 1 failed*"]
    )


def test_asking_at_run_time_needs_a_single_target(pytester):
    pytester.makepyfile("""
        def test_a(request):
            assert request.getfixturevalue("rocemu_target").arch == "gfx908"
    """)
    pytester.runpytest("--rocemu-target=MI100").assert_outcomes(passed=1)
    result = pytester.runpytest()
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*Make rocemu_target one of its arguments*"])


def test_other_collectors_can_bind_their_items_to_targets(pytester):
    pytester.makeconftest("""
        import pytest
        from pytest_rocemu.plugin import bind_target, kernel_log_of, selected_targets, target_of

        class Case(pytest.Item):
            def runtest(self):
                kernel_log_of(self).record(f"kernel on {target_of(self).arch}")
                raise ValueError

        class Cases(pytest.File):
            def collect(self):
                for target in selected_targets(self.config):
                    item = Case.from_parent(self, name=f"case[{target.name}]")
                    bind_target(item, target)
                    yield item

        def pytest_collect_file(file_path, parent):
            if file_path.suffix == ".case":
                return Cases.from_parent(parent, path=file_path)
    """)
    pytester.makefile(".case", a="", b="")
    assert collected(pytester, "-m", "plat_rdna3_rocm") == ids(
        "case", ["gfx1100", "gfx1100", "gfx1151", "gfx1151"]
    )
    pytester.runpytest("--rocemu-target=gfx90a").stdout.fnmatch_lines(
        ["#1 kernel on gfx90a", "gfx90a: 0 passed, 2 failed, 0 skipped"]
    )


def test_a_project_without_the_fixtures_sees_no_change(pytester):
    pytester.makepyfile("""
        import sys
        import pytest

        @pytest.mark.very_expensive
        @pytest.mark.plat_rdna3_rocm
        def test_a():
            assert not {"numpy", "numba", "llvmlite", "elftools", "rich"} & set(sys.modules)
    """)
    result = pytester.runpytest_subprocess("-q", "-W", "error")
    assert result.outlines[0].split() == [".", "[100%]"]
    assert len(result.outlines) == 2
    result.assert_outcomes(passed=1)

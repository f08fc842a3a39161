import pytest

EITHER_WAY = pytest.mark.parametrize("workers", ["0", "2"], ids=["alone", "xdist"])


@EITHER_WAY
def test_the_summary_counts_each_target(pytester, workers):
    pytester.makepyfile("""
        import pytest
        from pytest_rocemu.errors import CompileError

        @pytest.fixture
        def unbuildable():
            raise CompileError("expected ';'")

        @pytest.fixture
        def broken():
            raise OSError

        def test_unrelated(): pass

        def test_passes(rocemu_target): pass

        def test_wrong_on_one(rocemu_target):
            assert rocemu_target.arch == "gfx950"

        @pytest.mark.rocemu_requires("wave32")
        def test_skipped_on_one(rocemu_target): pass

        @pytest.mark.plat_cdna4_rocm
        def test_does_not_compile(rocemu_target):
            raise CompileError("expected ';'")

        @pytest.mark.plat_cdna4_rocm
        def test_fixture_does_not_compile(rocemu_target, unbuildable): pass

        @pytest.mark.plat_rdna3_rocm
        def test_error(rocemu_target, broken): pass
    """)
    result = pytester.runpytest("--rocemu-target=W7900,gfx950", "-n", workers)
    expected = [
        "=* rocemu =*",
        "W7900:  2 passed, 1 failed, 0 skipped, 1 error",
        "gfx950: 2 passed, 0 failed, 1 skipped, 2 failed to compile",
    ]
    result.stdout.fnmatch_lines(expected, consecutive=True)


def test_a_test_that_kills_its_worker_is_counted(pytester):
    pytester.makepyfile("import os\ndef test_a(rocemu_target): os._exit(1)")
    result = pytester.runpytest("--rocemu-target=gfx950", "-n", "1", "--max-worker-restart=0")
    result.stdout.fnmatch_lines(["gfx950: 0 passed, 1 failed, 0 skipped"])


@pytest.fixture
def dispatching(pytester):
    pytester.makepyfile("""
        import pytest
        from pytest_rocemu.plugin import device_options

        @pytest.mark.parametrize(("name", "count"), [("good", 2), ("bad", 25)])
        def test_a(request, name, count):
            for index in range(count):
                device_options(request.node)["on_dispatch"](f"{name}_{index}")
            assert name == "good"
    """)
    return pytester


def test_a_failure_lists_its_last_dispatches(dispatching):
    result = dispatching.runpytest()
    last = [f"#{index + 1} bad_{index}" for index in range(15, 25)]
    result.stdout.fnmatch_lines(["*last 10 of 25 dispatches*", *last], consecutive=True)
    result.stdout.no_fnmatch_line("*good_0*")


@EITHER_WAY
def test_log_kernels_prints_each_dispatch_once(dispatching, workers):
    result = dispatching.runpytest("--rocemu-log-kernels", "--tb=no", "-n", workers)
    result.stdout.fnmatch_lines(
        ["rocemu: *test_a[[]good-2]", "  #1 good_0", "  #2 good_1"], consecutive=True
    )
    assert sum("bad_" in line for line in result.outlines) == 25

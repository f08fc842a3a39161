import pytest

from tests.support import sampling


def test_seeds_in_a_row_run_each_selected_test_once(pytester):
    pytester.makepyfile("""
        import pytest

        @pytest.mark.parametrize("number", range(20))
        def test_slow(number): pass

        def test_quick(): pass
    """)

    def sample(seed):
        options = "-k", "slow", "--sample-one-in=3", f"--sample-seed={seed}"
        passed, _, _ = pytester.inline_run(*options, plugins=[sampling]).listoutcomes()
        return [report.head_line for report in passed]

    samples = [sample(seed) for seed in (1000, 1001, 1002)]
    assert sorted(map(len, samples)) == [6, 7, 7]
    assert set().union(*samples) == {f"test_slow[{number}]" for number in range(20)}
    assert sample(1001) == samples[1]


def test_the_seed_is_printed_and_a_bad_size_is_refused(pytester):
    result = pytester.runpytest("--sample-one-in=3", "--sample-seed=7", plugins=[sampling])
    result.stdout.fnmatch_lines(["*--sample-one-in=3 --sample-seed=7"])
    refused = pytester.runpytest("--sample-one-in=0", plugins=[sampling])
    assert refused.ret == pytest.ExitCode.USAGE_ERROR

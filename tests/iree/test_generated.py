"""Generated suites, the filters of IREE's script, and the references behind the suites."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from pytest_rocemu.frontends.iree import references
from pytest_rocemu.plugin import require_module

require_module("iree.compiler", extra="iree")

LOOSE = 'RUNNER_ARGS "--require_exact_results=false" "--acceptable_fp_delta=0.3"'
WRONG = 'GENERATOR_ARGS "--operation=subf"'


def declare(pytester, **suites):
    folder = pytester.path / "tests/e2e/products"
    folder.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("generate_suite.py"), folder)
    calls = (
        f'iree_generated_e2e_runner_test(NAME {name} GENERATOR "generate_suite.py" {words}\n'
        'TARGET_BACKENDS "rocm" DRIVERS "hip"\n'
        "COMPILER_FLAGS --iree-rocm-target=${IREE_ROCM_TEST_TARGET_CHIP})\n"
        for name, words in suites.items()
    )
    (folder / "CMakeLists.txt").write_text("".join(calls))
    return f"--rocemu-iree-tests={folder}", "--rocemu-target=gfx950"


def selected(pytester, *options):
    recorder = pytester.inline_run("--collect-only", *options)
    return recorder.getcall("pytest_collection_finish").session.items


def test_results_are_judged_by_the_suites_rules(pytester):
    options = declare(
        pytester,
        right="TEST_TYPE matmul",
        convolution="TEST_TYPE conv2d",
        wrong=f"TEST_TYPE matmul {WRONG}",
        close=f"TEST_TYPE matmul {WRONG} {LOOSE}",
        inverted=f"TEST_TYPE matmul {WRONG} WILL_FAIL TRUE",
        elsewhere="TEST_TYPE matmul LABELS requires-gpu-rdna4",
        broken="TEST_TYPE nonsense",
    )
    result = pytester.runpytest_subprocess(*options)
    result.assert_outcomes(passed=3, failed=2, xfailed=1, skipped=1)
    result.stdout.fnmatch_lines(["*small: 480 of 480 elements differ*", "*suite.py failed:"])


@pytest.mark.parametrize(
    ("option", "left"),
    [
        ("-q", "a b"),
        ("--rocemu-iree-exclude-label=^$", "a b huge"),
        ("--rocemu-iree-exclude-label=^nomsan$", "a huge"),
        ("--rocemu-iree-include-label=^iree/tests/e2e/", "a b"),
        ("--rocemu-iree-include-label=msan", "b"),
        ("--rocemu-iree-include=^iree/tests/e2e/products/a_rocm_hip$", "a"),
        ("--rocemu-iree-exclude=/a_", "b"),
    ],
)
def test_filters(pytester, option, left):
    options = declare(pytester, a="", b="LABELS nomsan", huge="LABELS very-expensive")
    items = selected(pytester, *options, option)
    assert [item.name for item in items] == [f"{name}[gfx950]" for name in left.split()]


def test_the_scripts_variables_filter_check_files_too(pytester, monkeypatch):
    check = "func.func @f() {\n check.expect_true(%x) : i32\n}"
    pytester.makefile(".mlir", one=check, two=check)
    suite = "iree_check_single_backend_test_suite(NAME s SRCS one.mlir two.mlir DRIVER hip)"
    pytester.makefile(".txt", CMakeLists=suite)
    monkeypatch.setenv("IREE_ROCJITSU_EXCLUDE_TESTS_REGEX", "/s_one.mlir$")
    items = selected(pytester, "--rocemu-target=gfx950")
    assert [item.path.name for item in items] == ["two.mlir"]
    assert "regular expression" in pytester.runpytest("--rocemu-iree-include=(").stderr.str()


@pytest.mark.parametrize("count", [0, 1, 5, 400_000])
def test_inputs_follow_irees_generator_past_its_cycle(count):
    state, expected = np.array([7], np.uint32), []
    for _ in range(count):
        state = state * np.uint32(48271) % np.uint32(2**31 - 1)
        expected.append(int(state[0]) % 17 - 8)
    assert references.random_tensor((count,), np.dtype("f4"), 7).tolist() == expected


def test_attention_is_judged_with_its_scale_and_mask():
    query, key = np.ones((1, 1, 1)), np.log([[[1.0], [3.0], [9.0]]])
    value, mask = np.array([[[0.0], [10.0], [-10.0]]]), np.array([[[1, 1, 0]]])

    def is_right(result):
        rules, actual = references.Rules(scale=2), np.full((1, 1, 1), result)
        return not references.check_attention(rules, query, key, value, mask, actual)

    assert is_right(9.0) and not is_right(7.5) and not is_right(np.nan)

"""`.mlir` files as tests: what is collected, and what passes."""

import numpy as np
import pytest

from pytest_rocemu.frontends.iree import expectations
from pytest_rocemu.frontends.iree.check_files import CheckFile
from pytest_rocemu.plugin import require_module
from tests.support.projects import collected, ids

require_module("iree.compiler", extra="iree")

DOUBLE = """\
func.func @{name}() {{
  %a = util.unfoldable_constant dense<[1, 2]> : tensor<2xi32>
  %twice = arith.addi %a, %a : tensor<2xi32>
  check.expect_eq_const(%twice, dense<{expected}> : tensor<2xi32>) : tensor<2xi32>
  return
}}
"""
RIGHT = DOUBLE.format(name="right", expected=[2, 4])
BRANCHES = """\
func.func @never_checked() {
  %no = util.unfoldable_constant false
  %one = util.unfoldable_constant 1 : i32
  check.expect_true(%one) : i32
  scf.if %no {
    check.expect_true(%one) : i32
  }
  return
}
func.func @either_branch() {
  %no = util.unfoldable_constant false
  %one = util.unfoldable_constant 1 : i32
  scf.if %no {
    check.expect_false(%one) : i32
  } else {
    func.call @holds(%one) : (i32) -> ()
  }
  return
}
func.func private @holds(%value: i32) {
  check.expect_true(%value) : i32
  return
}
"""
# IREE gives this to two waves that both insert every element into the same result.
RACING_WAVES = """\
func.func @largest() {
  %rows = util.unfoldable_constant dense<[[3.0, 9.0, 5.0], [8.0, 2.0, 4.0]]> : tensor<2x3xf32>
  %low = util.unfoldable_constant dense<-1.0> : tensor<2x2xf32>
  %none = util.unfoldable_constant dense<0> : tensor<2x2xi32>
  %top:2 = iree_linalg_ext.topk_v2 dimension(1) is_sorted ins(%rows : tensor<2x3xf32>)
      outs(%low, %none : tensor<2x2xf32>, tensor<2x2xi32>) {
  ^bb0(%x: f32, %y: f32):
    %above = arith.cmpf ogt, %x, %y : f32
    iree_linalg_ext.yield %above : i1
  } -> tensor<2x2xf32>, tensor<2x2xi32>
  check.expect_eq_const(%top#1, dense<[[1, 2], [0, 2]]> : tensor<2x2xi32>) : tensor<2x2xi32>
  return
}
"""
SUITES = """
set(FLAGS "--first" --second=${IREE_ROCM_TEST_TARGET_CHIP})  # a comment (with a bracket
iree_check_single_backend_test_suite(NAME cpu SRCS "cpu.mlir" "all.mlir" DRIVER "local-task")
iree_check_single_backend_test_suite(
  NAME streams SRCS "all.mlir" TARGET_BACKEND "rocm" DRIVER "hip" COMPILER_FLAGS ${FLAGS}
  RUNNER_ARGS "--hip_use_streams=true" LABELS "requires-gpu-amd")
iree_check_single_backend_test_suite(
  NAME again SRCS "all.mlir" DRIVER "hip" COMPILER_FLAGS ${FLAGS} INPUT_TYPE "stablehlo")
if(NOT IREE_HAL_DRIVER_HIP)
  return()
elseif(IREE_ROCM_TEST_TARGET_CHIP MATCHES "^gfx1[12]" AND NOT (UNSET OR OFF))
  iree_check_single_backend_test_suite(
    NAME wmma SRCS "rdna3.mlir" DRIVER "hip" LABELS "requires-gpu-rdna3")
else()
  iree_check_single_backend_test_suite(
    NAME graphs SRCS "all.mlir" DRIVER "hip" RUNNER_ARGS "--hip_use_streams=false")
endif()
"""


def test_each_kind_of_outcome(pytester):
    wrong = DOUBLE.format(name="wrong", expected=[2, 5])
    broken = DOUBLE.format(name="broken", expected=[2, 4]).replace("addi", "nonsense")
    pytester.makefile(".mlir", values=RIGHT + wrong + broken, branches=BRANCHES)
    result = pytester.runpytest_subprocess("--rocemu-target=gfx950", "--rocemu-log-kernels")
    result.assert_outcomes(passed=2, failed=3, warnings=1)
    for lines in (
        ["*values.mlir:10: check.expect_eq_const(*", "1 of 2 *", "  [[]1]: got 4, expected 5"],
        ["*branches.mlir:6: check.expect_true(%one) : i32", "this check did not run"],
        ["*values.mlir:15:*: error: *arith.nonsense*"],
        ["*NoKernelWarning: either_branch launched no kernel*"],
        ["rocemu: values.mlir::right[[]gfx950]", "  #1 *right_dispatch_0*"],
        ["gfx950: 2 passed, 2 failed, 0 skipped, 1 failed to compile"],
    ):
        result.stdout.fnmatch_lines(lines)


def test_a_check_that_nothing_calls_fails(pytester):
    pytester.makefile(".mlir", dead=RIGHT.replace("func.func", "func.func private"))
    result = pytester.runpytest("--rocemu-target=gfx950")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["These checks did not run*", "*dead.mlir:4"])


def test_waves_keep_in_step(pytester):
    pytester.makefile(".mlir", racing=RACING_WAVES)
    pytester.runpytest_subprocess("--rocemu-target=gfx950").assert_outcomes(passed=1)


def test_a_project_that_never_asked_sees_no_change(pytester):
    pytester.makefile(".mlir", checks=RIGHT, model="func.func @main() { return }")
    assert collected(pytester) == []
    assert collected(pytester, "--rocemu-target=gfx942,gfx1100") == ids(
        "right", ["gfx942", "gfx1100"]
    )
    assert len(collected(pytester, "checks.mlir")) == 8


@pytest.fixture
def outside(tmp_path_factory):
    folder = tmp_path_factory.mktemp("e2e") / "ops"
    folder.mkdir()
    (folder / "CMakeLists.txt").write_text(SUITES)
    (folder / "script_test.py").write_text("raise SystemExit")
    for name in ("cpu", "all", "rdna3"):
        (folder / f"{name}.mlir").write_text(DOUBLE.format(name=name, expected=[2, 4]))
    return folder


def test_an_outside_folder_adds_its_hip_suites(pytester, outside):
    pytester.makepyfile("def test_own(): pass")
    option = f"--rocemu-iree-tests={outside.parent}"
    assert collected(pytester, option, "--rocemu-target=gfx942,gfx1100") == [
        "test_own",
        *ids("all", ["gfx942", "gfx942-graphs", "gfx1100"]),
        "rdna3[gfx1100]",
    ]
    result = pytester.runpytest(option, "--rocemu-target=gfx1201", "-k", "rdna3", "-rs")
    result.stdout.fnmatch_lines(["SKIPPED*requires-gpu-rdna3 rules out gfx1201"])
    result = pytester.runpytest("--rocemu-iree-tests=missing")
    result.stderr.fnmatch_lines(["*missing is not a folder"])


def test_a_suites_flags_reach_the_compiler(pytester, outside):
    arguments = f"--rocemu-iree-tests={outside}", "--rocemu-target=gfx1100", "-k", "all"
    pytester.runpytest_subprocess(*arguments).stdout.fnmatch_lines(
        ["*Unknown command line argument '--first'*", "Flags: * --first --second=gfx1100 *"]
    )


def test_functions_are_found_in_any_layout(tmp_path):
    text = """\
// func.func @commented() { check.expect_true(%x) : i32 }
func.func private @declared() -> (tensor<4xf32> {note = "}"})
module @outer {
  util.func public @"odd name"( ) attributes {text = "{ check.expect_true"} {
    "check.expect_true"(%x) : (i32) -> ()
  }
  func.func @takes(%x: i32) { check.expect_true(%x) : i32 }
  func.func @no_checks() { return }
  func.func @through_a_call() { func.call @takes(%x) : (i32) -> () }
}"""
    path = tmp_path / "odd.mlir"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    file = CheckFile(path)
    found = [(f.name, f.line, [file.check_lines[n] for n in f.checks]) for f in file.functions]
    assert found == [("odd name", 4, [5]), ("through_a_call", 9, [7])]


@pytest.mark.parametrize(
    ("actual", "expected", "equal", "close"),
    [
        ([np.nan, np.inf], [np.nan, np.inf], True, True),
        ([0.0], [-0.0], False, True),
        ([1.05], [1.0], False, True),
        ([1.2], [1.0], False, False),
        ([np.nan], [1.0], False, False),
        ([1e30], [np.inf], False, False),
        ([1.0, 1.0], [1.0], False, False),
        (1.0, 2.0, False, False),
    ],
)
def test_comparisons_follow_iree_check_module(actual, expected, equal, close):
    pair = np.array(actual, np.float32), np.array(expected, np.float32)
    assert (expectations.expect_eq(*pair) is None) == equal
    assert (expectations.expect_almost_eq(*pair, 0.01, 0.05) is None) == close

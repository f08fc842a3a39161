"""What the plugin makes of a `CMakeLists.txt` suite. `tests/iree` covers check files."""

import pytest

from pytest_rocemu.plugin import require_module

require_module("iree.compiler", extra="iree")

CHECK = """\
func.func @is_{truth}() {{
  %one = util.unfoldable_constant 1 : i32
  check.expect_{truth}(%one) : i32
  return
}}
"""


def test_will_fail_inverts_the_result_of_running_a_whole_file(pytester):
    holds, fails = CHECK.format(truth="true"), CHECK.format(truth="false")
    broken = fails.replace("util.", "nonsense.")
    late = fails + holds.replace("util.", "nonsense.")
    pytester.makefile(".mlir", mixed=holds + fails, holds=holds, broken=broken, late=late)
    pytester.makefile(
        ".txt",
        CMakeLists="iree_check_single_backend_test_suite("
        "NAME a SRCS mixed.mlir holds.mlir broken.mlir late.mlir DRIVER hip WILL_FAIL TRUE)",
    )
    result = pytester.runpytest_subprocess("--rocemu-target=gfx950", "-rx")
    result.stdout.fnmatch_lines(
        [
            "*WILL_FAIL, but every function passed*",
            "gfx950: 0 passed, 1 failed, 0 skipped, 2 failed to compile, 1 xfailed*",
            "XFAIL mixed.mlir::will_fail*is_false fails",
        ]
    )


@pytest.mark.parametrize("option", ["--rocemu-iree-flags", "--rocemu-iree-runtime-flags"])
def test_nothing_excuses_a_bad_flag(pytester, option):
    pytester.makefile(".mlir", inverted=CHECK.format(truth="false"))
    pytester.makefile(".mlir", listed=CHECK.format(truth="false"))
    pytester.makefile(
        ".txt",
        known="listed.mlir compile-error",
        CMakeLists="iree_check_test(NAME a SRC inverted.mlir DRIVER hip WILL_FAIL TRUE)\n"
        "iree_check_test(NAME b SRC listed.mlir DRIVER hip)",
    )
    options = "--rocemu-target=gfx950", "--rocemu-expected-failures=known.txt"
    pytester.runpytest_subprocess(*options).assert_outcomes(xfailed=2)
    pytester.runpytest_subprocess(*options, f"{option}=--nonsense").assert_outcomes(failed=2)

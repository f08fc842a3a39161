"""What the plugin makes of a `CMakeLists.txt` suite. `tests/iree` covers check files."""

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
    pytester.makefile(".mlir", mixed=holds + fails, holds=holds, broken=broken)
    pytester.makefile(
        ".txt",
        CMakeLists="iree_check_single_backend_test_suite("
        "NAME a SRCS mixed.mlir holds.mlir broken.mlir DRIVER hip WILL_FAIL TRUE)",
    )
    result = pytester.runpytest_subprocess("--rocemu-target=gfx950", "-rx")
    result.stdout.fnmatch_lines(
        [
            "*WILL_FAIL, but every function passed*",
            "gfx950: 0 passed, 1 failed, 0 skipped, 1 failed to compile, 1 xfailed",
            "XFAIL mixed.mlir::will_fail*is_false fails",
        ]
    )

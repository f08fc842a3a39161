"""`--rocemu-ctest`, on folders whose outcomes are those that CTest documents."""

import os
import shlex
from xml.etree import ElementTree

import pytest

from pytest_rocemu.plugin import require_module
from tests.support.commands import DESCRIBE_GPUS

ODD = 'a; b ]=] ${x} "quoted" \\n <&>'
TESTS = rf"""
add_test(passes true)
add_test(fails sh -c "echo the reason; exit 3")
add_test(inverted false)
add_test(matches sh -c "echo $WORD in $PWD; exit 1")
add_test(skips sh -c "exit 77")
add_test(disabled false)
add_test(hangs sleep 100)
add_test(unbuilt ./missing)
add_test([==[{ODD}]==] sh -c [[printf %s "$0" > odd.txt]] [==[{ODD}]==])
add_test(after test -e before.txt)
add_test(before touch before.txt)
add_test(uses test -e made.txt)
add_test(makes touch made.txt)
add_test(removes rm -f made.txt)
set_tests_properties(passes PROPERTIES LABELS "quick;driver=hip;skip")
set_tests_properties(inverted PROPERTIES WILL_FAIL ON)
set_tests_properties(matches PROPERTIES ENVIRONMENT "A=1;WORD=hello"
                     PASS_REGULAR_EXPRESSION "nothing;hel+o in .*/build/inner")
set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
set_tests_properties(disabled PROPERTIES DISABLED ON)
set_tests_properties(hangs PROPERTIES TIMEOUT 0.5)
set_tests_properties(after PROPERTIES DEPENDS before)
set_tests_properties(uses PROPERTIES FIXTURES_REQUIRED file)
set_tests_properties(makes PROPERTIES FIXTURES_SETUP file)
set_tests_properties(removes PROPERTIES FIXTURES_CLEANUP file)
"""


@pytest.fixture
def build(pytester, monkeypatch):
    cmake = require_module("cmake", extra="iree").CMAKE_BIN_DIR
    monkeypatch.setenv("PATH", f"{cmake}:{os.environ['PATH']}")
    (pytester.path / "build/inner").mkdir(parents=True)
    (pytester.path / "build/CTestTestfile.cmake").write_text("subdirs(inner)")

    def run(text, *options):
        (pytester.path / "build/inner/CTestTestfile.cmake").write_text(text)
        return pytester.runpytest_subprocess("--strict-markers", "--junitxml=out.xml", *options)

    return run


def test_each_test_gets_ctests_verdict(build, pytester):
    build(TESTS, "--rocemu-ctest=build", "--rocemu-target=gfx942")
    others = {
        case.get("name"): (outcome.tag, outcome.text)
        for case in ElementTree.parse(pytester.path / "out.xml").iter("testcase")
        for outcome in case
        if outcome.tag in ("failure", "skipped", "error")
    }
    assert {name.removesuffix("[gfx942]"): tag for name, (tag, _) in others.items()} == {
        **dict.fromkeys(("fails", "hangs", "unbuilt"), "failure"),
        **dict.fromkeys(("skips", "disabled"), "skipped"),
    }
    for name, text in {"fails": "the reason", "hangs": "Timeout", "unbuilt": "Build it"}.items():
        assert text in others[f"{name}[gfx942]"][1]
    assert (pytester.path / "build/inner/odd.txt").read_text() == ODD
    assert not list(pytester.path.glob("build/**/Testing"))


def test_labels_are_markers_and_ids_can_be_run(build):
    options = "--rocemu-target=gfx942,gfx1100", "-m", "quick and driver_hip and label_skip"
    build(TESTS, "--rocemu-ctest=build", *options).assert_outcomes(passed=2, deselected=26)
    test = "build/CTestTestfile.cmake::inverted[gfx942]"
    build(TESTS, test, "--rocemu-target=gfx942").assert_outcomes(passed=1)


def test_every_target_has_its_gpus_under_xdist(build):
    command = " ".join(f"[=[{word}]=]" for word in DESCRIBE_GPUS)
    text = f"add_test(gpus {command})\n"
    text += 'set_tests_properties(gpus PROPERTIES PASS_REGULAR_EXPRESSION "3 .*W7900")'
    options = shlex.split("--rocemu-target=gfx942,gfx1100 --rocemu-gpus=3 -n2")
    result = build(text, "--rocemu-ctest=build", *options)
    result.stdout.fnmatch_lines(["gfx942:*0 passed, 1 failed*", "gfx1100:*1 passed, 0 failed*"])


def test_a_fault_fails_a_test_that_ignores_it(build):
    call = "import ctypes; ctypes.CDLL('libamdhip64.so').hipFreeArray(0)"
    text = f'add_test(ignores "{DESCRIBE_GPUS[0]}" -c [[{call}]])'
    result = build(text, "--rocemu-ctest=build", "--rocemu-target=gfx942")
    result.stdout.fnmatch_lines(["KernelFault: ignores had a fault", "hipFreeArray: not supp*"])


@pytest.mark.parametrize(
    ("folder", "text", "message"),
    [
        (".", "", "*has no CTestTestfile.cmake*"),
        ("build", "", "*finds no test*"),
        ("build", "add_test(", "*cannot list the tests*"),
    ],
)
def test_a_bad_folder(build, folder, text, message):
    result = build(text, f"--rocemu-ctest={folder}", "--rocemu-target=gfx942")
    assert result.ret != 0
    pytest.LineMatcher(result.outlines + result.errlines).fnmatch_lines([message])

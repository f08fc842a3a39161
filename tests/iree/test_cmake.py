"""What CMake makes of a `CMakeLists.txt`, with stand-ins for the commands of a build."""

import sys

import pytest

from pytest_rocemu import RocemuError
from pytest_rocemu.frontends.iree import cmake
from pytest_rocemu.plugin import require_module
from pytest_rocemu.targets import find_target

require_module("cmake", extra="iree")

SUITE = "iree_check_test(NAME a SRC a.mlir DRIVER hip)\n"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "größe $(x) 'y'").mkdir()
    (folder / "a.mlir").touch()
    return folder


@pytest.fixture
def suites(folder):
    def declared_by(text, encoding="utf-8"):
        (folder / "CMakeLists.txt").write_text(text, encoding=encoding)
        return cmake.suites_of(folder / "a.mlir", find_target("gfx942"))

    return declared_by


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_loops_functions_and_globs_are_evaluated(suites, encoding):
    text = """# größe\r
        file(GLOB sources RELATIVE ${CMAKE_CURRENT_LIST_DIR} CONFIGURE_DEPENDS *.mlir)
        function(suite level)
          string(SUBSTRING ${IREE_ROCM_TEST_TARGET_CHIP} 3 -1 number)
          if(number GREATER 908)
            IREE_CHECK_TEST(NAME o${level} SRC ${sources} DRIVER hip COMPILER_FLAGS "-O ${level}")
          endif()
        endfunction()
        foreach(level RANGE 1 2)
          suite(${level})
        endforeach()
    """
    found = [(suite.name, suite.compiler_flags) for suite in suites(text, encoding)]
    assert found == [("o1", ("-O 1",)), ("o2", ("-O 2",))]


def test_a_builds_commands_do_nothing(suites, folder):
    text = """
        cmake_minimum_required(VERSION 99.0)
        project(tests)
        include(missing.cmake)
        iree_add_all_subdirs()
        set(quote [=["]=])
        execute_process(COMMAND touch ran)
        file(WRITE written "")
        cmake_language(CALL make_directory made)
        message(FATAL_ERROR "needs a build tree")
    """
    assert [suite.name for suite in suites(text + SUITE)] == ["a"]
    assert {path.name for path in folder.iterdir()} == {"a.mlir", "CMakeLists.txt"}


def test_only_a_file_that_declares_suites_leaves_sources_out(suites):
    assert suites("return()\n" + SUITE) == []
    (plain,) = suites(f"# {SUITE}#[[\n{SUITE}]]\nunfinished(")
    assert (plain.name, plain.compiler_flags) == ("", ())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nif(A RESEMBLES B)\nendif()", r"CMakeLists\.txt:3 \(if\).*Unknown arguments"),
        ("iree_check_test(", "Parse error"),
        ("endif()", "not properly nested"),
        ("if" + "(" * 10_000, "Parse error"),
        ("function(f)\nf()\nendfunction()\nf()", "recursion depth"),
        ("set(a a)\nwhile(ON)\nset(a ${a}${a})\nendwhile()", "needed over 1 GiB"),
    ],
    ids=["condition", "unclosed", "unopened", "nested", "recursive", "huge"],
)
def test_broken_cmake_is_refused(suites, folder, text, message):
    with pytest.raises(RocemuError, match=f"(?s){message}") as caught:
        suites(SUITE + text)
    assert str(caught.value).startswith(f"{folder / 'CMakeLists.txt'}: ")
    assert "suite_calls" not in str(caught.value)


def test_an_endless_loop_is_stopped(suites, monkeypatch):
    monkeypatch.setattr(cmake, "MAX_SECONDS", 0.5)
    with pytest.raises(RocemuError, match="CMake ran for over"):
        suites(SUITE + "while(ON)\nendwhile()")


def test_without_the_wheel_a_suites_files_are_skipped(pytester, monkeypatch):
    pytester.makefile(".mlir", a="func.func @a() { check.expect_true(%x) : i32 }")
    pytester.makefile(".txt", CMakeLists=SUITE)
    monkeypatch.setitem(sys.modules, "cmake", None)
    result = pytester.runpytest("--rocemu-target=gfx942", "-rs")
    result.assert_outcomes(skipped=1)
    result.stdout.fnmatch_lines(["*needs CMake's wheel: pip install*"])

"""A build sees an edit to anything that it reads, and starts no process without one."""

import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from pytest_rocemu.codeobject import load_code_object
from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.plugin import require_program
from pytest_rocemu.targets import find_target
from pytest_rocemu.toolchain import file_states
from pytest_rocemu.toolchain.kernels import build
from pytest_rocemu.toolchain.tools import find_toolchain
from tests.support.editing import edit

TARGET = find_target("gfx950")
ANSWER = "int answer = VALUE;"
HEADER = "#define VALUE {}"
DATA = ".data\n.type answer,@object\nanswer:\n"
ZIG = shlex.join(find_toolchain().clang)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "a b#$é").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(file_states, "_SETTLED_NS", 0)  # As if all files were old.


def answer(source, language="c", **options):
    compiled = compile_source(source, TARGET, language=language, **options)
    code = load_code_object(compiled.data, TARGET)
    return code.image(0)[code.variables["answer"].offset]


def bitcode(text):
    command = [*find_toolchain().clang, "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-x", "c"]
    options = ["-c", "-emit-llvm", "-", "-o", "-"]
    return subprocess.check_output([*command, *options], input=text.encode())


def script(name, line):
    edit(name, f"#!/bin/sh\n{line}\n").chmod(0o755)


LISTED = {
    "macro include": ("#include NAME\n" + ANSWER, {"defines": {"NAME": '"value.h"'}}),
    "-include": (ANSWER, {"flags": "-include value.h"}),
    "-imacros": (ANSWER, {"flags": "-imacros value.h"}),
    "-Wp": (ANSWER, {"flags": "-Wp,-include,value.h"}),
    "system header": ("#include <value.h>\n" + ANSWER, {"flags": "-isystem . -MMD"}),
    "device pass": (
        f'#ifdef __HIP_DEVICE_COMPILE__\n#include "value.h"\n#endif\n__device__ {ANSWER}',
        {"language": "hip"},
    ),
    "opencl": ('#include "value.h"\nglobal ' + ANSWER, {"language": "opencl"}),
    "assembly": (f'#include "value.h"\n{DATA}.byte VALUE', {"language": "asm"}),
}


@pytest.mark.parametrize("route", LISTED)
def test_a_header_is_followed_and_a_hit_starts_no_process(route, monkeypatch):
    source, options = LISTED[route]
    for value in (1, 2):
        edit("value.h", HEADER.format(value))
        assert answer(source, **options) == value
    edit("value.h", HEADER.format(2)), edit("unrelated.h", "")
    monkeypatch.setattr(subprocess, "Popen", None)
    assert answer(source, **options) == 2


OVERLAY = """{{"version": 0, "roots": [
    {{"name": "/mapped/value.h", "type": "file", "external-contents": "{}.h"}}]}}"""
UNLISTED = {
    "response file": (ANSWER, {"flags": "@edited"}, "-DVALUE={}"),
    "nested response file": (ANSWER, {"flags": "@outer"}, "-DVALUE={}"),
    "response file of the front end": (ANSWER, {"flags": "-Wp,@edited"}, "-DVALUE={}"),
    "config file": (ANSWER, {"flags": "--config=./edited"}, "-DVALUE={}"),
    "nested config file": (ANSWER, {"flags": "--config=./outer"}, "-DVALUE={}"),
    "overlay": (f'#include "/mapped/value.h"\n{ANSWER}', {"flags": "-ivfsoverlay edited"}, OVERLAY),
    ".include": (DATA + '.include "edited"', {"language": "asm"}, ".byte {}\n"),
    ".incbin": (DATA + '.INCBIN "edited"', {"language": "asm"}, "{:c}"),
    "module asm": (
        "\n".join(f'module asm "{line}"' for line in [*DATA.splitlines(), r".incbin \22edited\22"]),
        {"language": "llvm"},
        "{:c}",
    ),
    "#embed": ('char answer =\n#embed "edited"\n;', {}, "{:c}"),
}


@pytest.mark.parametrize("route", UNLISTED)
def test_a_file_that_the_compiler_does_not_list(route):
    source, options, contents = UNLISTED[route]
    edit("outer", "@edited")
    for value in (1, 2):
        edit(f"{value}.h", HEADER.format(value))
        edit("edited", contents.format(value))
        assert answer(source, **options) == value


def test_linked_bitcode():
    flags = "-Xclang -mlink-bitcode-file -Xclang value.bc"
    for value in (1, 2):
        edit("value.bc", bitcode(f"int answer = {value};"))
        assert answer("int other;", flags=flags) == value


def test_built_in_bitcode():
    source = "extern int answer; int* pointer = &answer;"
    flags = "-Xclang -mlink-builtin-bitcode -Xclang value.bc"
    for text in ("first text", "other text"):
        edit("value.bc", bitcode(f'char answer[] = "{text}";'))
        assert text.encode() in compile_source(source, TARGET, language="c", flags=flags).data


def test_a_new_header_hides_one_further_along():
    path = edit("source/k.c", '#define NAME "sub/value.h"\n#include NAME\n' + ANSWER)
    edit("far/sub/value.h", '#include "../../deep.h"')
    for value, name in enumerate(["deep.h", "deep.h", "near/sub/value.h", "source/sub/value.h"]):
        edit(name, HEADER.format(value))
        assert answer(path, include_dirs="near", flags="-Xclang -I./far/") == value


def test_a_new_header_hides_ours():
    source = "#include <math.h>\nint answer = M_PI;"
    assert answer(source, include_dirs=".") == 3
    edit("math.h", "#define M_PI 4")
    assert answer(source, include_dirs=".") == 4


def test_a_new_header_answers_a_probe():
    edit(
        "include/probe.h",
        "#if __has_include(NAME)\n#define VALUE 2\n#else\n#define VALUE 1\n#endif",
    )
    options = {"flags": "-isystem include", "defines": {"NAME": "<sub/optional.h>"}}
    edit("include/sub/other.h", "")
    assert answer("#include <probe.h>\n" + ANSWER, **options) == 1
    edit("include/sub/optional.h", "")
    assert answer("#include <probe.h>\n" + ANSWER, **options) == 2


def test_a_new_header_answers_a_probe_of_the_compilers_own():
    source = "#include <limits.h>\n#ifndef VALUE\n#define VALUE 1\n#endif\n" + ANSWER
    assert answer(source, flags="-idirafter later") == 1
    edit("later/limits.h", HEADER.format(2))
    assert answer(source, flags="-idirafter later") == 2


def test_a_link_that_is_pointed_elsewhere():
    for value in (1, 2):
        edit(f"{value}/value.h", HEADER.format(value))
        Path("chosen").unlink(missing_ok=True)
        Path("chosen").symlink_to(str(value))
        assert answer("#include <value.h>\n" + ANSWER, include_dirs="chosen") == value


def test_an_edit_while_the_compiler_runs(monkeypatch):
    def edit_afterwards(command, *arguments):
        printed = run_tool(command, *arguments)
        edit("value.h", HEADER.format(2))
        return printed

    run_tool = build.run_tool
    monkeypatch.setattr(build, "run_tool", edit_afterwards)
    edit("value.h", HEADER.format(1))
    assert [answer('#include "value.h"\n' + ANSWER) for _ in range(2)] == [1, 2]


def test_the_date_that_the_environment_gives(monkeypatch):
    for day in (1, 2):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str((day - 1) * 86400))
        assert answer("char answer = __DATE__[5] - '0';") == day


@pytest.mark.parametrize(
    "inner", ['{zig} -DVALUE={value} "$@"', 'sed s/VALUE/{value}/ | {zig} "$@"']
)
def test_a_compiler_behind_a_wrapper(inner):
    script("clang", 'exec ./inner "$@"')
    for value in (1, 2):
        script("inner", inner.format(zig=ZIG, value=value))
        assert answer("__device__ " + ANSWER, "hip", compiler="./clang") == value


def test_a_config_file_that_appears_beside_the_compiler():
    Path("bin").mkdir()
    shutil.copy(Path(require_program("clang-22")).resolve(), "bin/clang")
    source = "#ifndef VALUE\n#define VALUE 1\n#endif\n" + ANSWER
    assert answer(source, compiler="bin/clang") == 1
    for value in (2, 3):
        edit("bin/clang.cfg", "@more"), edit("bin/more", f"-DVALUE={value}")
        assert answer(source, compiler="bin/clang") == value


def test_a_file_that_a_flag_writes_is_written_each_time():
    for _ in range(2):
        compile_source("int answer;", TARGET, language="c", flags="-ftime-trace=times.json")
        assert "traceEvents" in Path("times.json").read_text()
        Path("times.json").unlink()

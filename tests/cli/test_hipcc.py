"""`rocemu hipcc`: its command line, its cache and its choice of compiler."""

import subprocess
from pathlib import Path

import pytest

from pytest_rocemu.cli import main
from pytest_rocemu.library.programs import run_program
from pytest_rocemu.toolchain.programs.command_line import CommandLine
from pytest_rocemu.toolchain.programs.compilers import (
    Clang,
    InstalledRocm,
    clang_program,
    find_compilers,
    why_no_compiler,
)
from tests.support.commands import run
from tests.support.editing import edit
from tests.support.projects import ARCHITECTURES

# Without HIP's headers, which take most of a build's time to read.
QUICKLY = ["hipcc", "--target", "MI300X", "-nogpuinc"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("ROCEMU_HIPCC", raising=False)


def test_a_clang_without_its_bundler_is_passed_over_with_a_remedy(tmp_path, monkeypatch):
    def install(name):
        (tmp_path / "bin" / name).touch(mode=0o755)

    (tmp_path / "lib/clang/22").mkdir(parents=True), (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    install("clang-22"), install("lld")
    assert clang_program() is None and "clang-tools-22" in why_no_compiler(["gfx942"])
    install("clang-offload-bundler")
    assert clang_program() == tmp_path / "bin/clang-22"


@pytest.mark.usefixtures("needs_clang")
def test_a_build_is_reused_until_something_that_it_read_changes(monkeypatch, capsys):
    Path("near").mkdir(), Path("far").mkdir()
    Path("far/status.h").write_text("#warning careful\n#define STATUS 3\n")
    Path("main.cpp").write_text("#include <status.h>\nint main() { return STATUS + MORE; }\n")

    def status(more=0):
        assert main([*QUICKLY, "-Inear", "-I", "far", f"-DMORE={more}", "main.cpp"]) == 0
        return subprocess.call("./a.out")

    assert status() == 3
    capsys.readouterr()
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "run")
        Path("a.out").unlink()
        assert status() == 3
    assert "warning: careful" in capsys.readouterr().err
    assert status(more=10) == 13
    Path("far/status.h").write_text("#define STATUS 4\n")
    assert status() == 4
    Path("near/status.h").write_text("#define STATUS 5\n")
    assert status() == 5


@pytest.mark.usefixtures("needs_clang")
@pytest.mark.parametrize("arch", ["gfx90a", "gfx942"])
def test_a_header_that_one_device_pass_reads(arch):
    Path("main.hip").write_text(f'#ifdef __{arch}__\n#include "text.h"\n#endif\n')
    for name in ("first_kernel", "other_kernel"):
        edit("text.h", f"__attribute__((global)) void {name}() {{}}")
        assert main([*QUICKLY, "--offload-arch=gfx90a", "--genco", "main.hip", "-o", "code"]) == 0
        assert name.encode() in Path("code").read_bytes()


def exit_status():
    assert main([*QUICKLY, "main.hip"]) == 0
    return subprocess.call("./a.out")


@pytest.mark.usefixtures("needs_clang")
def test_headers_on_a_path_from_the_environment(monkeypatch):
    Path("main.hip").write_text("#include <status.h>\nint main() { return STATUS; }\n")
    for status, folder, path in (1, "a", "a"), (2, "b", "c:b"), (3, "b", "c:b"), (4, "c", "c:b"):
        monkeypatch.setenv("CPATH", path)
        edit(f"{folder}/status.h", f"#define STATUS {status}")
        assert exit_status() == status


@pytest.mark.usefixtures("needs_clang")
def test_what_the_linker_finds(monkeypatch):
    Path("main.hip").write_text('extern "C" char status;\nint main() { return status; }\n')
    monkeypatch.setenv("LIBRARY_PATH", "near:far away")
    monkeypatch.setenv("CCC_OVERRIDE_OPTIONS", "+-lmine")
    for status, name in (1, "far away"), (2, "far away"), (3, "near"):
        edit(f"{name}/libmine.a", f'INPUT("{Path(name).absolute()}/status.o")')
        edit("status.c", f"char status = {status};")
        subprocess.run([clang_program(), "-c", "status.c", "-o", f"{name}/status.o"], check=True)
        assert exit_status() == status


@pytest.mark.usefixtures("needs_clang")
def test_inline_assembly_that_includes_a_file():
    Path("main.hip").write_text(r"""asm(".data\nstatus: .incbin \"status.bin\"\n.text");
        extern "C" char status; int main() { return status; }""")
    for status in "AB":
        edit("status.bin", status)
        assert exit_status() == ord(status)


@pytest.mark.usefixtures("needs_clang")
def test_rocms_hipcc_is_asked_for_its_options_and_compiles_once(monkeypatch):
    rocm = fake_rocm(monkeypatch, 6, refuses="nothing")
    rocm.program.write_text(f"""#!/bin/sh
        case "$*" in *-###*|*-fsyntax-only*) ;; *) echo >> builds ;; esac
        exec {clang_program()} -nogpulib -nogpuinc -no-hip-rt $(cat options) "$@" """)
    Path("main.hip").write_text("int main() { return STATUS; }\n")
    for status in (1, 1, 2):
        edit("options", f"-DSTATUS={status}")
        assert main([*QUICKLY, "-c", "main.hip", "-o", "main.o"]) == 0
        relink = ["-Wl,--unresolved-symbols=ignore-all", "main.o"]
        subprocess.run([clang_program(), *relink], check=True)
        assert subprocess.call("./a.out") == status
    assert Path("builds").read_text() == "\n\n"


@pytest.mark.usefixtures("needs_clang")
def test_objects_are_compiled_and_linked_apart():
    Path("part.cu").write_text("int part() { return 6; }\n")
    Path("main.cc").write_text("int part();\nint main() { return part(); }\n")
    assert main([*QUICKLY, "-c", "part.cu"]) == 0
    assert main([*QUICKLY, "main.cc", "part.o", "-o", "whole"]) == 0
    assert run("./whole").returncode == 6


@pytest.mark.usefixtures("needs_clang")
def test_a_module_of_relocatable_device_code_is_linked():
    Path("module.hip").write_text('extern "C" __attribute__((global)) void kernel() {}\n')
    options = ["--genco", "-fgpu-rdc", "--no-gpu-bundle-output"]
    assert main([*QUICKLY, *options, "module.hip", "-o", "module.co"]) == 0
    assert Path("module.co").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("broken.hip", "broken.hip:1:14: error: use of undeclared identifier 'oops'"),
        ("absent.hip", "no such file or directory: 'absent.hip'"),
        ("broken.hip -o broken.hip", "would overwrite the source"),
        ("broken.hip --offload-arch=sm_90", "Unknown architecture 'sm_90'"),
        ("broken.hip -o", "-o needs a value"),
    ],
)
@pytest.mark.usefixtures("needs_clang")
def test_mistakes_are_explained(arguments, message, capsys):
    Path("broken.hip").write_text("int main() { oops; }\n")
    assert main([*QUICKLY, *arguments.split()]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "words",
    ["a.hip b.o", "a.hip -lmine", "a.hip -MD", "a.hip -c", "a.hip -Wl,-Map=m", "a.hip @more"],
)
def test_builds_with_other_inputs_or_outputs_are_not_cached(words):
    Path("a.hip").touch()
    assert CommandLine.parse(["a.hip", "-O2", "-I", "b.cpp", "-lm"]).is_cacheable
    assert not CommandLine.parse(words.split()).is_cacheable


def fake_rocm(monkeypatch, major, refuses):
    root = Path(f"rocm-{major}").absolute()
    (root / "include/hip").mkdir(parents=True), (root / "bin").mkdir()
    version = f"#define HIP_VERSION_MAJOR {major}\n#define HIP_VERSION_MINOR 2\n"
    (root / "include/hip/hip_version.h").write_text(version)
    (root / "bin/hipcc").write_text(f'#!/bin/sh\n[ "$1" != --offload-arch={refuses} ]\n')
    (root / "bin/hipcc").chmod(0o755)
    monkeypatch.setenv("ROCM_PATH", str(root))
    return InstalledRocm(root / "bin/hipcc", root / "include")


def test_rocm_is_used_for_the_targets_that_it_knows(monkeypatch):
    rocm = fake_rocm(monkeypatch, 6, refuses="gfx950")
    assert find_compilers(["gfx942"]) == [rocm]
    assert rocm not in find_compilers(["gfx942", "gfx950"])


@pytest.mark.usefixtures("needs_clang")
def test_an_old_rocm_is_the_last_resort_and_for_old_targets_only(monkeypatch):
    rocm = fake_rocm(monkeypatch, 5, refuses="nothing")
    first, last = find_compilers(["gfx90a"])
    assert isinstance(first, Clang) and last == rocm
    assert find_compilers(["gfx1100"]) == [first]


@pytest.mark.parametrize(
    ("header", "is_on_clangs_path", "chooses_rocm"),
    [
        ("rocprim/scan.hpp", True, True),
        ("rocsomething.h", False, True),
        ("rocsomething.h", True, False),
    ],
)
@pytest.mark.usefixtures("needs_clang")
def test_an_old_rocm_builds_the_sources_that_need_its_headers(
    header, is_on_clangs_path, chooses_rocm, monkeypatch, capsys
):
    rocm = fake_rocm(monkeypatch, 5, refuses="nothing")
    rocm.program.write_text("#!/bin/sh\ntouch by_rocm\n")
    edit(rocm.include_folder / header, "")
    edit("own/own.h", f"#include <{header}>\n")
    Path("main.hip").write_text('#include "own.h"\n')
    folders = ["-I", "own", *[f"-I{rocm.include_folder}"] * is_on_clangs_path]
    assert main(["hipcc", "--target=gfx90a", "-nogpuinc", *folders, "-c", "main.hip"]) == 0
    assert Path("by_rocm").exists() == chooses_rocm != Path("main.o").exists()
    assert ("older ROCm" in capsys.readouterr().err) == chooses_rocm


@pytest.mark.usefixtures("needs_clang")
def test_a_failed_build_is_not_tried_with_an_old_rocm(monkeypatch, capsys):
    rocm = fake_rocm(monkeypatch, 5, refuses="nothing")
    Path("main.hip").write_text("int main() { oops; }\n")
    assert main(["hipcc", "--target=gfx90a", "-nogpuinc", "-c", "main.hip"]) == 1
    assert f"set ROCEMU_HIPCC={rocm.program}" in capsys.readouterr().err


@pytest.mark.postsubmit
@pytest.mark.usefixtures("needs_clang")
def test_the_default_is_every_target_and_options_reach_the_device_libraries():
    Path("wave.hip").write_text("""\
#include <hip/hip_runtime.h>
__global__ void last_lane() { if (threadIdx.x == 63) printf("%d %.1f", __lane_id(), expf(0)); }
int main() { last_lane<<<1, 64>>>(); return hipDeviceSynchronize(); }
""")
    assert main(["hipcc", "wave.hip"]) == 0
    lanes = [run_program("./a.out", name).stdout for name in ARCHITECTURES]
    assert lanes == ["63 1.0"] * 4 + ["31 1.0"] * 4
    options = ["--offload-arch=gfx11-generic", "-mwavefrontsize64", "-ffast-math"]
    assert main(["hipcc", *options, "-mcode-object-version=6", "wave.hip"]) == 0
    assert run_program("./a.out", "gfx1151").stdout == "63 1.0"

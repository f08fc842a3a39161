"""C programs of named cases, which are compiled against AMD's own HIP headers."""

import re
import subprocess
from pathlib import Path

from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.hip import ProgramSession, library_folder
from pytest_rocemu.plugin import require_module, require_program

PROGRAMS = Path(__file__).parents[1] / "hip/programs"


def cases_in(*sources):
    pattern = re.compile(r"^CASE\((\w+)\)", re.MULTILINE)
    return [name for source in sources for name in pattern.findall(source.read_text())]


def cc(*arguments):
    headers = (
        Path(require_module("triton", extra="triton").__file__).parent / "backends/amd/include"
    )
    options = ["-w", "-D_GNU_SOURCE", "-D__HIP_PLATFORM_AMD__", f"-I{headers}"]
    subprocess.run([require_program("clang-22"), *options, *arguments], check=True)


def build_cases(folder, *arguments):
    (folder / "kernels.hsaco").write_bytes(compile_source(PROGRAMS / "kernels.hip", "gfx950").data)
    cc(*arguments, "-rdynamic", f"-L{library_folder()}", "-lamdhip64", "-o", folder / "cases")


def run_in(session, folder, *command, **variables):
    environment = session.environment() | variables
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )


def run(folder, case, gpus=2, trace=False, **variables):
    with ProgramSession("gfx950", gpus, trace=trace) as session:
        result = run_in(session, folder, "./cases", case, **variables)
    assert result.returncode == 0, result.stderr
    return session, result

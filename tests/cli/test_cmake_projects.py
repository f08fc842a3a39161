"""A CMake project is built against an SDK folder, and tested, by an installed wheel."""

import os
import shlex
import sys
from pathlib import Path

import pytest

from pytest_rocemu.plugin import require_module
from tests.support.commands import output
from tests.support.projects import build_wheel

PROJECT = Path(__file__).with_name("cmake_project")


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Only the wheel is installed anew. What it needs is found in this environment."""
    folder = tmp_path_factory.mktemp("installed")
    output(sys.executable, "-m", "venv", "--without-pip", folder)
    python, wheel = folder / "bin/python", build_wheel(folder)
    output(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "outer.pth").write_text(str(Path(pytest.__file__).parents[1]))
    where = "import pytest_rocemu; print(pytest_rocemu.__file__)"
    assert output(python, "-c", where, cwd=folder).startswith(str(packages))
    exports = output(folder / "bin/rocemu", "sdk", folder / "sdk", "--target=gfx942").splitlines()
    variables = dict(shlex.split(line)[1].split("=", 1) for line in exports if "export" in line)
    cmake = require_module("cmake", extra="iree").CMAKE_BIN_DIR
    return os.environ | variables | {"PATH": f"{folder}/bin:{cmake}:{os.environ['PATH']}"}


@pytest.mark.usefixtures("needs_clang")
def test_both_styles(environment, tmp_path):
    compilers = {"language": "g++", "package": f"{environment['ROCM_PATH']}/bin/hipcc"}
    for style, compiler in compilers.items():
        options = f"-DSTYLE={style}", f"-DCMAKE_CXX_COMPILER={compiler}"
        output("cmake", "-S", PROJECT, "-B", tmp_path / style, *options, env=environment)
        output("cmake", "--build", tmp_path / style, env=environment)
    folders = (f"--rocemu-ctest={style}" for style in compilers)
    command = "python", "-m", "pytest", "--rocemu-target=gfx942", *folders
    assert "gfx942: 4 passed, 0 failed" in output(*command, cwd=tmp_path, env=environment)

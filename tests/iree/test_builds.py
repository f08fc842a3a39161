"""`--rocemu-iree-build`, on a build tree that is made of the wheels' parts."""

import os
import shutil
from pathlib import Path

import pytest

from pytest_rocemu.frontends.iree import compile_mlir, compiler, find_tool
from pytest_rocemu.plugin import require_module

runtime = require_module("iree.runtime", extra="iree")

SOURCE = """
func.func @f(%a: tensor<4xf32>) -> tensor<4xf32> {
  %b = arith.addf %a, %a : tensor<4xf32>
  return %b : tensor<4xf32>
}"""


@pytest.fixture
def tree(tmp_path):
    """Its compiler is a copy, and its runtime leaves a mark when it is imported."""
    wheel, tools = Path(runtime.__file__).parents[1], tmp_path / "build/tools"
    shutil.copytree(find_tool("iree-compile").parent, tools, copy_function=os.symlink)
    (tools / "iree-compile").unlink()
    shutil.copy(find_tool("iree-compile"), tools)
    package = tmp_path / "build/runtime/bindings/python/iree"
    shutil.copytree(wheel / "runtime", package / "runtime")
    for name in "_runtime", "_runtime_libs":
        (package / name).symlink_to(wheel / name)
    with (package / "runtime/__init__.py").open("a") as file:
        file.write(f"\nopen({str(tmp_path / 'imported')!r}, 'w').close()\n")
    return tmp_path / "build"


def test_the_compiler_and_the_runtime_are_the_builds(pytester, tree):
    pytester.makepyfile(f"""
        import numpy as np
        from pytest_rocemu.frontends.iree import find_tool

        def test_it(rocemu_iree):
            assert str(find_tool("iree-compile")) == {str(tree / "tools/iree-compile")!r}
            double = rocemu_iree.compile({SOURCE!r})["f"]
            assert double(np.ones(4, "f4")).tolist() == [2] * 4
    """)
    options = f"--rocemu-iree-build={tree}", "--rocemu-target=gfx950"
    pytester.runpytest_subprocess(*options).assert_outcomes(passed=1)
    assert (tree.parent / "imported").exists()


def test_a_rebuilt_compiler_compiles_again(tree, monkeypatch):
    runs, run = [], compiler._run_compiler
    monkeypatch.setattr(compiler, "_run_compiler", lambda *given: runs.append(1) or run(*given))
    monkeypatch.setenv("ROCEMU_IREE_BUILD", str(tree))
    for _ in range(2):
        compile_mlir(SOURCE, "gfx950")
    assert len(runs) == 1
    with (tree / "tools/iree-compile").open("ab") as file:
        file.write(b"rebuilt")
    compile_mlir(SOURCE, "gfx950")
    assert len(runs) == 2


@pytest.mark.parametrize(
    ("missing", "message"), [("tools", "has no iree-compile"), ("runtime", "PYTHON_BINDINGS=ON")]
)
def test_an_incomplete_build_is_refused(pytester, tree, missing, message):
    shutil.rmtree(tree / missing)
    assert message in pytester.runpytest(f"--rocemu-iree-build={tree}").stderr.str()

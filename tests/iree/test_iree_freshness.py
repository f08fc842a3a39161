"""A compiled module holds today's version of every file that IREE reads for it."""

import subprocess
from pathlib import Path

import pytest

from pytest_rocemu import CompileError
from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.frontends.iree import compile_mlir
from pytest_rocemu.frontends.iree.compiler import find_tool
from pytest_rocemu.plugin import require_module
from tests.support.editing import edit
from tests.support.mlir import ADD

require_module("iree.compiler", extra="iree")

EXTERNAL = """
#target = #hal.executable.target<"rocm", "rocm-hsaco-fb">
#layout = #hal.pipeline.layout<bindings = [#hal.pipeline.binding<storage_buffer>]>
func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  %b = hal.dispatch.extern "k"[](%a) : (tensor<4xf32>) -> %a
    count(%device: !hal.device) -> (index, index, index) {
      %one = arith.constant 1 : index
      hal.return %one, %one, %one : index, index, index
    }
    layout(#layout)
    objects({ #target ordinal(0) = [#hal.executable.object<{path = "k.co"}>] })
  return %b : tensor<4xf32>
}"""
EMPTY_SPEC = "module attributes {transform.with_named_sequence} {\n\
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {\n\
    transform.yield\n}}"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def code_object(value):
    source = f'extern "C" __global__ void k(float* x) {{ *x = {value}; }}'
    return compile_source(source, "gfx950").data


@pytest.mark.parametrize("folder", [".", "objects"])
@pytest.mark.parametrize("form", [[], ["--emit-bytecode"]], ids=["text", "bytecode"])
def test_an_external_object(folder, form):
    source = subprocess.check_output([find_tool("iree-opt"), *form], input=EXTERNAL.encode())
    flags = [f"--iree-hal-executable-object-search-path={folder}"] * (folder != ".")
    for code in map(code_object, (5, 6)):
        edit(f"{folder}/k.co", code)
        assert code in compile_mlir(source, "gfx950", flags=flags).data


@pytest.mark.parametrize(
    "flag",
    [
        "--iree-hal-substitute-executable-object=add_dispatch_0=a b,c/add_dispatch_0.hsaco",
        "--iree-hal-substitute-executable-objects-from=a b,c",
        "@flags",
    ],
)
def test_an_object_that_a_flag_substitutes(flag):
    edit("flags", "'--iree-hal-substitute-executable-objects-from=a b,c'")
    for code in map(code_object, (5, 6)):
        edit("a b,c/add_dispatch_0.hsaco", code)
        assert code in compile_mlir(ADD, "gfx950", flags=[flag]).data


def test_a_spec_is_followed_and_a_hit_starts_no_process(monkeypatch):
    flags = [f"--iree-preprocessing-transform-spec-filename={edit('spec.mlir', EMPTY_SPEC)}"]
    module = compile_mlir(ADD, "gfx950", flags=flags)
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)
        assert compile_mlir(ADD, "gfx950", flags=flags) == module
    edit("spec.mlir", EMPTY_SPEC.replace("yield", "wrong"))
    with pytest.raises(CompileError, match=r"transform\.wrong"):
        compile_mlir(ADD, "gfx950", flags=flags)


def test_a_command_that_a_flag_names_runs_each_time():
    edit("tool", "echo >> runs; cat")
    for _ in range(2):
        compile_mlir(ADD, "gfx950", flags=["--iree-hal-preprocess-executables-with=sh tool"])
    assert Path("runs").read_text() == "\n\n"


def test_a_torch_device_compiles_again_after_an_edit():
    torch = require_module("torch", extra="models")
    from pytest_rocemu.frontends.torch import TorchDevice, Unsupported

    flags = [f"--iree-preprocessing-transform-spec-filename={edit('spec.mlir', EMPTY_SPEC)}"]
    x, model = torch.tensor([-1.0, 2.0]), torch.nn.ReLU()
    with TorchDevice("gfx950", flags=flags) as device:
        assert device.export(model, x)(x).tolist() == [0, 2]
        edit("spec.mlir", EMPTY_SPEC.replace("yield", "wrong"))
        with pytest.raises(Unsupported, match=r"transform\.wrong"):
            device.export(model, x)

"""Libraries that kernels link through `extern_libs`."""

from pytest_rocemu.plugin import require_module

require_module("triton", extra="triton")

# ruff: noqa: E402
import triton
import triton.language as tl
from triton.language import core

from pytest_rocemu.triton import activate
from tests.support.editing import edit

LIBRARY = """target triple = "amdgcn-amd-amdhsa"
define i32 @mine_add(i32 %x) alwaysinline {{
  %sum = add i32 %x, {}
  ret i32 %sum
}}"""


@core.extern
def add(x, _semantic=None):
    symbols = {(tl.int32,): ("mine_add", tl.int32)}
    return core.extern_elementwise("", "", [x], symbols, is_pure=True, _semantic=_semantic)


@triton.jit
def call_library(out):
    tl.store(out, add(tl.load(out)))


def test_an_edit_to_a_library_reaches_the_next_launch(tmp_path):
    with activate("gfx950") as gpu:
        for value in (1, 2):
            library = edit(tmp_path / "mine.ll", LIBRARY.format(value))
            out = gpu.zeros(1, "i4")
            call_library[(1,)](out, extern_libs={"mine": str(library)})
            assert out.numpy()[0] == value

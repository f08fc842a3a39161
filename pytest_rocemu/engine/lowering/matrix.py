"""MFMA, SMFMAC, WMMA and SWMMAC. They work on all lanes, whatever EXEC says."""

from pytest_rocemu.engine.emitter import Emitter
from pytest_rocemu.engine.lowering.matrix_operands import MatrixOperands
from pytest_rocemu.engine.lowering.registry import Lowering, finds_lowerings
from pytest_rocemu.engine.matrix.gemm import AVX2_TILE_BYTES, Product, multiply
from pytest_rocemu.engine.matrix.measured import Summation, multiply_by_rule
from pytest_rocemu.isa.instruction import Instruction
from pytest_rocemu.isa.matrix.shapes import shape_of
from pytest_rocemu.isa.matrix.summing import products_between_clamps
from pytest_rocemu.native import f32, f64
from pytest_rocemu.native.host import has_avx512


@finds_lowerings
def _find(name: str, arch: str) -> Lowering | None:
    return _multiply_matrices if shape_of(name) else None


def _multiply_matrices(code: Emitter, instruction: Instruction) -> None:
    code.close_loop()  # so that every lane of every register is in memory
    operands = MatrixOperands(code, instruction)
    shape, layouts = operands.shape, operands.layouts
    clamps = bool(instruction.modifiers.get("clamp")) and shape.d == "i32"
    # A tile must lie in one block, and summing by a rule needs the other registers.
    has_large_tiles = has_avx512() and shape.blocks == 1 and not operands.rule
    product = Product(
        f64 if shape.d == "f64" else f32,
        shape.products,
        layouts.a.width,
        layouts.d,
        code.wave_size,
        is_chain=shape.a in ("f32", "f64"),
        is_integer=shape.d == "i32",
        clamp_every=clamps * products_between_clamps(shape, code.machine.arch),
        is_sparse=shape.is_sparse,
        scale_block=shape.scale_block,
        tile_bytes=AVX2_TILE_BYTES * (2 if has_large_tiles else 1),
    )
    # D may overlap any source, so all are read before it is written.
    a_panels, b_panel = operands.a_panels(), operands.b_panel()
    a_sides, b_side = a_panels, b_panel
    if shape.is_sparse:
        a_sides = [operands.index_panel()]
    elif shape.scale_block:
        a_sides, b_side = operands.a_scale_panels(), operands.b_scale_panel()
    c = operands.addends()
    with operands.results() as d:
        if operands.rule:
            lowest = map(operands.lowest_exponent, (shape.a, shape.b))
            plan = Summation(product, operands.rule, operands.result, *lowest)
            multiply_by_rule(d, c, a_panels[0], b_panel, a_sides[0], plan)
            return
        for part, (a_panel, a_side) in enumerate(zip(a_panels, a_sides, strict=True)):
            first = part * product.result_bytes // 4
            multiply(d + first, c + first, a_panel, b_panel, a_side, b_side, product)

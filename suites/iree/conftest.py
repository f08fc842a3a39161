"""The tiers of this suite. Compiling dominates its cost, so `presubmit` is a sample."""

import pytest

from pytest_rocemu.plugin import target_of

EVERY_TARGET = {"smoke.mlir"}
SAMPLE = {
    "cdna1": {"sum_rows"},
    "cdna2": {"gather_rows_f16"},
    "cdna3": {"matmul_f8e4m3fnuz", "scan_i32", "unpack_i4"},
    "cdna4": {"matmul_f16", "attention_f16", "dynamic_sum"},
    "rdna3": {"softmax_f32", "convolution_f16"},
    "rdna4": {"matmul_i8", "sort_with_payload_f32", "scatter_add_repeated_rows"},
    "gfx1250": {"matmul_bf16", "arithmetic_f32"},
}


@pytest.hookimpl(trylast=True)
def pytest_itemcollected(item):
    target = target_of(item)
    case = getattr(item, "callspec", None) and item.callspec.params.get("name")
    sampled = item.path.name in EVERY_TARGET or (target and case in SAMPLE[target.family])
    item.add_marker("presubmit" if sampled else "postsubmit")
    item.add_marker(pytest.mark.filterwarnings("error:.*launched no kernel"))

"""`IreeDevice`: compiling, calling, device arrays, parameters and faults."""

import os
import signal
import subprocess

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from pytest_rocemu import CompileError, KernelFault, RocemuError
from pytest_rocemu.frontends.iree import IreeDevice, compile_mlir, elements, process
from pytest_rocemu.plugin import require_module
from tests.support.mlir import ADD

require_module("iree.compiler", extra="iree")

WEIGHTED = """
util.global private @weights = #flow.parameter.named<"model"::"weights"> : tensor<4xf32>
func.func @weigh(%a: tensor<4xf32>, %scale: f32, %count: i32) -> (tensor<4xf32>, f32, i32) {
  %weights = util.global.load @weights : tensor<4xf32>
  %product = arith.mulf %a, %weights : tensor<4xf32>
  return %product, %scale, %count : tensor<4xf32>, f32, i32
}"""
X = np.arange(4, dtype=np.float32)


@pytest.fixture
def device():
    with IreeDevice("gfx950") as device:
        yield device


@pytest.fixture
def add(device):
    return device.compile(ADD)["add"]


def test_a_call_returns_arrays_and_records_its_kernels(device, add):
    for count in (1, 2, 3):
        assert_array_equal(add(X, X[::-1]), [3, 3, 3, 3])
        assert [dispatch.id for dispatch in device.dispatches] == list(range(1, count + 1))
    assert device.dispatches[0].kernel.startswith("add_dispatch_0")
    assert add(X[:0], X[:0]).shape == (0,)


def test_results_can_stay_on_the_device(device, add):
    total = device.to_device(X)
    for _ in range(3):
        total = add.on_device(total, total)
    assert (total.shape, total.dtype) == ((4,), np.float32)
    assert_array_equal(total.numpy(), X * 8)


def test_parameters_come_from_arrays_or_a_file(device, tmp_path):
    header = b'{"weights":{"dtype":"F32","shape":[4],"data_offsets":[0,16]}}'.ljust(120)
    path = tmp_path / "weights.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + (X + 1).tobytes())
    for source in ({"weights": X + 1}, path):
        weigh = device.compile(WEIGHTED, parameters={"model": source})["weigh"]
        product, scale, count = weigh(X, 1.5, 7)
        assert (product.tolist(), scale, count) == ([0, 2, 6, 12], 1.5, 7)
    with pytest.raises(RocemuError, match="weights"):
        device.compile(WEIGHTED, parameters={"model": {}})


def test_scalars_are_converted_or_refused(device):
    weigh = device.compile(WEIGHTED, parameters={"model": {"weights": X}})["weigh"]
    assert weigh(X, 2, 2**32 - 1)[1:] == (2.0, -1)
    mistakes = {
        "1 of weigh is a tensor, not 1.0": (1.0, 1.0, 1),
        "2 of weigh is an f32, not a tensor": (X, X, 1),
        "3 of weigh is an i32, not 1.5": (X, 1.0, 1.5),
        "3 of weigh is an i32, not 4294967296": (X, 1.0, 2**32),
    }
    for message, arguments in mistakes.items():
        with pytest.raises(RocemuError, match=message):
            weigh(*arguments)


def test_targets_alternate_and_keep_their_runners(add):
    runners = {}
    for target in ("gfx1201", "gfx950", "gfx1201", "gfx950"):
        with IreeDevice(target) as other:
            assert_array_equal(other.compile(ADD)["add"](X, X), 2 * X)
            assert other.dispatches[0].resources.wave_size == other.target.wave_size
            assert runners.setdefault(target, other._runner) is other._runner
            with pytest.raises(RocemuError, match="another device"):
                add(other.to_device(X), X)
    with pytest.raises(RocemuError, match="closed"):
        other.to_device(X)


def test_mistakes_are_named_and_the_device_goes_on(device, add):
    mistakes = {
        "expected 2 arguments": lambda: add(X),
        "expected f32": lambda: add(X.astype(np.float16), X),
        "no element type": lambda: add(np.array(["text"]), X),
        "It has: add": lambda: add.module["sum"],
        "IREE cannot load": lambda: device.load(b"not a module"),
        "is for gfx1201": lambda: device.load(compile_mlir(ADD, "gfx1201")),
        "Cannot read missing.mlir": lambda: device.compile("missing.mlir"),
        "Leave out": lambda: device.compile(ADD, flags="--iree-rocm-target=gfx90a"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(RocemuError, match=message):
            mistake()
    assert_array_equal(add(X, X), 2 * X)


def test_a_fault_loses_the_arrays_but_not_the_device(device, add):
    kept = device.to_device(X)
    with pytest.raises(KernelFault, match="out-of-bounds read"):
        add(np.ones(100_000, np.float32), X)
    with pytest.raises(RocemuError, match="Upload it again"):
        kept.numpy()
    assert_array_equal(add(X, X), 2 * X)


@pytest.mark.postsubmit
def test_a_stuck_runtime_is_an_error(device, add, monkeypatch):
    monkeypatch.setattr(process, "STUCK_SECONDS", 1)
    os.kill(device._runner._child.pid, signal.SIGSTOP)
    with pytest.raises(RocemuError, match="stuck"):
        add(X, X)
    monkeypatch.undo()
    assert_array_equal(add(X, X), 2 * X)


def test_a_runtime_flag_selects_graphs():
    # With dynamic shapes, IREE's driver races with its own allocating thread.
    static = ADD.replace("?", "4")
    with IreeDevice("gfx950", runtime_flags="--hip_use_streams=false") as device:
        assert_array_equal(device.compile(static)["add"](X, X), 2 * X)


def test_a_runtime_that_dies_is_quoted():
    device = IreeDevice("gfx950", runtime_flags="--no_such_flag")
    with device, pytest.raises(RocemuError, match="no_such_flag"):
        device.to_device(X)


def test_a_compile_error_names_the_file_and_line(tmp_path):
    path = tmp_path / "broken.mlir"
    path.write_text(ADD.replace("arith.addf", "arith.nonsense"))
    with pytest.raises(CompileError, match=r"broken\.mlir:3:\d+: error: .*arith\.nonsense"):
        compile_mlir(path, "gfx950")


def test_the_cache_goes_by_content(tmp_path, monkeypatch):
    module = compile_mlir(ADD, "gfx950")
    (tmp_path / "saved.mlir").write_bytes(ADD.replace("\n", "\r\n").encode("utf-8-sig"))
    monkeypatch.setattr(subprocess, "run", None)
    assert compile_mlir("saved.mlir", "MI355X", folder=tmp_path) == module
    with pytest.raises(TypeError, match="not callable"):
        compile_mlir(ADD, "gfx950", flags=["--iree-opt-level=O1"])


@pytest.mark.parametrize(
    ("dtype", "values", "stored"),
    [
        (ml_dtypes.int4, [1, -1, 7], [0xF1, 0x07]),
        (ml_dtypes.uint2, [1, 2, 3, 0, 3], [0b00111001, 0b11]),
        (ml_dtypes.bfloat16, [1.0], [0x80, 0x3F]),
    ],
)
def test_elements_are_packed_from_the_lowest_bits(dtype, values, stored):
    array = np.array(values).astype(dtype)
    assert elements.to_bytes(array).tolist() == stored
    assert elements.from_bytes(np.uint8(stored), array.shape, array.dtype).tolist() == values

"""Absurd demands are refused at once, and the device carries on."""

import contextlib
import os

import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault, RocemuError
from pytest_rocemu.codeobject import MAX_FILE_BYTES
from pytest_rocemu.engine import CodeImage, translation
from pytest_rocemu.engine.program import KernelCode
from pytest_rocemu.errors import OutOfMemory
from pytest_rocemu.runtime.launcher import MAX_OUTPUT_BYTES
from pytest_rocemu.runtime.modules import parse
from pytest_rocemu.runtime.options import Options
from pytest_rocemu.runtime.protocol import VERSION, result_of
from pytest_rocemu.runtime.settings import Settings
from tests.support.object_files import assembled, bare_kernel, compressed

REGISTERS = "next_free_vgpr 64, next_free_sgpr 16, accum_offset 64"


@pytest.fixture
def device():
    with Device("gfx950", memory_limit=1 << 30) as device:
        yield device
        assert device.to_device([1]).numpy() == [1]


def kernel(device, body="s_endpgm", directives=""):
    return device.load(assembled("gfx950", bare_kernel(directives + REGISTERS, body)))["k"]


def test_memory_is_committed_lazily_under_the_limit(device):
    buffer = device.zeros(1 << 29, np.uint8)
    with pytest.raises(OutOfMemory, match="ROCEMU_MEMORY_LIMIT"):
        device.zeros(3 << 28, np.uint8)
    files = os.scandir(f"/proc/{device.client.emulator.pid}/fd")
    committed = []
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            committed += [file.stat().st_blocks * 512] * ("rocemu-device" in os.readlink(file))
    assert min(committed) < buffer.shape[0] // 100


def test_buffers_of_huge_pages_start_as_zeros_and_keep_apart(device):
    for _ in range(2):
        buffers = [device.zeros(size, np.uint8) for size in (5 << 20, 1, 2 << 20, (4 << 20) + 1)]
        for number, buffer in enumerate(buffers, start=1):
            assert not buffer.numpy().any()
            buffer.copy_from(np.uint8(number))
        for number, buffer in enumerate(buffers, start=1):
            assert (buffer.numpy() == number).all()
            buffer.free()


def test_a_huge_file_is_refused_unread(device, tmp_path):
    (tmp_path / "huge").touch()
    os.truncate(tmp_path / "huge", MAX_FILE_BYTES + 1)
    with pytest.raises(RocemuError, match="too large"):
        device.load(tmp_path / "huge")


@pytest.mark.parametrize("method", [0, 1], ids=["zlib", "zstd"])
@pytest.mark.parametrize(("claimed", "message"), [(1 << 40, "limit"), (100, "damaged")])
def test_a_bundle_expands_no_further_than_it_may(device, method, claimed, message):
    with pytest.raises(RocemuError, match=message):
        device.load(compressed(bytes(1 << 22), 3, method, claimed))


@pytest.mark.parametrize("grid", [1 << 32, (1 << 22, 1 << 22, 1 << 22)], ids=str)
def test_a_grid_never_wraps_around(device, grid):
    with pytest.raises(RocemuError, match="has over"):
        kernel(device).launch(grid, 1, ())


def test_gfx12_has_16_bits_for_a_workgroups_y_and_z():
    with Device("gfx1201") as device:
        highest = device.zeros(1, "int32")
        launch = device.compile("__global__ void k(int *y) { atomicMax(y, blockIdx.y); }")[
            "k"
        ].launch
        launch((1, 65536), 1, (highest,))
        assert highest.numpy() == 65535
        with pytest.raises(RocemuError, match="along y and z"):
            launch((1, 65537), 1, (highest,))


@pytest.mark.parametrize(("segment", "message"), [("private", "scratch"), ("group", "LDS")])
def test_a_descriptor_cannot_exhaust_the_host(device, segment, message):
    greedy = kernel(device, directives=f"{segment}_segment_fixed_size 0xfffffff0, ")
    with pytest.raises(RocemuError, match=f"bytes of {message}"):
        greedy.launch(1, 1024, ())


def test_endless_recursion_is_a_fault(device):
    source = """
    __device__ __attribute__((noinline)) int down(volatile int *x) { return down(x) ^ *x; }
    __global__ void start(int *x) { *x = down(x); }"""
    with pytest.raises(KernelFault, match="out-of-bounds scratch"):
        device.compile(source)["start"].launch(1, 1, (device.zeros(1, "int32"),))


def test_a_printf_flood_is_cut_off_with_a_notice(device, capsys):
    flood = device.compile('__global__ void flood() { printf("%4000d\\n", 1); }')["flood"]
    output = flood.launch(20, 256, ()).output
    assert MAX_OUTPUT_BYTES - 4096 < len(output) < MAX_OUTPUT_BYTES + 100
    assert output.endswith("the rest is lost.\n") and capsys.readouterr().out == output


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "1: s_add_u32 s8, s8, 1\ns_setreg_b32 hwreg(HW_REG_MODE, 10, 13), s8\ns_branch 1b",
            "values of MODE",
        ),
        (
            "s_set_gpr_idx_on 60, gpr_idx(DST)\nv_mfma_f32_32x32x1_2b_f32 v[0:31], v32, v33, 0",
            "cannot index",
        ),
        (".long 0xbe882aeb  // s_movrels_b32 s8, src_shared_base", "only index a register"),
    ],
    ids=["endless modes", "indexing past the registers", "indexing no register"],
)
def test_code_that_would_outgrow_the_engine_faults(device, body, message):
    with pytest.raises(KernelFault, match=message):
        kernel(device, body).launch(1, 128, ())


def test_a_bug_in_translation_is_a_refusal_of_that_instruction(device, monkeypatch):
    (code,) = parse(assembled("gfx950", bare_kernel(REGISTERS)), device.target)
    monkeypatch.setattr(translation, "handler_steps", lambda *_: {}["missing"])
    prepared = KernelCode(device.target, CodeImage(0, code.image(0)), code.kernels["k"], ())
    prepared.translation.translate(prepared.entry)
    (refusal,) = prepared.translation.refusals.values()
    assert "bug in pytest-rocemu" in refusal and "missing" in refusal


def test_a_client_cannot_join_its_neighbour_or_invent_a_gpu(device):
    device.zeros(1)
    facts, *rest = Settings(device.target, 1, Options()).to_message()
    giant = (facts | {"max_workgroup_size": 4096}, *rest)
    for opening, message in ((("commands", 1), "another device"), (("client", giant), "1024")):
        with contextlib.closing(device.client.emulator.connect()) as channel:
            channel.send((VERSION, *opening))
            with pytest.raises(RocemuError, match=message):
                result_of(channel.receive())


def test_a_number_in_place_of_bytes_allocates_nothing(device):
    with pytest.raises(RocemuError, match="malformed"):
        device.client.request("load", 0, 1 << 36)

import ctypes
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

from pytest_rocemu import Device, KernelFault, RocemuError

SOURCE = """
struct Pair { int count; double weight; };
__device__ int total = 5;
__constant__ float table[4] = {1, 2, 3, 4};

extern "C" __global__ void scalars(double *out, signed char a, unsigned short b, float c, long d,
                                   double e, bool f, _Float16 g, __bf16 h, Pair pair) {
    double all[] = {(double)a, (double)b, c, (double)d, e, (double)f, (double)g, (double)h,
                    (double)pair.count, pair.weight};
    for (int i = 0; i < 10; i++) out[i] = all[i];
}
__global__ void shape(unsigned *out) {
    unsigned all[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
    for (int i = 0; i < 6; i++) out[i] = all[i];
}
__global__ void __launch_bounds__(128) store(int *out, int value) { out[threadIdx.x] = value; }
__global__ void add_table(int index) { total += table[index]; }
__global__ void spin(volatile int *flag) { while (!*flag) {} }
__global__ void greet(int n) { printf("%s %5.2f %d\\n", "hello", 2.5, n); }
"""
LOCAL_POINTERS = """
kernel void flip(global int *out, local char *bytes, local int *ints) {
    int i = get_local_id(0);
    bytes[i] = i, ints[i] = 100 * i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = bytes[2 - i] + ints[2 - i];
}
"""


class Pair(ctypes.Structure):
    _fields_ = (("count", ctypes.c_int), ("weight", ctypes.c_double))


SCALARS = [-3, 65535, 3, -(1 << 40), 0.1, True, 1.5, 2, Pair(7, 0.25)]


@pytest.fixture
def device():
    with Device("gfx950") as device:
        yield device


@pytest.fixture
def module(device):
    return device.compile(SOURCE)


def test_python_scalars_become_the_parameters_types(device, module):
    out = device.zeros(10, np.float64)
    module["scalars"].launch(1, 1, (out, *SCALARS))
    assert out.numpy().tolist() == [*SCALARS[:-1], 7, 0.25]


def test_without_source_only_sizes_are_known(device, module):
    out = device.zeros(10, np.float64)
    pair = np.array((7, 0.25), np.dtype("i4,f8", align=True))
    values = [-3, 65535, 3.0, -(1 << 40), 0.1, True, 1.5, ml_dtypes.bfloat16(2)]
    device.load(module.data)["scalars"].launch(1, 1, (out.data_ptr(), *values, pair))
    assert out.numpy().tolist() == [*values, 7, 0.25]


@pytest.mark.parametrize(
    ("position", "value", "message"),
    [
        (0, np.zeros(10), "to_device"),
        (0, 1.5, "pass a buffer"),
        (1, 128, "-128 to 127"),
        (1, 2.5, "whole number"),
        (2, -1, "0 to 65535"),
        (3, 1e39, "does not fit"),
        (3, np.float64(1), "it has 4 bytes"),
        (3, "1", "a str cannot be passed"),
        (7, 70000, "does not fit"),
        (9, 1.0, "no float has 16 bytes"),
    ],
)
def test_a_misfit_argument_is_named(device, module, position, value, message):
    args = [device.zeros(10, np.float64), *SCALARS]
    args[position] = value
    with pytest.raises(RocemuError, match=f"Argument {position + 1} of scalars.*{message}"):
        module["scalars"].launch(1, 1, args)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"args": ()}, "takes 2 arguments"),
        ({"args": 3}, "must be a tuple"),
        ({"block": 2048}, "allows 1024"),
        ({"block": (16, 16)}, "at most 128"),
        ({"block": 0}, "at least 1"),
        ({"grid": (1, -1)}, "at least 1"),
        ({"grid": 2.0}, "whole numbers"),
        ({"grid": (1, 1, 1, 1)}, "1 to 3"),
        ({"grid": 1 << 26}, "counts workgroups"),
        ({"shared": 1 << 20}, "has 163840"),
        ({"shared": -1}, "negative"),
        ({"grid": 2, "cluster": 2}, "no clusters"),
    ],
    ids=str,
)
def test_a_bad_launch_says_what_to_change(device, module, change, message):
    launch = {"grid": 1, "block": 64, "args": (device.zeros(64, np.int32), 1)} | change
    with pytest.raises(RocemuError, match=message):
        module["store"].launch(**launch)
    assert device.dispatches == []


def test_another_devices_buffer_is_refused(module):
    with Device("gfx950") as other, pytest.raises(RocemuError, match="another device"):
        module["store"].launch(1, 1, (other.zeros(1), 1))


@pytest.mark.parametrize("version", [4, 5, 6])
def test_the_kernel_sees_its_grid_and_block(device, version):
    out = device.zeros(6, np.uint32)
    module = device.compile(SOURCE, flags=[f"-mcode-object-version={version}"])
    record = module["shape"].launch((2, 3, 4), (5, 6), (out,))
    assert out.numpy().tolist() == [2, 3, 4, 5, 6, 1]
    assert (record.kernel, record.grid, record.block) == (
        "shape(unsigned int*)",
        (2, 3, 4),
        (5, 6, 1),
    )


def test_local_pointers_get_separate_aligned_lds(device):
    out = device.zeros(3, np.int32)
    record = device.compile(LOCAL_POINTERS, language="opencl")["flip"].launch(1, 3, (out, 3, 12))
    assert out.numpy().tolist() == [202, 101, 0]
    assert record.shared == 16


def test_variables_are_buffers_and_each_load_has_its_own(device, module):
    module.variable("table", np.float32)[2:].copy_from([30, 40])
    module["add_table"].launch(1, 1, (3,))
    assert module.variable("total", np.int32, ()).numpy() == 45
    assert device.load(module.data).variable("total", np.int32).numpy().tolist() == [5]
    with pytest.raises(RocemuError, match="has 4 bytes"):
        module.variable("total", np.int64)


def test_faults_are_recorded_and_the_device_carries_on():
    heard = []
    with Device("gfx950", timeout=0.05, on_dispatch=heard.append) as device:
        module, out, freed = device.compile(SOURCE), device.zeros(8, np.int32), device.zeros(8)
        freed.free()
        for name, block, args in [
            ("store", 9, (out, 1)),
            ("store", 1, (freed, 1)),
            ("spin", 1, (device.zeros(1),)),
        ]:
            with pytest.raises(KernelFault, match=name):
                module[name].launch(1, block, args)
        module["store"].launch(1, 8, (out, 2))
        assert out.numpy().tolist() == [2] * 8
    assert heard == device.dispatches
    assert [bool(record.fault) for record in heard] == [True, True, True, False]


def test_printf_reaches_stdout_and_the_record(module, capsys):
    record = module["greet"].launch(1, 2, (-7,))
    assert record.output == capsys.readouterr().out == "hello  2.50 -7\n" * 2


def test_threads_share_a_device(device, module):
    flag = device.zeros(1, np.int32)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(module["spin"].launch, 1, 1, (flag,))
        module["store"].launch(1, 1, (flag, 1))
        assert waiting.result().fault is None


def test_closing_stops_another_threads_kernel(device, module):
    spin, flag = module["spin"], device.zeros(1, np.int32)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(spin.launch, 1, 1, (flag,))
        module["store"].launch(1, 1, (flag, 0))
        device.close()
        with pytest.raises(RocemuError, match="closed"):
            waiting.result()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 0}, "threads must be"),
        ({"timeout": -1}, "timeout must be"),
        ({"timeout": "3"}, "timeout must be"),
        ({"memory_limit": 0.5}, "memory_limit must be"),
    ],
)
def test_bad_device_options_are_refused(options, message):
    with pytest.raises(RocemuError, match=message):
        Device("gfx950", **options)


def test_unloadable_files_are_explained(device, tmp_path):
    with pytest.raises(RocemuError, match="No such file"):
        device.load(tmp_path / "missing.hsaco")
    with pytest.raises(RocemuError, match="not a code object"):
        device.load(b"text")

"""/dev/kfd, as a program with no ROCm sees it."""

import errno
import sys

import pytest

pytestmark = pytest.mark.plat_cdna3_rocm

PRELUDE = """
import fcntl, os, struct
kfd = os.open("/dev/kfd", os.O_RDWR)

def ioctl(number, argument):
    try:
        return fcntl.ioctl(kfd, 3 << 30 | len(argument) << 16 | ord("K") << 8 | number, argument)
    except OSError as error:
        return error.errno
"""


@pytest.fixture
def run(rocemu_run):
    options = {"runtime": "amd", "allow_faults": True, "check": True, "timeout": 120}
    return lambda script: rocemu_run(sys.executable, "-S", "-c", PRELUDE + script, **options)


def test_an_ioctl_that_we_lack_is_refused_by_name(run):
    result = run("print(isinstance(ioctl(0x26, bytes(32)), int))")
    assert result.stdout == "True\n"
    assert result.faults == ["The ioctl AMDKFD_IOC_DBG_TRAP: not supported by the emulator"]


def test_a_gpu_that_does_not_exist_is_an_invalid_argument(run):
    assert run("print(ioctl(0x15, struct.pack('2I', 0, 7)))").stdout == f"{errno.EINVAL}\n"


def test_the_hook_for_simulators_opens_the_driver(run):
    result = run("""
import ctypes
class Model(ctypes.Structure):
    _fields_ = [
        ("version", ctypes.c_uint32 * 2),
        ("create_file", ctypes.CFUNCTYPE(ctypes.c_int)),
        ("ioctl", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_ulong, ctypes.c_void_p)),
    ]
find = ctypes.CDLL(None).get_hsakmt_model_functions
find.restype = ctypes.POINTER(Model)
model, version = find()[0], (ctypes.c_uint32 * 2)()
assert os.path.sameopenfile(model.create_file(), kfd)
assert model.ioctl(2 << 30 | 8 << 16 | ord("K") << 8 | 1, version) == 0
print(*model.version, bytes(version) == ioctl(1, bytes(8)))
""")
    assert result.stdout == "1 1 True\n"

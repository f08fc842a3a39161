"""/dev/kfd, as a program with no ROCm sees it."""

import errno
import sys

import pytest

pytestmark = pytest.mark.plat_cdna3_rocm

PRELUDE = """
import fcntl, os, random, struct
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


def test_random_arguments_do_not_break_the_driver(run):
    result = run("""
random.seed(0)
WAIT_FOR_EVENTS = 0x0C
gpu = int(open("/sys/devices/virtual/kfd/kfd/topology/nodes/1/gpu_id").read())
for _ in range(3000):
    number = random.choice([each for each in range(1, 0x28) if each != WAIT_FOR_EVENTS])
    words = random.choices([0, 0, 0, 1, 2, 4096, gpu, gpu, 1 << 31, 2**32 - 1], k=24)
    ioctl(number, struct.pack("24I", *words))
print(struct.unpack("2I", ioctl(1, bytes(8)))[0])
""")
    assert result.stdout == "1\n"
    assert [fault for fault in result.faults if "not supported by the emulator" not in fault] == []

"""Running the `rocemu` command as a user does."""

import subprocess
import sys

ROCEMU = [sys.executable, "-m", "pytest_rocemu.cli"]

# A HIP program that needs no compiler: it prints how many GPUs it has, and the first one's name.
DESCRIBE_GPUS = [
    *(sys.executable, "-S", "-c"),
    """\
import ctypes
hip, count, name = ctypes.CDLL("libamdhip64.so"), ctypes.c_int(), ctypes.create_string_buffer(99)
assert not hip.hipGetDeviceCount(ctypes.byref(count)) and not hip.hipDeviceGetName(name, 99, 0)
print(count.value, name.value.decode())
""",
]


def run(*command, timeout=300, **options):
    words = list(map(str, command))
    return subprocess.run(words, capture_output=True, text=True, timeout=timeout, **options)


def output(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout

"""Code objects and bundles made by LLVM's own tools, for testing our readers."""

import functools
import hashlib
import os
import struct
import subprocess
import tempfile
import zlib
from pathlib import Path

import zstandard

from pytest_rocemu.plugin import require_program

SAMPLE = """
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
__device__ int table[4] = {1, 2, 3, 4};
__device__ int* second = table + 1;
__device__ int zeros[1000];
namespace maths {
template <class T>
__global__ void scale(T* out, T factor, unsigned count, _Float16 h, __bf16 b, bool flag) {
  *out = factor * *second;
}
template __global__ void scale<float>(float*, float, unsigned, _Float16, __bf16, bool);
template __global__ void scale<long>(long*, long, unsigned, _Float16, __bf16, bool);
struct Pair { int a, b; };
__global__ void fill(Pair pair, signed char step) { zeros[pair.a] = pair.b + step; }
}
extern "C" __global__ void plain(int* out, int value) { *out = value; }
"""


@functools.cache
def clang(options, source=SAMPLE, environment=()):
    """The file that clang-22 writes for this source."""
    with tempfile.TemporaryDirectory() as folder:
        sample, output = Path(folder, "sample"), Path(folder, "output")
        sample.write_text(source)
        command = [require_program("clang-22"), "-nogpulib", *options.split(), sample, "-o", output]
        if "-x hip" in options:
            require_program("clang-offload-bundler-22")
        subprocess.run(command, check=True, env=os.environ | dict(environment))
        return output.read_bytes()


def bundle(*architectures, options="", source=SAMPLE, environment=()):
    targets = " ".join(f"--offload-arch={arch}" for arch in architectures)
    device_only = "-x hip --offload-device-only --no-offload-new-driver -nogpuinc -O2"
    return clang(f"{device_only} {targets} {options}", source, environment)


def code_object(arch, options="", source=SAMPLE):
    return bundle(arch, options=f"--no-gpu-bundle-output {options}", source=source)


def assembled(arch, source, options=""):
    return clang(f"-x assembler -target amdgcn-amd-amdhsa -mcpu={arch} {options}", source)


def bare_kernel(directives, body="s_endpgm"):
    """Assembly for a kernel `k` with a descriptor and no metadata."""
    lines = "".join(f".amdhsa_{directive}\n" for directive in directives.split(", "))
    return (
        f".text\n.globl k\n.p2align 8\nk:\n{body}\n"
        f".rodata\n.p2align 6\n.amdhsa_kernel k\n{lines}.end_amdhsa_kernel\n"
    )


def compressed(plain, version, method, claimed_size=None):
    """Clang's documented layout. Clang 22 itself writes only zstd, in versions 2 and 3."""
    body = zstandard.compress(plain) if method else zlib.compress(plain)
    size = claimed_size or len(plain)
    sizes = {
        1: lambda: struct.pack("<I", size),
        2: lambda: struct.pack("<II", 24 + len(body), size),
        3: lambda: struct.pack("<QQ", 32 + len(body), size),
    }[version]()
    return (
        b"CCOB"
        + struct.pack("<HH", version, method)
        + sizes
        + hashlib.md5(plain).digest()[:8]
        + body
    )


def patched(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


def samples():
    plain = bundle("gfx942")
    return [code_object("gfx942", "-g"), plain, compressed(plain, 1, 0), compressed(plain, 3, 1)]


def damage(data, generator):
    for _ in range(generator.choice([1, 1, 2, 8])):
        # Headers and tables are at the two ends.
        offset = generator.choice([1, -1]) * generator.randrange(generator.choice([64, 2000, 9000]))
        junk = generator.choice([generator.randbytes(1), b"\xff" * 4, bytes(4), b"\0\0\0\1"])
        data = patched(data, offset % len(data), junk)
    return data

"""Choosing code out of bundles, and refusing what cannot run."""

import struct

import pytest

from pytest_rocemu.codeobject import load_code_object, load_code_objects
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.targets import find_target
from tests.support.object_files import (
    SAMPLE,
    assembled,
    bare_kernel,
    bundle,
    clang,
    code_object,
    compressed,
    patched,
    samples,
)

MI300X = find_target("gfx942")
ARCHITECTURES = ("gfx942:xnack+", "gfx942:xnack-", "gfx9-4-generic", "gfx11-generic")
EMPTY_KERNEL = bare_kernel("next_free_vgpr 1, next_free_sgpr 1, accum_offset 4")


@pytest.mark.parametrize(
    ("target", "processor", "xnack_bits"),
    [
        ("gfx942", "gfx942", 2),
        ("gfx942:xnack+", "gfx942", 3),
        ("gfx950", "gfx9-4-generic", 1),
        ("gfx1151", "gfx11-generic", 0),
    ],
)
def test_the_most_specific_code_is_chosen(target, processor, xnack_bits):
    code = load_code_object(bundle(*ARCHITECTURES), find_target(target))
    (flags,) = struct.unpack_from("<I", code.data, 48)
    assert (code.processor, flags >> 8 & 3) == (processor, xnack_bits)


@pytest.mark.parametrize("version", ["2", "3"])
def test_bundles_that_clang_compressed(version):
    environment = (("COMPRESSED_BUNDLE_FORMAT_VERSION", version),)
    data = bundle("gfx942", options="--offload-compress", environment=environment)
    assert data[:5] == b"CCOB" + bytes([int(version)])
    assert "plain" in load_code_object(data, MI300X).kernels


@pytest.mark.parametrize("method", [0, 1], ids=["zlib", "zstd"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_concatenated_bundles_in_every_format(version, method):
    wanted = bundle(*ARCHITECTURES)
    parts = [compressed(bundle("gfx908"), version, method), compressed(wanted, version, method)]
    data = parts[0] + bytes(100) + parts[1] + wanted + bytes(7)
    expected = load_code_object(wanted, MI300X).data
    assert [code.data for code in load_code_objects(data, MI300X)] == [expected, expected]


def host_object(options):
    declarations = """struct dim3 { unsigned x, y, z; };
        extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);"""
    return clang(f"-x hip -c -nogpuinc --offload-arch=gfx942 {options}", declarations + SAMPLE)


def test_the_code_inside_a_host_object_file():
    assert "plain" in load_code_object(host_object("--no-offload-new-driver"), MI300X).kernels


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: code_object("gfx950"), "for gfx950.*--offload-arch=gfx942, or select.*gfx950"),
        (lambda: code_object("gfx942:xnack+"), r"select the target gfx942:xnack\+"),
        (lambda: bundle("gfx1030", "gfx908"), "built for gfx1030, gfx908"),
        (lambda: assembled("gfx942", EMPTY_KERNEL, "-c"), "relocatable.*ld.lld -shared"),
        (lambda: code_object("gfx942", "-emit-llvm -c"), "LLVM bitcode"),
        (lambda: clang("-x c -c", "int x;"), "EM_X86_64.*no AMD GPU code"),
        (lambda: host_object("-fgpu-rdc --no-offload-new-driver"), "not linked.*-fgpu-rdc"),
        (lambda: host_object("-fgpu-rdc --offload-new-driver"), "not linked.*-fgpu-rdc"),
        (lambda: SAMPLE.encode(), r"use compile\(\)"),
        (lambda: b"", "it is empty"),
        (lambda: patched(code_object("gfx942"), 8, b"\1"), "version 3"),
        (lambda: compressed(b"x", 3, 1, claimed_size=1 << 40), "more than the limit"),
        (lambda: compressed(bytes(1 << 24), 3, 1, claimed_size=10), "does not match its size"),
        (lambda: patched(compressed(b"x", 3, 1), 4, b"\7"), "format 7"),
        (lambda: assembled("gfx942", EMPTY_KERNEL + ".bss\n.zero 3<<30"), "over the limit"),
        (
            lambda: assembled("gfx942", EMPTY_KERNEL + ".data\n.quad elsewhere", "-Wl,-z,undefs"),
            "uses elsewhere, which it does not define",
        ),
    ],
)
def test_what_cannot_run_is_refused_with_a_remedy(make, message):
    with pytest.raises(RocemuError, match=message):
        load_code_object(make(), MI300X)


def test_a_file_that_is_cut_short_is_refused():
    for data in samples():
        for size in range(1, len(data) - 8, 97):
            with pytest.raises(RocemuError):
                load_code_object(data[:size], MI300X)

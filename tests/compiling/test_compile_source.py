import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from pytest_rocemu.codeobject import load_code_object
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.plugin import require_program
from pytest_rocemu.targets import find_target
from tests.support.object_files import bare_kernel

TARGET = find_target("gfx950")
HIP = 'extern "C" __global__ void k(int* out) { *out = threadIdx.x; }'
ASSEMBLY = bare_kernel("next_free_vgpr 1, next_free_sgpr 1, accum_offset 4")
SOURCES = {
    "k.hip": HIP,
    "k.cl": "kernel void k(global int* out) { *out = get_global_id(0); }",
    "k.c": "__attribute__((amdgpu_kernel)) void k(int* out) { *out = 1; }",
    "k.s": ASSEMBLY,
    "k.S": "#define NOTHING\nNOTHING\n" + ASSEMBLY,
    "k.ll": "define amdgpu_kernel void @k() {\n ret void\n}",
}


def build(source, target=TARGET, **options):
    return load_code_object(compile_source(source, target, **options).data, target)


def answer(source, **options):
    """The value that the source gives its variable `answer`."""
    code = build(source, **options)
    return code.image(0)[code.variables["answer"].offset]


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return write


@pytest.mark.parametrize("name", SOURCES)
def test_every_language_from_a_path_and_from_text(name, write):
    assert list(build(str(write(f"a b$#/{name}", SOURCES[name]))).kernels) == ["k"]
    assert list(build(SOURCES[name], language=name.removeprefix("k.")).kernels) == ["k"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(encoding, write):
    write("value.h", "#define VALUE 9")
    text = '// é\r\n#include "value.h"\r\n__device__ int answer = VALUE;\r\n'
    assert answer(write("k.HIP", text.encode(encoding))) == 9
    assert "k" in build(write("k.s", ASSEMBLY.replace("\n", "\r\n").encode(encoding))).kernels


def test_parameter_types_come_from_the_source():
    hip = """typedef float real; enum class Mode : unsigned char { on }; struct Pair { int a, b; };
        extern "C" __global__ void k(const Pair* p, const real x, size_t n, int8_t c, Mode m,
                                     half h, __hip_bfloat16 b, bool f, Pair q, float2 v) {}"""
    assert compile_source(hip, TARGET).parameter_types["k"] == (
        *("pointer", "float32", "uint64", "int8", "uint8"),
        *("float16", "bfloat16", "bool", None, None),
    )
    c = "__attribute__((amdgpu_kernel)) void k(double x, long i, unsigned u, _Bool b) {}"
    types = compile_source(c, TARGET, language="c").parameter_types
    assert types == {"k": ("float64", "int64", "uint32", "bool")}


@pytest.mark.parametrize(
    "options",
    [
        {"defines": {"N": 5, "T": "int", "H": True}},
        {"defines": ["N=5", "T=int", "H"]},
        {"flags": "-DN=5 -D T=int -DH -std=c++17"},
    ],
)
def test_defines_with_short_names_leave_our_header_alone(options):
    assert answer("#include <hip/hip_fp16.h>\n__device__ T answer = N + H;", **options) == 6


@pytest.fixture
def compilations(monkeypatch, tmp_path):
    """The commands that compile the user's source to an object file."""
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path / "cache"))
    commands, run = [], subprocess.run

    def note(command, **options):
        if any(word.endswith("kernel.o") for word in command) and "-c" in command:
            commands.extend([command] * ("-###" not in command))
        return run(command, **options)

    monkeypatch.setattr(subprocess, "run", note)
    return commands


@pytest.mark.parametrize(
    "declarations",
    [
        "struct float4 { int x; };",
        "typedef float float4 __attribute__((ext_vector_type(4)));",
        "typedef unsigned long long uint64_t;",
        "#include <stdint.h>\nstruct dim3 { uint32_t x; };",
        "#define __device__ __attribute__((device))\n__device__ void __syncthreads() {}",
        'extern "C" { __attribute__((device)) float rsqrtf(float x) { return x; } }',
        "struct { int x; } constexpr threadIdx = {1}; // Not the one of __global__ functions.",
        '#include "own.h"',
    ],
)
def test_a_source_may_bring_its_own_vocabulary(declarations, write, compilations):
    write("own.h", "#pragma once\nconstexpr int warpSize = 3;")
    assert answer(write("k.hip", f"{declarations}\n__attribute__((device)) int answer = 3;")) == 3
    assert len(compilations) == 1


def test_a_wrong_source_is_compiled_once(compilations):
    with pytest.raises(CompileError, match="no matching function for call to 'sinf'"):
        build("__global__ void k(float* x) { *x = sinf(x); }")
    assert len(compilations) == 1


def test_the_header_can_be_left_out_or_kept_by_hand():
    hidden = "#define OWN(name) struct name { int x; };\nOWN(float4)\n"
    hidden += "__attribute__((device)) float4 answer = {3};"
    with pytest.raises(CompileError, match="pass header=False"):
        build(hidden)
    assert answer(hidden, header=False) == 3
    overload = """struct Own {}; __attribute__((device)) void min(Own);
        __attribute__((device)) int answer = sizeof(float4);"""
    assert answer(overload, header=True) == 16


@pytest.mark.parametrize(
    ("language", "source"),
    [
        ("hip", "typedef _Float16 half; __global__ void k(half* x) { x[threadIdx.x] = 1; }"),
        ("hip", """__device__ half atomicAdd(half* x, half) { return *x; }
            __global__ void k(half* x) { x[threadIdx.x] = atomicAdd(x, *x); }"""),
        ("hip", "__global__ void k(int* x) { *x = std::min(1, std::numeric_limits<int>::max()); }"),
        ("hip", "typedef __half half; __global__ void k(half2* x, half y) { x->x = y; }"),
        ("hip", """namespace own { using half = short; } using namespace own;
            __global__ void k(half* x) { *x <<= 1; }"""),
        ("hip", """namespace own { using half = short; } template <class, int> struct Tile {};
            Tile<const half, 2> tile(); typedef half (*Step)(half); using Real = const half;
            __global__ void k(half* x) { int half = 1; *x = __float2half(half); }"""),
        ("hip", """#ifndef __HIP_PLATFORM_AMD__
            #define __global__
            struct float4 {}; typedef short half;
            #endif
            __global__ void k(float4* x, half y) { x->w = __half2float(y); }"""),
        ("hip", "typedef unsigned int uint; __attribute__((global)) void k(dim3) {}"),
        ("opencl", "kernel void dot(global int* x) { *x = get_global_id(0); }"),
        ("opencl", "kernel void dot(global float* x) { *x = sqrt(*x); } // float sqrt(float);"),
        ("opencl", """typedef unsigned int uint; float4 mix(float4 x) { return fabs(x); }
            kernel void k(global float4* x) { *x = mix(*x); }"""),
        ("opencl", """int get_local_id(int axis) { return __builtin_amdgcn_workitem_id_x(); }
            kernel void k(global int* x) { *x = get_local_id(0); }"""),
    ],
)  # fmt: skip
def test_a_source_may_take_and_assume_what_it_may_with_rocm(language, source):
    assert len(build(source, language=language).kernels) == 1


def test_a_launcher_instantiates_its_kernels():
    source = """template <class T> __global__ void fill(T* x) { *x = 1; }
        void launch(float* x, int* n, hipStream_t stream) {
          fill<<<dim3(1), 64, 0, stream>>>(x);
          hipLaunchKernelGGL(fill<int>, 1, 64, 0, stream, n);
          if (hipError_t error = hipGetLastError()) fprintf(stderr, hipGetErrorString(error));
        }"""
    assert len(build(source).kernels) == 2
    with pytest.raises(CompileError, match=r"(?s)hipGraph_t.*`rocemu hipcc`"):
        build(source + "hipGraph_t graph;")


def test_the_standard_library_in_hip():
    headers = "algorithm array cassert cmath cstdint limits type_traits utility math.h stdint.h"
    source = "".join(f"#include <{header}>\n" for header in headers.split())
    source += """constexpr std::array<std::int8_t, 2> pair = {7, std::numeric_limits<char>::max()};
        __device__ std::conditional_t<true, int, void> answer = std::max(pair[0], pair[1]);"""
    assert answer(source) == 127


@pytest.mark.parametrize(
    ("language", "kernel", "standard"),
    [
        ("hip", "__global__ void k(float* x)", "-std=c++17"),
        ("c", "__attribute__((amdgpu_kernel)) void k(float* x)", "-std=c11"),
        ("opencl", "kernel void k(global float* x)", "-cl-std=CL1.2"),
    ],
)
def test_our_headers_suit_older_standards_and_strict_warnings(language, kernel, standard):
    includes = "" if language == "opencl" else "#include <math.h>\n#include <stdio.h>\n"
    source = includes + kernel + '{ *x = sin(*x); printf("done"); }'
    code = build(source, language=language, flags=[standard, "-Wall", "-Wextra", "-Werror"])
    assert code.printf_formats[0].endswith("done")


def test_wave_size():
    rdna = find_target("gfx1100")
    assert build(HIP, rdna, wave_size=64).kernels["k"].descriptor.wave_size == 64
    assembly = bare_kernel("next_free_vgpr 1, next_free_sgpr 1, wavefront_size32 0")
    assert build(assembly, rdna, language="asm").kernels["k"].descriptor.wave_size == 64


def test_assembly_may_name_its_target():
    source = '.amdgcn_target "amdgcn-amd-amdhsa--gfx950:xnack-"\n' + ASSEMBLY
    assert "k" in build(source, language="asm").kernels


def test_line_tables_name_the_users_lines_and_leave_the_code_alone(write):
    path = write("k.hip", "__global__ void k(float* x) {\n  atomicAdd(x, sinf(x[threadIdx.x]));\n}")
    code, bare = build(path), build(path, debug=False)
    assert {entry.source.file for entry in code.line_table.ranges} == {str(path)}
    assert not bare.line_table.ranges
    texts = [[part.contents for part in c.segments if part.executable] for c in (code, bare)]
    assert texts[0] == texts[1]


def test_another_compiler(monkeypatch):
    theirs = compile_source(HIP, TARGET, compiler=require_program("clang-22"))
    assert theirs != compile_source(HIP, TARGET)  # Each compiler signs its output.
    monkeypatch.setenv("ROCEMU_CLANG", "clang-22")
    assert compile_source(HIP, TARGET) == theirs


def test_errors_carry_the_compilers_message(write):
    with pytest.raises(
        CompileError, match=r"k.hip:2:3: error: use of undeclared identifier 'oops'"
    ):
        compile_source(write("k.hip", "__global__ void k() {\n  oops;\n}"), TARGET)
    with pytest.raises(CompileError, match="<source>:2:1: error: invalid instruction"):
        compile_source("s_nop 0\ns_oops", TARGET, language="asm")
    with pytest.raises(CompileError, match=r"undefined .*symbol: absent"):
        compile_source("__device__ void absent(); __global__ void k() { absent(); }", TARGET)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("no such.hip", {}, "Cannot read the source file"),
        (__file__, {}, "Cannot tell the language"),
        ("/bin/sh", {}, "not source text"),
        (b"\x7fELF", {}, r"goes to load\(\)"),
        (HIP, {"language": "fortran"}, "Use one of hip, opencl"),
        (HIP, {"wave_size": 32}, "gfx950 has no wave size 32"),
        (HIP, {"optimize": 9}, "Use one of 0, 1"),
        (HIP, {"compiler": "no-such-clang"}, "Cannot find the compiler"),
        (HIP, {"flags": "--no-such-flag"}, "--no-such-flag"),
    ],
)
def test_bad_arguments(source, options, message):
    with pytest.raises(RocemuError, match=message):
        compile_source(source, TARGET, **options)


def test_text_includes_from_the_working_folder(write, monkeypatch):
    for value in (1, 2):
        monkeypatch.chdir(write(f"{value}/value.h", f"int answer = {value};").parent)
        assert answer('#include "value.h"\n', language="c") == value


def test_workers_share_an_empty_cache_and_repair_a_damaged_one(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path))
    with ThreadPoolExecutor(4) as pool:
        results = {code.data for code in pool.map(compile_source, [HIP] * 4, [TARGET] * 4)}
    for entry in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert results == {compile_source(HIP, TARGET).data}

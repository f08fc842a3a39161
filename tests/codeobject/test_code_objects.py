import struct
import sys

import pytest

from pytest_rocemu.codeobject import demangle, load_code_object, parameter_types
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.plugin import require_program
from pytest_rocemu.targets import all_architectures, find_target
from tests.support.commands import output
from tests.support.object_files import SAMPLE, assembled, bare_kernel, clang, code_object

MI355X = find_target("gfx950")


@pytest.fixture(scope="module")
def code():
    return load_code_object(code_object("gfx950"), MI355X)


def descriptor(arch, directives, options=""):
    data = assembled(arch, bare_kernel(f"next_free_sgpr 16, {directives}"), options)
    return load_code_object(data, find_target(arch)).kernels["k"].descriptor


@pytest.mark.parametrize("target", all_architectures(), ids=str)
def test_every_architecture_loads(target):
    code = load_code_object(code_object(target.arch), target)
    kernel = code.kernels["plain"]
    assert (code.processor, kernel.descriptor.wave_size) == (target.arch, target.wave_size)
    assert [(a.offset, a.size, a.value_kind) for a in kernel.explicit_arguments] == [
        (0, 8, "global_buffer"),
        (8, 4, "by_value"),
    ]
    assert 0 < kernel.vgpr_count <= kernel.descriptor.vgprs
    assert code.symbol_at(kernel.entry + 4).name == "plain"


@pytest.mark.parametrize("version", [4, 5, 6])
def test_versions_and_their_hidden_arguments(version):
    data = code_object("gfx950", f"-mcode-object-version={version} -O0")
    code = load_code_object(data, MI355X)
    hidden = [a.value_kind for a in code.kernels["plain"].arguments if a.hidden]
    assert code.version == version
    assert hidden[0] == ("hidden_global_offset_x" if version == 4 else "hidden_block_count_x")


def test_the_image_is_relocated_for_its_address(code):
    base = 0x7000_1234_0000
    image = code.image(base)
    table, second, zeros = (code.variables[name] for name in ("table", "second", "zeros"))
    assert len(image) == code.image_size
    assert struct.unpack_from("<4i", image, table.offset) == (1, 2, 3, 4)
    assert struct.unpack_from("<Q", image, second.offset) == (base + table.offset + 4,)
    assert image[zeros.offset : zeros.offset + zeros.size] == bytes(4000)
    home = next(segment for segment in code.segments if segment.holds(table.offset, table.size))
    assert (home.writable, home.executable) == (True, False)


@pytest.mark.parametrize(
    ("spelling", "start"),
    [
        ("plain", "plain"),
        ("fill", "maths::fill("),
        ("maths::fill", "maths::fill("),
        ("_ZN5maths4fillENS_4PairEa", "maths::fill("),
        ("fill(maths::Pair,signed char)", "maths::fill("),
        ("scale<float>", "void maths::scale<float>(float*, float, unsigned int, _Float16, __bf16"),
        ("maths::scale< long >", "void maths::scale<long>("),
    ],
)
def test_kernels_are_found_by_their_cxx_names(code, spelling, start):
    assert code.find_kernel(spelling).display_name.startswith(start)


CONSTRAINED = """
#define __global__ __attribute__((global))
template <bool B, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <int N> __global__ typename enable_if<(N > 2)>::type large(int*, float) {}
template <int N> __global__ auto small(int*, float) -> typename enable_if<(N < 2)>::type {}
template <int N> __global__ void picky(typename enable_if<(N < 2), int*>::type, float) {}
template <class T> struct Pass { template <int N> static __global__ void step(T*, float) {} };
template <auto N> __global__ void deduced(int*, float) {}
template <class T> requires (sizeof(T) > 1) __global__ void wide(T*, float) {}
template <int... N> __global__ void lengthy(int*, float) {}
#define FIVE(x) x, x, x, x, x
template __global__ void deduced<3>(int*, float);
template __global__ void wide<int>(int*, float);
template __global__ void lengthy<FIVE(FIVE(FIVE(1000000)))>(int*, float);
template __global__ void large<4>(int*, float);
template __global__ void small<1>(int*, float);
template __global__ void picky<1>(int*, float);
template __global__ void Pass<int>::step<1>(int*, float);
"""


@pytest.mark.parametrize("name", ["large", "small", "picky", "step", "deduced", "wide", "lengthy"])
def test_constraints_and_class_templates_do_not_hide_a_signature(name):
    code = load_code_object(code_object("gfx950", "-std=c++20", CONSTRAINED), MI355X)
    kernel = code.find_kernel(name)
    assert f"{len(name)}{name}" in kernel.name
    assert code.find_kernel(kernel.display_name) is kernel
    assert parameter_types(kernel) == ("pointer", "float32")


@pytest.mark.parametrize(
    "symbol",
    [
        "_Z1kIJ4PairIi4PlusIiEEEEvDpT_",
        "_Z4eachIZ5outerIfEvT_EUliE_EvS1_i",
        "_ZN12_GLOBAL__N_11kEDv4_fDnRA3_i",
    ],
)
def test_names_are_spelt_as_gnu_tools_spell_them(symbol):
    assert symbol != demangle(symbol) == output(require_program("c++filt"), symbol).strip()


def test_a_warm_run_imports_no_demangler(tmp_path, monkeypatch):
    monkeypatch.setenv("ROCEMU_CACHE_DIR", str(tmp_path))
    script = (
        "import sys; from pytest_rocemu.codeobject import demangle;"
        "print(demangle('_Z1ki'), 'demangle' in sys.modules)"
    )
    runs = [output(sys.executable, "-c", script).strip() for _ in range(2)]
    assert runs == ["k(int) True", "k(int) False"]


def test_a_failed_search_lists_the_choices(code):
    with pytest.raises(RocemuError, match=r"2 kernels are called 'scale'.*<float>.*<long>"):
        code.find_kernel("scale")
    with pytest.raises(RocemuError, match=r"no kernel 'ill'.*maths::fill.*plain"):
        code.find_kernel("ill")
    assert demangle("_Znonsense") == "_Znonsense"


def test_parameter_types_from_the_mangled_name(code):
    expected = ("pointer", "int64", "uint32", "float16", "bfloat16", "bool")
    assert parameter_types(code.find_kernel("scale<long>")) == expected
    assert parameter_types(code.find_kernel("fill")) == (None, "int8")
    assert parameter_types(code.find_kernel("plain")) == ("pointer", None)


def test_opencl_metadata():
    source = """__attribute__((reqd_work_group_size(8, 4, 1)))
        kernel void k(global int* out, local double* tile, const unsigned short n, float x) {}"""
    data = clang("-x cl -cl-no-stdinc -target amdgcn-amd-amdhsa -mcpu=gfx950", source)
    kernel = load_code_object(data, MI355X).kernels["k"]
    assert parameter_types(kernel) == ("pointer", "pointer", "uint16", "float32")
    assert kernel.required_workgroup_size == (8, 4, 1)
    tile = kernel.arguments[1]
    assert (tile.value_kind, tile.pointee_align) == ("dynamic_shared_pointer", 8)


@pytest.mark.parametrize("dwarf", [4, 5])
def test_source_lines(dwarf):
    code = load_code_object(code_object("gfx950", f"-g -gdwarf-{dwarf}"), MI355X)
    kernel = code.find_kernel("scale<float>")
    size = code.symbol_at(kernel.entry).size
    places = filter(None, map(code.source_line, range(kernel.entry, kernel.entry + size, 4)))
    assert SAMPLE.splitlines().index("  *out = factor * *second;") + 1 in {p.line for p in places}
    assert code.source_line(kernel.entry).file.endswith("/sample")
    assert code.source_line(0) is None


def test_no_debug_information_means_no_line(code):
    assert code.source_line(code.kernels["plain"].entry) is None


def test_assembly_without_metadata():
    source = bare_kernel("next_free_vgpr 1, next_free_sgpr 1, accum_offset 4, kernarg_size 24")
    code = load_code_object(assembled("gfx950", source), MI355X)
    kernel = code.kernels["k"]
    assert (kernel.arguments, kernel.kernarg_size, kernel.max_workgroup_size) == (None, 24, 1024)
    assert code.image(0)[kernel.entry : kernel.entry + 4] == bytes.fromhex("000081bf")  # s_endpgm
    assert code.symbol_at(kernel.entry + 2).name == "k"


@pytest.mark.parametrize(
    ("arch", "directives", "options", "expected"),
    [
        ("gfx908", "next_free_vgpr 41", "", dict(vgprs=44, accum_offset=0, wave_size=64)),
        ("gfx90a", "next_free_vgpr 41, accum_offset 20", "", dict(vgprs=48, accum_offset=20)),
        ("gfx1100", "next_free_vgpr 41, wavefront_size32 1", "", dict(vgprs=48, wave_size=32)),
        ("gfx1201", "next_free_vgpr 41", "-mwavefrontsize64", dict(vgprs=44, wave_size=64)),
        (
            "gfx1250",
            "next_free_vgpr 1000, named_barrier_count 4, user_sgpr_count 32",
            "",
            dict(vgprs=1008, wave_size=32, user_sgpr_count=32),
        ),
        (
            "gfx908",
            "next_free_vgpr 1, float_round_mode_32 1, float_round_mode_16_64 2, ieee_mode 0, "
            "float_denorm_mode_32 3, float_denorm_mode_16_64 0, fp16_overflow 1",
            "",
            dict(float_mode=0b00_11_10_01, ieee_mode=False, dx10_clamp=True, fp16_overflow=True),
        ),
        (
            "gfx942",
            "next_free_vgpr 4, accum_offset 4, user_sgpr_queue_ptr 1, user_sgpr_dispatch_id 1, "
            "user_sgpr_kernarg_segment_ptr 1, kernarg_size 64, user_sgpr_kernarg_preload_length 5, "
            "user_sgpr_kernarg_preload_offset 2",
            "",
            dict(
                user_sgprs=("queue_ptr", "kernarg_segment_ptr", "dispatch_id"),
                user_sgpr_count=11,
                preload_dwords=5,
                preload_offset=2,
            ),
        ),
        (
            "gfx1151",
            "next_free_vgpr 1, group_segment_fixed_size 4096, private_segment_fixed_size 80, "
            "enable_private_segment 1, uses_dynamic_stack 1, system_sgpr_workgroup_id_z 1, "
            "system_sgpr_workgroup_info 1, system_vgpr_workitem_id 1",
            "",
            dict(
                lds_bytes=4096,
                scratch_bytes=80,
                scratch_enabled=True,
                uses_dynamic_stack=True,
                workgroup_id_enabled=(True, False, True),
                workgroup_info_enabled=True,
                workitem_id_dimensions=2,
            ),
        ),
    ],
)
def test_descriptors_read_back_what_the_assembler_was_told(arch, directives, options, expected):
    decoded = descriptor(arch, directives, options)
    assert {name: getattr(decoded, name) for name in expected} == expected

"""The decoder agrees with LLVM on every form of every opcode, and on compiled code."""

import random
import re
from pathlib import Path

import pytest

from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.isa.decoder import Decoder
from pytest_rocemu.isa.disassembly import disassemble
from pytest_rocemu.isa.encodings.architectures import ARCHITECTURES, wave_sizes
from pytest_rocemu.isa.opcodes import TABLES
from tests.support.llvm import (
    assemble_lines,
    assert_decodes_like_llvm,
    disassembler,
    require_llvm_library,
)
from tests.support.random_instructions import MODES, forms_of, valid_samples
from tools.opcode_tables.tables import FAMILIES, generate

KERNELS = Path(__file__).parents[2] / "workloads" / "kernels"
SOURCES = sorted(path for path in KERNELS.iterdir() if path.suffix in (".hip", ".cl", ".c", ".S"))

# LLVM's disassembler gets these wrong, so its assembler judges them.
MISPRINTED = re.compile(
    r"v_(fma_mix(lo|hi)_b?f16|cvt_pk_(fp|bf)8_f32)_e64_dpp .* quad_perm"  # lanes read as a constant
    r"|v_cndmask_b32_dpp .*\|, vcc"  # the bars of abs reach round vcc
    r"|v_wmma.* 0\.15915494"  # as many digits as for a double, in wave32 only
    r"|.* dpp8:"  # some selectors read as a constant
)
# The fields can hold these, but LLVM has no such instruction, or spells the constant its own way.
BEYOND_LLVM = re.compile(
    r"\w+_atomic_\w+_f64 a.* sc1"
    r"|s_\w*prefetch.*, (3[2-9]|[4-6]\d|0x\w+)$|s_atc_probe\w* (3[2-9]|[4-6]\d|0x)"
    r"|v_pk_fmac_f16 \S+, (lit|0x)|tensor_save off"
    r"|s_load_b96 ttmp|s_buffer_load_b96 ttmp"
    r"|v_cvt_pk_(fp|bf)8_f16\w* \S+, [^vs]"
    r"|v_swmmac.* index_key:[23]|v_swmmac_i32_16x16x64_iu4.* index_key"  # wave64's keys, in wave32
)
# Its assembler gives these a literal that they cannot have: after DPP, or at two sizes at once.
MISASSEMBLED = re.compile(r"v_cndmask_b16_e64_dpp .*[ (|]0x|[sv]_\w*(64|qsad)\w* .*0x\w+\W+.*0x")
# Its disassembler comments on m0, exec or an SGPR where its code generator would not put one.
CLASS_COMMENT = re.compile(r"/\*Invalid (register|immediate).*?\*/")
NEVER_PICKED = re.compile(r"\b(m0|exec\w*|null)/\*|^v_mfma_scale|^s_barrier|^s_\w+_barrier")


def tidy(text):
    if NEVER_PICKED.search(text):
        text = CLASS_COMMENT.sub("", text)
    return " ".join(text.replace(" offset:0x0", "").split())  # GFX9 has two encodings of that


@pytest.mark.parametrize("count", [2, pytest.param(20, marks=pytest.mark.postsubmit)])
@pytest.mark.parametrize(("arch", "wave_size"), MODES)
def test_every_form_reads_as_in_llvm(arch, wave_size, count):
    decoder, llvm = Decoder(arch, wave_size), disassembler(arch, wave_size)
    rng = random.Random(f"{arch} {wave_size}")
    texts, differences, disputed = [], [], {}
    for name, form in forms_of(arch, wave_size):
        for code, instruction in valid_samples(decoder, form, rng, count):
            half = instruction.partner if form.format.name.endswith("_Y") else instruction
            assert (half.name, half.encoding) == (name, form.encoding)
            ours, (theirs, size) = disassemble(instruction, arch, wave_size), llvm(code)
            texts.append((ours, instruction.name))
            if (tidy(ours), instruction.size) == (tidy(theirs), size) or BEYOND_LLVM.match(ours):
                continue
            if MISPRINTED.match(ours):
                disputed[ours] = instruction
            else:
                differences.append((ours, theirs, code.hex()))
    assert differences == []
    assert len(disputed) < len(texts) / 200

    # The assembler chooses its own values for bits that mean nothing; those must decode too.
    codes = assemble_lines(arch, wave_size, [text for text, _ in texts])
    assembled = [
        (*pair, code) for pair, code in zip(texts, codes, strict=True) if isinstance(code, bytes)
    ]
    assert len(assembled) > len(texts) / 2  # the rest break rules such as that of the constant bus
    for text, name, code in assembled:
        if arch.startswith("gfx1") and MISASSEMBLED.match(text):
            continue
        again = decoder.decode(code)
        assert (again.name, again.size) == (name, len(code)), text
        assert again == disputed.get(text, again), text


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.name)
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_workloads_read_as_in_llvm(arch, source):
    assert_decodes_like_llvm(compile_workload(source, arch, wave_sizes(arch)[0]))


@pytest.mark.postsubmit
@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.name)
@pytest.mark.parametrize(("arch", "wave_size"), MODES)
def test_the_workloads_read_as_in_llvm_unoptimised(arch, wave_size, source):
    assert_decodes_like_llvm(compile_workload(source, arch, wave_size, optimize="0"))


def compile_workload(source, arch, wave_size, **options):
    """With the suite's options, so that the two share the compiler's cache."""
    defines = {"WAVE_SIZE": wave_size}
    return compile_source(source, arch, wave_size=wave_size, defines=defines, **options).data


@pytest.mark.postsubmit
@pytest.mark.parametrize("family", FAMILIES)
def test_the_tables_are_what_the_generator_makes(family):
    require_llvm_library()
    assert (TABLES / f"{family}.txt").read_text() == generate(family)

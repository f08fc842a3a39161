"""LLVM 22 as the oracle of the decoder."""

import io
import re
import subprocess

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from pytest_rocemu.codeobject.processors import TargetId
from pytest_rocemu.isa.decoder import Decoder
from pytest_rocemu.isa.disassembly import disassemble
from pytest_rocemu.isa.encodings.architectures import wave_sizes
from pytest_rocemu.isa.encodings.fields import FIRST_VGPR_CODE, Field
from pytest_rocemu.plugin import missing_tool, require_program
from tools.llvm_disassembler import TRIPLE, LlvmDisassembler, features, library

_ENCODING = re.compile(r"^line(\d+):\n.*; encoding: \[(.*)\]", re.MULTILINE)
_ERROR = re.compile(r"^<stdin>:(\d+):\d+: error: (.*)", re.MULTILINE)
_WAVE32_PROPERTY = (57, 0x04)  # the byte and bit of a kernel descriptor


def require_llvm_library():
    try:
        library()
    except OSError as error:
        missing_tool(f"{error}; install llvm-22")


def disassembler(arch, wave_size):
    require_llvm_library()
    return LlvmDisassembler(arch, wave_size)


def assemble_lines(arch, wave_size, lines):
    """For each line, which is one instruction, its bytes or else the assembler's complaint."""
    options = [f"-triple={TRIPLE}", f"-mcpu={arch}", f"-mattr={features(arch, wave_size)}"]
    run = subprocess.run(
        [require_program("llvm-mc-22"), *options, "-show-encoding"],
        input="".join(f"line{index}: {line}\n" for index, line in enumerate(lines)),
        capture_output=True,
        text=True,
    )
    assert run.returncode in (0, 1), run.stderr[-2000:]
    errors = {int(number) - 1: message for number, message in _ERROR.findall(run.stderr)}
    codes = {
        int(index): bytes(int(byte, 16) for byte in listed.split(","))
        for index, listed in _ENCODING.findall(run.stdout)
    }
    return [codes.get(index) or errors.get(index, "no output") for index in range(len(lines))]


def assert_decodes_like_llvm(code_object):
    """Checks the text and size of each instruction of a code object; returns how many there are."""
    elf = ELFFile(io.BytesIO(code_object))
    arch = TargetId.from_elf_flags(elf["e_flags"]).processor
    wave_size = _wave_size(elf, arch)
    decoder, llvm = Decoder(arch, wave_size), disassembler(arch, wave_size)
    count = 0
    for section in elf.iter_sections():
        code = section.data() if section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR else b""
        offset = 0
        while offset < len(code):
            instruction = decoder.decode(code, offset)
            ours = disassemble(instruction, arch, wave_size), instruction.size
            theirs = llvm(_as_llvm_22_encodes(instruction, code[offset : offset + 20]))
            assert ours == theirs, f"at {section.name}+{offset:#x}: {ours}, but LLVM has {theirs}"
            offset += instruction.size
            count += 1
    assert count, "the code object has no code"
    return count


def _as_llvm_22_encodes(instruction, code):
    """Later versions, such as Triton's, fill the unused source of a WMMA's scales differently."""
    if not instruction.name.startswith("v_wmma_scale"):
        return code
    word = Field("58:50").write(int.from_bytes(code, "little"), FIRST_VGPR_CODE)
    return word.to_bytes(len(code), "little")


def _wave_size(elf, arch):
    symbols = elf.get_section_by_name(".dynsym").iter_symbols()
    descriptor = next(symbol for symbol in symbols if symbol.name.endswith(".kd"))
    section = elf.get_section(descriptor["st_shndx"])
    byte, bit = _WAVE32_PROPERTY
    wave32 = section.data()[descriptor["st_value"] - section["sh_addr"] + byte] & bit
    return wave_sizes(arch)[0 if wave32 else -1]

"""Takes LLVM's text for a word apart."""

import re
from functools import cache
from typing import NamedTuple

from pytest_rocemu.isa.encodings.architectures import wave_sizes
from pytest_rocemu.isa.encodings.fields import Format
from tools.llvm_disassembler import LlvmDisassembler, has_complaint

_MNEMONIC = re.compile(r"(\w+?)(_e32|_e64|_e64_dpp|_dpp|_sdwa)?(?: |$)")
_MODIFIER = re.compile(
    r" ([a-z]\w+:\S+|clamp|gds|glc|slc|dlc|scc|sc[01]|nt|nv|lds|tfe|offen|idxen|scale_offset"
    r"|matrix_._reuse|row_mirror|row_half_mirror)(?= |$)"
)
_SPELLINGS = {"mul": "omod", "div": "omod", "quad_perm": "dpp_ctrl"}
_TOP_LEVEL_COMMA = re.compile(r", (?![^(]*\))")
_DECORATION = re.compile(r"^-(?=[vas|])|\||^(?:neg|sext)\((.*)\)$|\.[lh]\b")
_REGISTER = re.compile(r"([vas])(?:\d+|\[(\d+):(\d+)\])")
_SCALAR = re.compile(r"s\[|vcc|exec|ttmp")
_PREFETCH_OFFSET = re.compile(r"(s_(?:buffer_)?prefetch.*?) (-?0x\w+),(.*)")
_LITERAL = 0x1234_0000_5678  # follows every word, unless another is given


class Listing(NamedTuple):
    name: str
    suffix: str
    size: int
    operands: list[str]
    modifiers: dict[str, str]

    def bare(self, index: int) -> str:
        """An operand without its neg, abs, sext and half."""
        return _DECORATION.sub(r"\1", self.operands[index])

    def register(self, index: int) -> tuple[str, int]:
        """An operand's class and dwords; no class if it is no register."""
        text = self.bare(index)
        if match := _REGISTER.fullmatch(text):
            return match[1], int(match[3]) - int(match[2]) + 1 if match[2] else 1
        return {"vcc": ("s", 2), "vcc_lo": ("s", 1)}.get(text, ("", 1))


@cache
def _disassembler(arch: str, wave_size: int) -> LlvmDisassembler:
    return LlvmDisassembler(arch, wave_size)


class Lister:
    """Lists words of one format; of a dual issue, only the half that the format describes."""

    def __init__(self, arch: str, format: Format) -> None:
        self.arch = arch
        self.format = format
        self._has_saddr = arch == "gfx1250"  # in FLAT, where LLVM does not print an `off`
        self._wave_sizes = (32,) if format.encoding == "VOPD" else wave_sizes(arch)

    def name(self, word: int) -> str:
        match = _MNEMONIC.match(self._text(word, _LITERAL, 0)[0])
        return match[1] if match else ""

    def __call__(self, word: int, literal: int = _LITERAL, widest: bool = False) -> Listing | None:
        text, size = self._text(word, literal, -1 if widest else 0)
        match = _MNEMONIC.match(text)
        if match is None or has_complaint(text):
            return None
        rest = text[match.end() - 1 :] if " " in text else ""
        modifiers = {}
        for modifier in _MODIFIER.findall(rest):
            key = modifier.partition(":")[0]
            control = key.startswith(("row_", "wave_")) and key != "row_mask"
            modifiers["dpp_ctrl" if control else _SPELLINGS.get(key, key)] = modifier
        rest = _MODIFIER.sub("", rest).strip()
        operands = _TOP_LEVEL_COMMA.split(rest) if rest else []
        if self.format.encoding == "FLAT" and not _SCALAR.match(operands[-1]) and self._has_saddr:
            operands.append("off")
        return Listing(match[1], match[2] or "", size, operands, modifiers)

    def _text(self, word: int, literal: int, which_wave: int) -> tuple[str, int]:
        format = self.format
        code = (word | literal << 8 * format.size).to_bytes(format.size + 8, "little")
        text, size = _disassembler(self.arch, self._wave_sizes[which_wave])(code)
        if size < format.size:
            return "", 0
        if format.encoding == "VOPD":
            text = text.split(" :: ")[0 if format.partner else 1]
        elif format.encoding == "SMEM":
            text = _PREFETCH_OFFSET.sub(r"\1\3 offset:\2", text)
        return text, size

"""Kernel source from a path or a string, and its language."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import normalized, read_bytes

MAX_SOURCE_BYTES = 64 << 20
TEXT_NAME = "<source>"  # stands for the file name in messages and line tables

_NAMES = {
    "hip": ("hip", "cu", "cuda", "cpp", "cc", "cxx", "c++"),
    "opencl": ("opencl", "cl", "ocl", "openclc"),
    "c": ("c",),
    "asm": ("asm", "s", "assembly", "assembler", "amdgcn"),
    "llvm": ("llvm", "ll", "ir"),
}
_LANGUAGES = {name: language for language, names in _NAMES.items() for name in names}
_LOOKS_LIKE_A_PATH = re.compile(r"[^\s{};]*[./][^\s{};]+")


@dataclass(frozen=True)
class Source:
    text: bytes
    language: str
    path: Path | None = None
    matches_file: bool = False  # whether the compiler can read `path` as it is

    @property
    def name(self) -> str:
        return str(self.path or TEXT_NAME)


def read_source(path_or_source: str | os.PathLike[str], language: str | None) -> Source:
    if not isinstance(path_or_source, str | os.PathLike):
        raise RocemuError(
            f"Source is a path or a string, not {type(path_or_source).__name__}. "
            "Compiled code goes to load()."
        )
    if isinstance(path_or_source, str) and not _is_path(path_or_source):
        stored = _within_limit(path_or_source.encode(errors="replace"), "The source")
        return Source(normalized(stored), _language(language or "hip"))
    path = Path(os.path.expanduser(path_or_source)).absolute()
    stored = read_bytes(path, "source file", MAX_SOURCE_BYTES)
    text = normalized(stored)
    if b"\0" in text[:64]:
        raise RocemuError(f"{path} is not source text. Compiled code goes to load().")
    if not language and path.suffix[1:].lower() not in _LANGUAGES:
        raise RocemuError(
            f"Cannot tell the language of {path.name}. Name it .hip, .cl, .c, .s or .ll, "
            f"or pass language= with one of {', '.join(_NAMES)}."
        )
    return Source(text, _language(language or path.suffix), path, matches_file=text == stored)


def _is_path(text: str) -> bool:
    if "\n" in text or len(text) > 4096:
        return False
    has_suffix = os.path.splitext(text)[1][1:].lower() in _LANGUAGES and "{" not in text
    return has_suffix or bool(_LOOKS_LIKE_A_PATH.fullmatch(text)) or os.path.isfile(text)


def _language(name: str) -> str:
    try:
        return _LANGUAGES[re.sub(r"[\s._-]", "", str(name).lower())]
    except KeyError:
        raise RocemuError(f"Unknown language {name!r}. Use one of {', '.join(_NAMES)}.") from None


def _within_limit(text: bytes, name: str) -> bytes:
    if len(text) > MAX_SOURCE_BYTES:
        raise RocemuError(f"{name} is over the limit of {MAX_SOURCE_BYTES} bytes. Split it up.")
    return text

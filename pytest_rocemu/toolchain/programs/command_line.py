"""A hipcc command line, taken apart as far as building and caching need."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from pytest_rocemu.errors import RocemuError

# hipcc takes plain C++ files for HIP, where clang would not.
_SOURCE_SUFFIXES = (".hip", ".cu", ".cpp", ".cc", ".cxx", ".c++")
_ARCHITECTURE_OPTIONS = ("--offload-arch", "--amdgpu-target", "--cuda-gpu-arch")
_ONLY_FOR_AMDS_CLANG = ("-parallel-jobs",)  # They change nothing in the output.
# AMD's clang still takes this after -Xclang. Ours always does what it asks for.
RETIRED, HARMLESS = "-fallow-half-arguments-and-returns", "-Wno-unknown-warning-option"
_TAKE_A_VALUE = (
    *("-I", "-D", "-U", "-L", "-l", "-MF", "-MT", "-MQ", "-include", "-imacros", "-isystem"),
    *("-iquote", "-idirafter", "-isysroot", "-mllvm", "-target", "-Xclang", "-Xlinker"),
    *("-Xarch_host", "-Xarch_device", "-Xoffload-linker", "-u", "-z", "-rpath", "--param"),
)
_FOR_THE_PREPROCESSOR = (
    *("-I", "-D", "-U", "-std=", "-nogpuinc", "-include", "-imacros"),
    *("-isystem", "-iquote", "-idirafter"),
)
_DEVICE_ONLY = ("--offload-device-only", "--cuda-device-only")
HOST_ONLY = ("--offload-host-only", "--cuda-host-only")
# Builds that join host and device code by hand name the bundle __hip_fatbin, with no suffix.
FOR_HOST_ONLY = "-fuse-cuid=none"
_STOP_BEFORE_LINKING = ("-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", *_DEVICE_ONLY)
# Options that read no file but headers, and write none but the output.
_CACHEABLE = (
    *("-I", "-D", "-U", "-O", "-W", "-w", "-g", "-m", "-f", "-std=", "-pthread", "-pedantic"),
    *("-include", "-isystem", "-iquote", "-idirafter", "-shared", "-c", "-nogpu"),
    *("--offload-compress", "--no-gpu-bundle-output", *_DEVICE_ONLY),
)
_UNCACHEABLE = (
    *("-Wl,", "-Wp,", "-Wa,", "-gsplit", "-mllvm", "-fsyntax", "-ftime", "-fprofile", "-fplugin"),
    *("-ftest", "-fsave", "-fstack-usage", "-fmodule", "-coverage", "-include-pch"),
)
_SYSTEM_LIBRARIES = (
    *("-lm", "-ldl", "-lrt", "-lpthread", "-lstdc++"),
    *("-lamdhip64", "-lhiprtc", "-lrccl", "-lroctx64", "-lrocprofiler-sdk-roctx"),
)


@dataclass
class CommandLine:
    words: list[str] = field(default_factory=list)
    """For the compiler: everything but the output and the architectures."""
    inputs: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    """The inputs that are compiled as HIP."""
    options: list[str] = field(default_factory=list)
    preprocessor_words: list[str] = field(default_factory=list)
    """Those of `words` that decide which headers are read."""
    architectures: list[str] = field(default_factory=list)
    output: str | None = None

    @classmethod
    def parse(cls, arguments: Iterable[str]) -> Self:
        line, language, remaining = cls(), "none", iter(arguments)

        def value_of(option: str, joined: str) -> str:
            if value := joined or next(remaining, ""):
                return value
            raise RocemuError(f"{option} needs a value.")

        for word in remaining:
            option, _, joined = word.partition("=")
            if option in _ARCHITECTURE_OPTIONS:
                line.architectures += value_of(option, joined).replace(";", ",").split(",")
            elif word.startswith("-o") and not word.startswith("-obj"):
                line.output = value_of("-o", word[2:])
            elif word.startswith("-x"):
                language = value_of("-x", word[2:])
            elif option in _ONLY_FOR_AMDS_CLANG:
                value_of(option, joined)
            elif word == "--genco":
                line._add_option(_DEVICE_ONLY[0])
            elif word in HOST_ONLY:
                line._add_option(word)
                line._add_option(FOR_HOST_ONLY)
            elif word in _TAKE_A_VALUE:
                value = value_of(word, "")
                line._add_option(word, HARMLESS if value == RETIRED else value)
            elif word.startswith(("-", "@")) and word != "-":
                line._add_option(word)
            else:
                line._add_input(word, language)
        return line

    @property
    def links(self) -> bool:
        has_inputs = self.inputs or any(option.startswith("@") for option in self.options)
        return bool(has_inputs) and not any(each in _STOP_BEFORE_LINKING for each in self.options)

    @property
    def is_device_only(self) -> bool:
        return any(option in _DEVICE_ONLY for option in self.options)

    @property
    def is_cacheable(self) -> bool:
        """Whether one source and its headers decide the one file that is written."""
        return (
            len(self.inputs) == 1
            and self.inputs == self.sources
            and os.path.isfile(self.sources[0])
            and (self.output not in (None, "-") or self.links)
            and all(
                option in _SYSTEM_LIBRARIES
                or (option.startswith(_CACHEABLE) and not option.startswith(_UNCACHEABLE))
                for option in self.options
            )
        )

    def _add_option(self, option: str, *values: str) -> None:
        self.options.append(option)
        self.words += [option, *values]
        if option.startswith(_FOR_THE_PREPROCESSOR):
            self.preprocessor_words += [option, *values]

    def _add_input(self, path: str, language: str) -> None:
        if language == "none" and path.lower().endswith(_SOURCE_SUFFIXES):
            language = "hip"
        elif language == "none" and path.endswith(".c"):
            language = "c"
        self.inputs.append(path)
        self.sources += [path] * (language == "hip")
        self.words += ["-x", language, path]

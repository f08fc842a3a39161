"""What clang's driver says that it does for a command line, once it has gathered all options."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_rocemu.toolchain.tools import TIMEOUT_SECONDS

_WORD = r'"((?:[^"\\]|\\.)*)"'
_JOB = re.compile(rf"^(?: {_WORD})+$", re.MULTILINE | re.DOTALL)
_CONFIG_FILE = re.compile(r"^Configuration file: (.+)$", re.MULTILINE)
_CONFIG_FOLDER = re.compile(r"^(?:InstalledDir|\w+ configuration file directory): (.+)$", re.M)

# The options whose values we can account for, by what the values are.
_KINDS = {
    "include folder": "-I -iquote -isystem -idirafter -c-isystem -cxx-isystem",
    "system folder": "-internal-isystem -internal-externc-isystem -internal-idirafter",
    "resource folder": "-resource-dir",
    "library folder": "-L",
    "forced header": "-include -imacros",
    "bitcode": "-mlink-builtin-bitcode -mlink-bitcode-file",
    "other": "-include-pch",
    "unread": """-D -U -x -MT -main-file-name -target-cpu -plugin-opt=mcpu= -isysroot
        --sysroot= -dynamic-linker -rpath -rpath= -fdebug-compilation-dir= -fdebug-prefix-map=
        -fcoverage-compilation-dir= -fmacro-prefix-map= -fcoverage-prefix-map=""",
}
_KIND_OF = {option: kind for kind, options in _KINDS.items() for option in options.split()}
_OPTION = re.compile("|".join(sorted(_KIND_OF, key=len, reverse=True)))


@dataclass(frozen=True)
class Plan:
    jobs: list[list[str]] = field(default_factory=list)
    """A command line for each pass of the compiler, each linker and each bundler."""
    config_files: list[str] = field(default_factory=list)
    config_folders: list[str] = field(default_factory=list)

    def values(self) -> dict[str, set[str]]:
        """The jobs' arguments by kind. Those that we do not know are of the kind "other"."""
        values: dict[str, set[str]] = {kind: set() for kind in _KINDS}
        for job in self.jobs:
            for kind, value in _classified(job[1:]):
                values[kind].add(value)
        return values

    def summary(self, scratch: str) -> str:
        """The jobs, without the names that differ from one run to the next."""
        words = (word for job in self.jobs for word in job)
        return repr([word for word in words if scratch not in word and "-cuid=" not in word])


def ask_for_plan(command: Sequence[str], environment: Mapping[str, str]) -> Plan:
    """It has no jobs if the command does not answer as clang does."""
    try:
        result = subprocess.run(
            [*command, "-###"],
            input=b"",
            capture_output=True,
            env=environment,
            timeout=TIMEOUT_SECONDS,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return Plan()
    text = "" if result.returncode else os.fsdecode(result.stderr)
    jobs = [
        [re.sub(r"\\(.)", r"\1", word) for word in re.findall(_WORD, job[0])]
        for job in _JOB.finditer(text)
    ]
    return Plan(jobs, _CONFIG_FILE.findall(text), _CONFIG_FOLDER.findall(text))


def _classified(arguments: Iterable[str]) -> Iterator[tuple[str, str]]:
    words = iter(arguments)
    for word in words:
        if option := _OPTION.match(word):
            yield _KIND_OF[option[0]], word[option.end() :] or next(words, "")
        else:
            yield "other", word

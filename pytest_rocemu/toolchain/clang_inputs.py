"""All that a run of clang read, from its dependency lists and its driver's plan."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from pytest_rocemu.toolchain.build_cache import Inputs
from pytest_rocemu.toolchain.clang_plan import Plan, ask_for_plan
from pytest_rocemu.toolchain.file_states import paths_named_by
from pytest_rocemu.toolchain.tools import program_files

# Not -MD, which a build of device code alone ignores. In a file, each pass would overwrite the
# list of the one before, so they go to stdout.
LIST_HEADERS = [
    word
    for option in ("-dependency-file", "-", "-MT", "rocemu-inputs", "-sys-header-deps")
    for word in ("-Xclang", option)
]
HEADER_LIST = re.compile(rb"rocemu-inputs:((?:.*\\\n)*.*)\n")

_LINKER_LIST = "linked.d"
_LISTED_PATH = re.compile(r"(?:\\[ #]|[^ \n])+")
# clang does not tell what the assembler read, nor by which name it found an embedded file.
_UNREPORTED_READ = re.compile(rb"\.(?i:incbin|include)\b|#\s*embed\b|__has_embed")
# Nor does it tell which headers it asked for and did not find.
_PROBE = b"__has_include"
# These find headers by rules of their own.
_OTHER_SEARCHES = ("-iwith", "-iframework", "-F", "-fmodules")


def list_linked_files(scratch: Path) -> str:
    """The linker's option for saying what it read."""
    return f"--dependency-file={scratch / _LINKER_LIST}"


def paths_in_rule(rule: bytes) -> Iterator[str]:
    """Those in a dependency list that clang wrote for make."""
    return map(_unescaped, _LISTED_PATH.findall(os.fsdecode(rule).replace("\\\n", "")))


@dataclass(frozen=True, kw_only=True)
class ClangRun:
    """One that succeeded, and was given `LIST_HEADERS`."""

    command: Sequence[str]
    environment: Mapping[str, str]
    scratch: Path
    """Holds its temporary files, and files that follow from the cache's key."""
    stdout: bytes
    text: bytes = b""
    """The source and definitions that were in no file of the user's."""
    installed: Sequence[str | Path] = ()
    """Folders of headers that we add to the compiler's own."""
    linker: str | None = None
    """If it ran apart from the driver."""
    launcher: Path | None = None
    """ROCm's hipcc, which does no more than to give clang options."""

    def inputs(self) -> Inputs | None:
        """None if they cannot all be known."""
        plan = ask_for_plan(self.command, self.environment)
        values, programs = plan.values(), self._programs(plan)
        headers, linked = self._outside_scratch(self._headers()), self._linked()
        read = headers | linked | self._outside_scratch(values["bitcode"])
        built_in = {os.path.join(folder, "include") for folder in values["resource folder"]}
        searched = self._outside_scratch(values["include folder"] | values["system folder"])
        if not (
            programs
            and len(HEADER_LIST.findall(self.stdout)) == sum(map(_preprocesses, plan.jobs))
            and all(map(os.path.isfile, read))
            and all(map(_is_plain_folder, searched))
            and self._accounts_for(values["other"], read)
        ):
            return None

        packaged = [*built_in, *self.installed]
        own = _outside(headers, [*packaged, *values["system folder"]])
        own_text = b"\n".join([self.text, os.fsencode(repr(plan.jobs)), *map(_read, own)])
        installed_text = b"\n".join(map(_read, headers - own))
        if _PROBE in own_text or any(map(_UNREPORTED_READ.search, (own_text, installed_text))):
            return None

        responses = [word[1:] for word in self.command if word.startswith("@")]
        paths = {*read, *programs, *responses, *plan.config_files}
        # A package's folder gains files only in an upgrade, which changes those that were read.
        growing = _outside(searched, packaged)
        homes = {"", *map(os.path.dirname, own)}  # where quoted includes start
        paths |= _rivals(_names_within(headers, searched | built_in), growing | homes)
        shelves = values["library folder"]
        paths |= _rivals(_names_within(_static_and_shared(linked), shelves), shelves)
        paths |= {name + end for name in values["forced header"] for end in (".pch", ".gch")}
        globs = _globs(plan.config_folders, "*.cfg")
        if _PROBE in installed_text:  # They ask whether other packages' headers are there.
            globs |= _globs(growing, "*.h") | _globs(growing, "*/")
        is_indirect = bool(responses or plan.config_files or self.launcher)
        return Inputs(self._outside_scratch(paths), globs, is_indirect)

    def _programs(self, plan: Plan) -> set[str]:
        """The tools' files. Empty if one is behind a wrapper, which could do anything."""
        tools = {job[0] for job in plan.jobs} | ({self.linker} if self.linker else set())
        driver = str(self.launcher or self.command[0])
        is_direct = os.path.realpath(driver) in map(os.path.realpath, tools)
        files = list(map(program_files, tools))
        if not (plan.jobs and (is_direct or self.launcher) and all(files)):
            return set()
        return {driver}.union(*files)

    def _headers(self) -> Iterator[str]:
        for listed in HEADER_LIST.findall(self.stdout):
            yield from paths_in_rule(listed)

    def _linked(self) -> set[str]:
        """From the empty rules, one a line, since GNU ld does not escape spaces."""
        rules = self.scratch / _LINKER_LIST
        text = os.fsdecode(rules.read_bytes()) if rules.exists() else ""
        return self._outside_scratch(map(_unescaped, re.findall(r"^(.+):$", text, re.MULTILINE)))

    def _accounts_for(self, arguments: Collection[str], read: Collection[str]) -> bool:
        """Any other file or folder that an argument names may have been read, or written."""
        named = {path for word in self._outside_scratch(arguments) for path in paths_named_by(word)}
        return not any(word.startswith(_OTHER_SEARCHES) for word in arguments) and all(
            path in read or path.isdecimal() or any(os.path.samefile(path, file) for file in read)
            for path in named - {os.devnull}
        )

    def _outside_scratch(self, words: Iterable[str]) -> set[str]:
        return {word for word in words if self.scratch.name not in word and word != os.devnull}


def _preprocesses(job: Sequence[str]) -> bool:
    return "-cc1" in job[:2] and job[-3:-1] != ["-x", "ir"]


def _is_plain_folder(folder: str) -> bool:
    """Not a header map, and not relative to a sysroot. It need not exist."""
    return not os.path.isfile(folder) and not folder.startswith(("=", "$SYSROOT"))


def _outside(paths: Iterable[str], folders: Iterable[str | Path]) -> set[str]:
    prefixes = tuple(f"{os.path.abspath(folder)}/" for folder in folders)
    return {path for path in paths if not f"{os.path.abspath(path)}/".startswith(prefixes)}


def _rivals(names: Collection[str], folders: Iterable[str]) -> set[str]:
    """Where a new file could hide one that was found by searching."""
    return {_first_absent(folder, name) for folder in folders for name in names}


def _first_absent(folder: str, name: str) -> str:
    """One absent folder stands for all that could be in it."""
    while (parent := os.path.dirname(name)) and not os.path.exists(os.path.join(folder, parent)):
        name = parent
    return os.path.join(folder, name)


def _names_within(paths: Iterable[str], folders: Iterable[str | Path]) -> set[str]:
    """The names by which a search of `folders` could have found `paths`."""
    prefixes = [os.path.join(PurePath(folder), "").removeprefix("./") for folder in folders]
    return {
        path.removeprefix(prefix)
        for path in map(str, map(PurePath, paths))
        for prefix in prefixes
        if path.startswith(prefix)
    }


def _static_and_shared(linked: Iterable[str]) -> set[str]:
    return {re.sub(r"\.(a|so)$", suffix, path) for path in linked for suffix in (".a", ".so")}


def _globs(folders: Iterable[str], pattern: str) -> set[str]:
    return {os.path.join(glob.escape(folder), pattern) for folder in folders}


def _unescaped(path: str) -> str:
    return re.sub(r"\\([ #])", r"\1", path).replace("$$", "$")


def _read(path: str) -> bytes:
    return Path(path).read_bytes()

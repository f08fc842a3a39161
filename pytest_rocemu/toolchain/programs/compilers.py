"""What can build a whole HIP program: an installed ROCm, or clang with HIP's headers."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.toolchain.file_states import state_of
from pytest_rocemu.toolchain.headers import SHARED_FOLDER, amd_headers, barriers, hip_version
from pytest_rocemu.toolchain.programs.device_libraries import device_libraries, libraries_beside
from pytest_rocemu.toolchain.tools import run_tool

CLANG_REMEDY = "install LLVM 22 (apt-get install clang-22 clang-tools-22 lld-22 g++)"
HEADERS_REMEDY = "pip install 'pytest-rocemu[triton]'"
SDK_MARKER = "share/rocemu"
"""A folder that holds this is ours, however much it looks like ROCm."""
SDK_VARIABLE = "ROCEMU_SDK"
"""The tools of an SDK folder set it to that folder."""

_CLANG_VERSION = 22
_CLANGS_TOOLS = ("lld", "clang-offload-bundler")  # Debian packs each apart
_CURRENT_HIP = (6, 0)
# Before HIP 6, a compiler could know the name of a GPU that the headers did not support.
_OLD_HIP_ARCHITECTURES = ("gfx908", "gfx90a")
# Device code in headers, which suits only the HIP that it came with.
_TIED_TO_ITS_HIP = ("hip/", "rocprim/", "hipcub/", "thrust/", "rocrand/", "hiprand/", "rocwmma/")
_CACHE = Cache("hipcc-tools")


@dataclass(frozen=True)
class HostLibraries:
    """What a program is built against when its compiler comes with no ROCm."""

    include_folder: Path
    library_folder: Callable[[], Path]
    """Called only for linking, since it may have to build the libraries first."""


@dataclass(frozen=True)
class HipCompiler(ABC):
    program: Path
    include_folder: Path

    @property
    def hip_version(self) -> tuple[int, ...]:
        return hip_version(self.include_folder)

    @property
    def is_current(self) -> bool:
        return self.hip_version >= _CURRENT_HIP

    @property
    def release(self) -> str:
        return ".".join(map(str, self.hip_version)) or "of an unknown version"

    @property
    def identity(self) -> str:
        """Changes with the compiler, and with the way in which this file drives it."""
        return digest(str(self), state_of(str(self.program)), state_of(__file__))

    @property
    def header_folders(self) -> list[Path]:
        return [self.include_folder]

    @property
    def copied_files(self) -> list[Path]:
        """Those of which `command` gives the compiler a copy."""
        return []

    @property
    def launcher(self) -> Path | None:
        """As in `ClangRun`."""
        return None

    def __str__(self) -> str:
        return f"{self.program} with HIP {self.release} from {self.include_folder}"

    @abstractmethod
    def command(
        self, architectures: Sequence[str], libraries: HostLibraries, scratch: Path
    ) -> list[str]:
        """What goes before the user's arguments. It may refer to files made in `scratch`."""

    def is_needed_for(self, headers: Iterable[str]) -> bool:
        """`headers` are those that another compiler found, or the names of those it did not."""
        tied = tuple(f"{self.include_folder}/{name}" for name in _TIED_TO_ITS_HIP)
        return any(
            os.path.realpath(header).startswith(tied)
            if os.path.exists(header)
            else (self.include_folder / header).is_file()
            for header in headers
        )

    def link_arguments(self, libraries: HostLibraries) -> list[str]:
        return []

    def device_only_arguments(self) -> list[str]:
        return []


class InstalledRocm(HipCompiler):
    @property
    def launcher(self) -> Path | None:
        """A `hipcc` with no HIP beside it is somebody's wrapper."""
        return self.program if self.hip_version else None

    def supports(self, architecture: str) -> bool:
        if not self.is_current:
            return architecture in _OLD_HIP_ARCHITECTURES

        def probe() -> bytes:
            trial = [f"--offload-arch={architecture}", "-fsyntax-only", "-x", "hip", os.devnull]
            try:
                run_tool([*self._hipcc, *trial], "probe")
            except CompileError:
                return b""
            return b"yes"

        return bool(_CACHE.get_or_build(digest(self.identity, architecture), probe))

    def command(
        self, architectures: Sequence[str], libraries: HostLibraries, scratch: Path
    ) -> list[str]:
        return [*self._hipcc, *([] if self.is_current else ["-std=c++17"])]

    def device_only_arguments(self) -> list[str]:
        # hipcc does not know clang's spellings of this, and would add libraries to link.
        return ["--genco"]

    @property
    def _hipcc(self) -> list[str]:
        # These may name our SDK folder, in which hipcc would look for its compiler.
        elsewhere = [f"--unset={name}" for name in ("ROCM_PATH", "HIP_PATH")]
        return ["env", *elsewhere, "HIP_PLATFORM=amd", str(self.program)]


class Clang(HipCompiler):
    """A plain clang, with the headers and device libraries in Triton's wheel."""

    @property
    def header_folders(self) -> list[Path]:
        return [self.include_folder, SHARED_FOLDER]

    @property
    def copied_files(self) -> list[Path]:
        return libraries_beside(self.include_folder)

    def command(
        self, architectures: Sequence[str], libraries: HostLibraries, scratch: Path
    ) -> list[str]:
        return [
            *(str(self.program), "--driver-mode=g++", "-O3", "-Wno-unused-command-line-argument"),
            *("--hip-link", "-no-hip-rt", "-D__HIP_PLATFORM_AMD__"),
            *self._rocm_arguments(architectures, libraries, scratch),
        ]

    def _rocm_arguments(
        self, architectures: Sequence[str], libraries: HostLibraries, scratch: Path
    ) -> list[str]:
        files = dict(device_libraries(self.program, self.include_folder, architectures))
        files |= {f"include/{name}": text for name, text in barriers(*self.header_folders).items()}
        (scratch / "include").mkdir()
        for name, data in files.items():
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            (scratch / name).write_bytes(data)
        folders = *self.header_folders, scratch / "include"
        return [
            *(f"--rocm-path={scratch}", f"--hip-version={self.release}"),
            *(f"-isystem{folder}" for folder in folders),
            f"-idirafter{libraries.include_folder}",
        ]

    def link_arguments(self, libraries: HostLibraries) -> list[str]:
        folder = str(self._library_folder(libraries))
        soname = f"libamdhip64.so.{self.hip_version[0]}"
        return [f"-L{folder}", f"-l:{soname}", "-Xlinker", f"-rpath={folder}", "-pthread"]

    def _library_folder(self, libraries: HostLibraries) -> Path:
        return libraries.library_folder()


class SdkClang(Clang):
    """The same, with all of those in an SDK folder."""

    @property
    def header_folders(self) -> list[Path]:
        return [self.include_folder]

    @property
    def copied_files(self) -> list[Path]:
        return []

    def _rocm_arguments(
        self, architectures: Sequence[str], libraries: HostLibraries, scratch: Path
    ) -> list[str]:
        return sdk_arguments(self.include_folder.parent)

    def _library_folder(self, libraries: HostLibraries) -> Path:
        return self.include_folder.with_name("lib")


def sdk_arguments(root: Path) -> list[str]:
    """clang itself would search the folder's headers after the system's."""
    return [f"--rocm-path={root}", f"--hip-path={root}", f"-isystem{root}/include"]


def find_compilers(
    architectures: Sequence[str], hipcc: str | os.PathLike[str] | None = None
) -> list[HipCompiler]:
    """Those that can build for all of `architectures`, the best first."""
    if name := os.fspath(hipcc or os.environ.get("ROCEMU_HIPCC", "")):
        return [_named(name)]
    able = [rocm for rocm in installed_rocms() if all(map(rocm.supports, architectures))]
    current = next((rocm for rocm in able if rocm.is_current), None)
    best = _of_this_sdk() or current or find_clang()
    return [compiler for compiler in (best, *([] if current else able[:1])) if compiler]


def _of_this_sdk() -> SdkClang | None:
    root, program = os.environ.get(SDK_VARIABLE), clang_program()
    if root and program and os.path.isdir(f"{root}/llvm"):
        return SdkClang(program, Path(root, "include"))
    return None


def why_no_compiler(architectures: Sequence[str]) -> str:
    return (
        f"no compiler here builds HIP programs for {', '.join(architectures)}: "
        f"{how_to_get_clang()}, or set ROCM_PATH to a ROCm that supports them"
    )


def how_to_get_clang() -> str:
    """The steps that this machine still needs."""
    steps = [CLANG_REMEDY] * (not clang_program()) + [HEADERS_REMEDY] * (not amd_headers())
    return " and ".join(steps) or "unset ROCEMU_HIPCC"


def installed_rocms() -> Iterator[InstalledRocm]:
    roots = [os.environ.get("ROCM_PATH"), os.environ.get("HIP_PATH"), "/opt/rocm"]
    folders = [*(os.path.join(root, "bin") for root in roots if root), *os.get_exec_path()]
    programs = filter(None, (shutil.which("hipcc", path=folder) for folder in folders if folder))
    for program in dict.fromkeys(Path(program).resolve() for program in programs):
        if not _is_ours(program):
            yield InstalledRocm(program, program.parents[1] / "include")


def find_clang() -> Clang | None:
    program, headers = clang_program(), amd_headers()
    return Clang(program, headers) if program and headers else None


def clang_program() -> Path | None:
    """Version 22 or later, whose bitcode the device libraries are in, with the tools it calls."""
    for name in (*(f"clang-{_CLANG_VERSION + newer}" for newer in range(3)), "clang"):
        if found := shutil.which(name):
            program = Path(found).resolve()
            resources = program.parents[1].glob("lib*/clang/[0-9][0-9]")
            is_recent = any(int(folder.name) >= _CLANG_VERSION for folder in resources)
            folders = os.pathsep.join([str(program.parent), *os.get_exec_path()])
            if is_recent and all(shutil.which(tool, path=folders) for tool in _CLANGS_TOOLS):
                return program
    return None


def _named(name: str) -> HipCompiler:
    found = shutil.which(os.path.expanduser(name))
    if not found or _is_ours(program := Path(found).resolve()):
        raise RocemuError(
            f"{name!r} is neither ROCm's hipcc nor a clang. Correct ROCEMU_HIPCC or hipcc=, "
            "or leave the choice to rocemu."
        )
    if not program.name.startswith("clang"):
        return InstalledRocm(program, program.parents[1] / "include")
    if headers := amd_headers():
        return Clang(program, headers)
    raise RocemuError(f"{name} needs HIP's headers: {HEADERS_REMEDY}.")


def _is_ours(program: Path) -> bool:
    return (program.parents[1] / SDK_MARKER).exists()

"""What can build a whole HIP program: an installed ROCm, or clang with HIP's headers."""

import importlib.util
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.toolchain.file_states import state_of
from pytest_rocemu.toolchain.tools import run_tool

CLANG_REMEDY = "install LLVM 22 (apt-get install clang-22 clang-tools-22 lld-22 g++)"
HEADERS_REMEDY = "pip install 'pytest-rocemu[triton]'"
SDK_MARKER = "share/rocemu"
"""A folder that holds this is ours, however much it looks like ROCm."""

EXTRA_HEADERS = Path(__file__).with_name("include")
"""Our versions of the commonest headers that Triton's wheel leaves out."""

_CLANG_VERSION = 22
_CLANGS_TOOLS = ("lld", "clang-offload-bundler")  # Debian packs each apart
_CURRENT_HIP = (6, 0)
# Before HIP 6, a compiler could know the name of a GPU that the headers did not support.
_OLD_HIP_ARCHITECTURES = ("gfx908", "gfx90a")
# Device code in headers, which suits only the HIP that it came with.
_TIED_TO_ITS_HIP = (
    *("rocprim/", "hipcub/", "thrust/", "rocrand/", "hiprand/", "rocwmma/"),
    "hip/hip_complex.h",
)
_CACHE = Cache("hipcc-tools")

# The constants by which AMD's device libraries are specialised, in the files where clang looks.
_SWITCHES = ("finite_only", "unsafe_math", "daz_opt", "correctly_rounded_sqrt")
_CONSTANTS = ("finite_only_opt", "unsafe_math_opt", "daz_opt", "correctly_rounded_sqrt32")
_CONTROLS = {
    "opencl": {},
    **{f"oclc_abi_version_{abi}": {"ABI_version": f"i32 {abi}"} for abi in (400, 500, 600)},
    "oclc_wavefrontsize64_on": {"wavefrontsize64": "i8 1", "wavefrontsize_log2": "i32 6"},
    "oclc_wavefrontsize64_off": {"wavefrontsize64": "i8 0", "wavefrontsize_log2": "i32 5"},
    **{
        f"oclc_{switch}_{state}": {constant: f"i8 {value}"}
        for switch, constant in zip(_SWITCHES, _CONSTANTS, strict=True)
        for value, state in enumerate(("off", "on"))
    },
}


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
        """Major, minor and patch; empty if the headers do not say."""
        try:
            text = (self.include_folder / "hip/hip_version.h").read_text(errors="replace")
        except OSError:
            return ()
        return tuple(map(int, re.findall(r"define HIP_VERSION_(?:MAJOR|MINOR|PATCH) +(\d+)", text)))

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
        return [self.include_folder, EXTRA_HEADERS]

    @property
    def copied_files(self) -> list[Path]:
        return [self.include_folder.with_name("lib") / name for name in ("ocml.bc", "ockl.bc")]

    def command(
        self, architectures: Sequence[str], libraries: HostLibraries, scratch: Path
    ) -> list[str]:
        self.write_device_libraries(scratch / "amdgcn/bitcode", architectures)
        (scratch / "include").mkdir()
        return [
            *(str(self.program), "--driver-mode=g++", "-O3", "-Wno-unused-command-line-argument"),
            *(f"--rocm-path={scratch}", f"--hip-version={self.release}", "--hip-link"),
            *("-no-hip-rt", "-isystem", str(self.include_folder), "-D__HIP_PLATFORM_AMD__"),
            *("-isystem", str(EXTRA_HEADERS)),
            f"-idirafter{libraries.include_folder}",
        ]

    def link_arguments(self, libraries: HostLibraries) -> list[str]:
        folder = str(libraries.library_folder())
        soname = f"libamdhip64.so.{self.hip_version[0]}"
        return [f"-L{folder}", f"-l:{soname}", "-Xlinker", f"-rpath={folder}", "-pthread"]

    def write_device_libraries(self, folder: Path, architectures: Sequence[str]) -> None:
        """Fill `folder` as ROCm's `amdgcn/bitcode` is filled."""
        folder.mkdir(parents=True, exist_ok=True)
        for library in self.copied_files:
            shutil.copyfile(library, folder / library.name)
        versions = {
            f"oclc_isa_version_{name[3:]}": {"ISA_version": f"i32 {_isa_number(name)}"}
            for name in architectures
        }
        for name, constants in (_CONTROLS | versions).items():
            (folder / f"{name}.bc").write_bytes(self._bitcode(constants))

    def _bitcode(self, constants: dict[str, str]) -> bytes:
        text = "".join(
            f"@__oclc_{name} = linkonce_odr hidden addrspace(4) constant {value}\n"
            for name, value in constants.items()
        ).encode()
        command = [str(self.program), "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-x", "ir"]
        command += ["-c", "-emit-llvm", "-Xclang", "-disable-llvm-passes", "-", "-o", "-"]
        return _CACHE.get_or_build(
            digest(self.identity, text),
            lambda: run_tool(command, "Cannot prepare the device libraries", text),
        )


def _isa_number(architecture: str) -> int:
    """9402 for gfx942. A generic processor counts as its family's first."""
    if generic := re.fullmatch(r"gfx(\d+)(?:-(\d))?-generic", architecture):
        return 1000 * int(generic[1]) + 100 * int(generic[2] or 0)
    if parts := re.fullmatch(r"gfx(\d+)(\d)([0-9a-f])", architecture):
        return 1000 * int(parts[1]) + 100 * int(parts[2]) + int(parts[3], 16)
    raise RocemuError(f"Unknown architecture {architecture!r}. `rocemu targets` lists them.")


def find_compilers(
    architectures: Sequence[str], hipcc: str | os.PathLike[str] | None = None
) -> list[HipCompiler]:
    """Those that can build for all of `architectures`, the best first."""
    if name := os.fspath(hipcc or os.environ.get("ROCEMU_HIPCC", "")):
        return [_named(name)]
    able = [rocm for rocm in installed_rocms() if all(map(rocm.supports, architectures))]
    if current := next((rocm for rocm in able if rocm.is_current), None):
        return [current]
    return [compiler for compiler in (find_clang(), *able[:1]) if compiler]


def why_no_compiler(architectures: Sequence[str]) -> str:
    return (
        f"no compiler here builds HIP programs for {', '.join(architectures)}: "
        f"{how_to_get_clang()}, or set ROCM_PATH to a ROCm that supports them"
    )


def how_to_get_clang() -> str:
    """The steps that this machine still needs."""
    steps = [CLANG_REMEDY] * (not clang_program()) + [HEADERS_REMEDY] * (not hip_headers())
    return " and ".join(steps) or "unset ROCEMU_HIPCC"


def installed_rocms() -> Iterator[InstalledRocm]:
    roots = [os.environ.get("ROCM_PATH"), os.environ.get("HIP_PATH"), "/opt/rocm"]
    folders = [*(os.path.join(root, "bin") for root in roots if root), *os.get_exec_path()]
    programs = filter(None, (shutil.which("hipcc", path=folder) for folder in folders if folder))
    for program in dict.fromkeys(Path(program).resolve() for program in programs):
        if not _is_ours(program):
            yield InstalledRocm(program, program.parents[1] / "include")


def find_clang() -> Clang | None:
    program, headers = clang_program(), hip_headers()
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


def hip_headers() -> Path | None:
    triton = importlib.util.find_spec("triton")
    if triton is None or triton.origin is None:
        return None
    folder = Path(triton.origin).with_name("backends") / "amd/include"
    return folder if (folder / "hip/hip_runtime.h").is_file() else None


def _named(name: str) -> HipCompiler:
    found = shutil.which(os.path.expanduser(name))
    if not found or _is_ours(program := Path(found).resolve()):
        raise RocemuError(
            f"{name!r} is neither ROCm's hipcc nor a clang. Correct ROCEMU_HIPCC or hipcc=, "
            "or leave the choice to rocemu."
        )
    if not program.name.startswith("clang"):
        return InstalledRocm(program, program.parents[1] / "include")
    if headers := hip_headers():
        return Clang(program, headers)
    raise RocemuError(f"{name} needs HIP's headers: {HEADERS_REMEDY}.")


def _is_ours(program: Path) -> bool:
    return (program.parents[1] / SDK_MARKER).exists()

"""Building the C libraries with Zig. The wheel's build hook runs this file on its own."""

import functools
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
CORE = "librocemu.so"
HIP_SONAMES = ("libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5")
RCCL_SONAMES = ("librccl.so", "librccl.so.1")
ROCTX_SONAMES: tuple[str, ...] = ("libroctx64.so", "libroctx64.so.4")
ROCTX_SONAMES += ("librocprofiler-sdk-roctx.so", "librocprofiler-sdk-roctx.so.1")
HIPRTC_SONAMES = ("libhiprtc.so", "libhiprtc.so.7", "libhiprtc.so.6")
DRIVER = "librocemu-kfd.so"
RCCL_TESTS = "rccl-UnitTests"
INCLUDE_FOLDER = HERE / "include"
WHEEL_PLATFORM = "manylinux_2_17_x86_64"

_TARGET = "x86_64-linux-gnu.2.17"
_UNVERSIONED = "any"
_RCCL_HEADER = INCLUDE_FOLDER / "rccl/rccl.h"
_HIPRTC_HEADER = HERE.parent / "toolchain/include/shared/hip/hiprtc.h"
_DRIVER_SOURCES = HERE.parent / "driver/c"
_OTHER_LIBRARIES = {"rccl.c": RCCL_SONAMES, "roctx.c": ROCTX_SONAMES, "hiprtc.c": HIPRTC_SONAMES}


def sources() -> list[Path]:
    others = _RCCL_HEADER, _HIPRTC_HEADER, *_DRIVER_SOURCES.iterdir()
    return sorted([*(HERE / "c").iterdir(), *HERE.glob("*.txt"), *others, Path(__file__)])


def exported_symbols() -> dict[str, list[str]]:
    """HIP's names, by symbol version."""
    _, *sections = re.split(r"^\[(.+)\]$", (HERE / "symbols.txt").read_text(), flags=re.MULTILINE)
    return dict(zip(sections[::2], map(str.split, sections[1::2]), strict=True))


@functools.cache
def error_table() -> list[tuple[str, str, str]]:
    """The code, the name and the meaning of each of HIP's errors."""
    return re.findall(r"^(\d+) (\w+) (.+)$", (HERE / "errors.txt").read_text(), re.MULTILINE)


def rccl_declarations() -> dict[str, str]:
    """The parameters of RCCL's calls, in C."""
    return dict(re.findall(r"^RCCL_API\((\w+), ([^)]+)", _RCCL_HEADER.read_text(), re.MULTILINE))


def build(folder: Path) -> None:
    """Write every library into `folder`. Raises `CalledProcessError`."""
    with tempfile.TemporaryDirectory(prefix="rocemu-build-") as scratch_name:
        scratch = Path(scratch_name)
        _generate(scratch)
        core = [HERE / "c" / name for name in ("channel.c", "orders.c", "permits.c", "process.c")]
        # Threads and exit handlers outlive any dlclose.
        _link(folder / CORE, scratch, core, "-z", "nodelete")
        # Files, not links, because a wheel holds no links and a preload answers to one soname.
        for soname in HIP_SONAMES:
            options = ["--version-script", str(scratch / "hip.map"), f"-L{folder}", "-lrocemu"]
            _link(folder / soname, scratch, [HERE / "c/hip.c"], *options, "-z", "nodelete")
        for source, sonames in _OTHER_LIBRARIES.items():
            for soname in sonames:
                _link(folder / soname, scratch, [HERE / "c" / source], f"-L{folder}", "-lrocemu")
        driver = sorted(_DRIVER_SOURCES.glob("*.c"))
        _link(folder / DRIVER, scratch, driver, f"-L{folder}", "-lrocemu", "-z", "nodelete")
        needed = [str(folder / soname) for soname in (HIP_SONAMES[1], RCCL_SONAMES[1])]
        options = [*needed, f"-I{INCLUDE_FOLDER}", "-rpath", "$ORIGIN/../lib"]
        _link(folder / RCCL_TESTS, scratch, [HERE / "c/rccl_unit_tests.c"], *options)


def _generate(scratch: Path) -> None:
    symbols = exported_symbols()
    pattern = r"^(?:EXPORT [\w *]*?|HIP_DECLARATION\()(\w+)[()]"
    written_in_c = set(re.findall(pattern, (HERE / "c/hip.c").read_text(), re.MULTILINE))
    forwarded = [name for names in symbols.values() for name in names if name not in written_in_c]
    (scratch / "hip_entries.h").write_text("".join(f"HIP_ENTRY({name})\n" for name in forwarded))
    del symbols[_UNVERSIONED]
    nodes = (f"{version} {{ {'; '.join(names)}; }};\n" for version, names in symbols.items())
    (scratch / "hip.map").write_text("".join(nodes))
    rows = (f'{{{code}, "{name}", "{meaning}"}},\n' for code, name, meaning in error_table())
    (scratch / "hip_errors.h").write_text("".join(rows))
    declared = rccl_declarations()
    (scratch / "rccl_entries.h").write_text("".join(f"RCCL_ENTRY({name})\n" for name in declared))
    hiprtc = _HIPRTC_HEADER.read_text()
    calls = re.findall(r"^hiprtcResult (?!hiprtcVersion)(\w+)", hiprtc, re.MULTILINE)
    (scratch / "hiprtc_entries.h").write_text("".join(f"HIPRTC_ENTRY({name})\n" for name in calls))
    results = re.findall(r"^  (HIPRTC_\w+)", hiprtc, re.MULTILINE)
    (scratch / "hiprtc_results.h").write_text("".join(f'"{name}",\n' for name in results))


def _link(library: Path, scratch: Path, files: list[Path], *options: str) -> None:
    kind = ["build-lib", "-dynamic", f"-fsoname={library.name}"]
    if ".so" not in library.suffixes:
        kind = ["build-exe"]
    subprocess.run(
        [
            *(sys.executable, "-m", "ziglang", *kind, "-target", _TARGET),
            *("-OReleaseSmall", "-fstrip", "-fno-compiler-rt", "-fno-ubsan-rt", "-lc"),
            *("--name", "library", f"-femit-bin={library}"),
            *("-fno-each-lib-rpath", "-rpath", "$ORIGIN", f"-I{scratch}", *options),
            *("-cflags", "-fvisibility=hidden", "-funwind-tables", "-Wall", "--", *map(str, files)),
        ],
        env={
            **os.environ,
            "ZIG_GLOBAL_CACHE_DIR": str(scratch),
            "ZIG_LOCAL_CACHE_DIR": str(scratch),
        },
        check=True,
        capture_output=True,
        text=True,
    )

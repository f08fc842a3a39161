"""Where the headers of kernels and of HIP programs are."""

import importlib.util
import re
from pathlib import Path

from pytest_rocemu.owned_files import names_in

INCLUDE_FOLDER = Path(__file__).with_name("include")
"""For kernels alone, in place of AMD's headers and the C library's."""
SHARED_FOLDER = INCLUDE_FOLDER / "shared"
"""The rest of HIP's headers, for kernels and programs alike."""

_SYSTEM_FOLDERS = Path("/usr/include"), Path("/usr/local/include")


def amd_headers() -> Path | None:
    """The part of AMD's that Triton's wheel has."""
    triton = importlib.util.find_spec("triton")
    if triton is None or triton.origin is None:
        return None
    folder = Path(triton.origin).with_name("backends") / "amd/include"
    return folder if (folder / "hip/hip_runtime.h").is_file() else None


def hip_version(include_folder: Path) -> tuple[int, ...]:
    """Major, minor and patch; empty if the headers do not say."""
    try:
        text = (include_folder / "hip/hip_version.h").read_text(errors="replace")
    except OSError:
        return ()
    return tuple(map(int, re.findall(r"define HIP_VERSION_(?:MAJOR|MINOR|PATCH) +(\d+)", text)))


def barriers(*ours: Path) -> dict[str, bytes]:
    """By name, headers that stop a build from finding those of the system's own HIP."""
    theirs = (f"hip/{name}" for folder in _SYSTEM_FOLDERS for name in names_in(folder / "hip"))
    return {
        name: f'#error "rocemu has no <{name}>, and the system\'s is of another HIP."\n'.encode()
        for name in theirs
        if not any((folder / name).exists() for folder in ours)
    }

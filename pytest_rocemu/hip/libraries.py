"""Finding the C libraries: a wheel carries them, and a checkout builds them on first use."""

import atexit
import functools
import os
import platform
import shutil
import subprocess
import tempfile
from pathlib import Path

from pytest_rocemu.cache import Cache, digest
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.eviction import Hold
from pytest_rocemu.hip import build

_PREBUILT = Path(__file__).parent / "lib"
_CHECKSUM_FILE = "checksum"
_BUILDS = Cache("hip")
_holds: dict[Path, Hold] = {}


def library_folder() -> Path:
    """The folder of `libamdhip64.so`, `librccl.so`, and `librocemu.so`, which they need."""
    if platform.machine() != "x86_64":
        raise RocemuError(f"HIP programs run on x86-64 only, not on {platform.machine()}.")
    if _PREBUILT.is_dir():
        return _PREBUILT
    try:
        folder = _BUILDS.make_folder() / _source_digest()
        if folder not in _holds:  # Programs may load the libraries at any time.
            _holds[folder] = _BUILDS.hold(folder.name)
        if not _is_intact(folder):
            _build_in_place_of(folder)
    except OSError:
        return _build_for_this_process()
    return folder


@functools.cache
def _source_digest() -> str:
    return digest(*(source.read_bytes() for source in build.sources()))


def _checksum(folder: Path) -> str:
    built = sorted(path for path in folder.iterdir() if path.name != _CHECKSUM_FILE)
    return digest(*(path.read_bytes() for path in built))


def _is_intact(folder: Path) -> bool:
    try:
        return (folder / _CHECKSUM_FILE).read_bytes() == _checksum(folder).encode()
    except OSError:
        return False


def _build_in_place_of(folder: Path) -> None:
    from filelock import FileLock

    with FileLock(f"{folder}.lock"):
        if _is_intact(folder):
            return
        with tempfile.TemporaryDirectory() as built:
            _build(Path(built))
            for damaged in folder.glob("*"):
                damaged.unlink()
            shutil.copytree(built, folder, dirs_exist_ok=True)
        (folder / _CHECKSUM_FILE).write_text(_checksum(folder))


@functools.cache
def _build_for_this_process() -> Path:
    folder, owner = Path(tempfile.mkdtemp(prefix="rocemu-hip-")), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    _build(folder)
    return folder


def _build(folder: Path) -> None:
    try:
        build.build(folder)
    except subprocess.CalledProcessError as error:
        raise RocemuError(f"Cannot build libamdhip64.so with ziglang:\n{error.stderr}") from None

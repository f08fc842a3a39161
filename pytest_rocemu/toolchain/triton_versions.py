"""Which releases of Triton work here."""

from pytest_rocemu.errors import RocemuError

RELEASES = ("3.6", "3.7", "3.8", "3.9")


def check_triton_version(version: str) -> None:
    if ".".join(version.split(".")[:2]) not in RELEASES:
        raise RocemuError(
            f"Triton {version} is installed, and the emulator works with {RELEASES[0]} to "
            f"{RELEASES[-1]}. Run: pip install 'triton=={RELEASES[-1]}.*'"
        )

"""The architectures that can be decoded, as numbers that compare in order of age."""

from pytest_rocemu.errors import RocemuError

GFX908, GFX90A, GFX942, GFX950 = 0x908, 0x90A, 0x942, 0x950
GFX11, GFX1151, GFX12, GFX1201, GFX1250 = 0x1100, 0x1151, 0x1200, 0x1201, 0x1250

ARCHITECTURES = {
    f"gfx{version:x}": version
    for version in (GFX908, GFX90A, GFX942, GFX950, GFX11, GFX1151, GFX1201, GFX1250)
}


def version_of(arch: str) -> int:
    if arch not in ARCHITECTURES:
        raise RocemuError(f"cannot decode code for {arch!r}; use one of {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[arch]


def family_of(arch: str) -> str:
    """`gfx9`, `gfx11` or `gfx12`."""
    return f"gfx{version_of(arch) >> 8:x}"


def wave_sizes(arch: str) -> tuple[int, ...]:
    version = version_of(arch)
    return (64,) if version < GFX11 else (32,) if version == GFX1250 else (32, 64)


def has_accumulators_everywhere(version: int) -> bool:
    """Whether memory instructions take AGPRs, and matrix results may be VGPRs."""
    return GFX90A <= version < GFX11


def aligns_vector_tuples(version: int) -> bool:
    return has_accumulators_everywhere(version) or version == GFX1250

"""The bit layouts of each architecture's instructions."""

from collections.abc import Mapping
from functools import cache

from pytest_rocemu.isa.encodings.architectures import version_of
from pytest_rocemu.isa.encodings.fields import Format
from pytest_rocemu.isa.encodings.graphics import graphics_formats
from pytest_rocemu.isa.encodings.memory import memory_formats
from pytest_rocemu.isa.encodings.scalar import scalar_formats
from pytest_rocemu.isa.encodings.vector import vector_formats


@cache
def base_formats(arch: str) -> tuple[Format, ...]:
    """The formats that the first bits tell apart. Where two match a word, the earlier one wins."""
    version = version_of(arch)
    groups = (scalar_formats, vector_formats, memory_formats, graphics_formats)
    return tuple(format for group in groups for format in group(version))


@cache
def formats(arch: str) -> Mapping[str, Format]:
    """Every format by its name, with the extensions and the second halves of dual issues."""
    return {
        format.name: format
        for base in base_formats(arch)
        for format in (base, *base.extensions.values(), base.partner)
        if format is not None
    }

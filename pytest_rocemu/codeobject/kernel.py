"""A kernel, put together from its descriptor and its metadata."""

from dataclasses import dataclass

from pytest_rocemu.codeobject.descriptor import KernelDescriptor
from pytest_rocemu.codeobject.limits import MAX_KERNARG_BYTES, damaged
from pytest_rocemu.codeobject.metadata import Record
from pytest_rocemu.codeobject.names import demangle
from pytest_rocemu.targets import Target


@dataclass(frozen=True)
class Argument:
    """A field of the kernarg segment, in the words of the code object's metadata."""

    offset: int
    size: int
    value_kind: str  # "by_value", "global_buffer", "dynamic_shared_pointer", "hidden_...", ...
    name: str | None = None
    type_name: str | None = None
    address_space: str | None = None
    pointee_align: int | None = None

    @property
    def hidden(self) -> bool:
        """Whether the runtime fills it in, not the caller."""
        return self.value_kind.startswith("hidden_")


@dataclass(frozen=True, kw_only=True)
class Kernel:
    name: str
    entry: int  # offsets in the loaded image
    descriptor_offset: int
    descriptor: KernelDescriptor
    arguments: tuple[Argument, ...] | None  # None without metadata
    kernarg_size: int
    max_workgroup_size: int
    required_workgroup_size: tuple[int, int, int] | None
    cluster_size: tuple[int, int, int] | None
    vgpr_count: int
    agpr_count: int
    sgpr_count: int
    vgpr_spills: int
    sgpr_spills: int
    kind: str  # "normal", or "init" and "fini" for device constructors and destructors

    @property
    def display_name(self) -> str:
        return demangle(self.name)

    @property
    def explicit_arguments(self) -> tuple[Argument, ...]:
        return tuple(argument for argument in self.arguments or () if not argument.hidden)


def describe_kernel(
    name: str, offset: int, descriptor: KernelDescriptor, metadata: Record | None, target: Target
) -> Kernel:
    """`offset` is the descriptor's. Without metadata, the descriptor's figures stand in."""
    record = metadata or Record({})

    def number(key: str, default: int) -> int:
        value = record.optional(key, int)
        return default if value is None else value

    arguments = tuple(map(_argument, record.records(".args")))
    kernarg_size = max(
        number(".kernarg_segment_size", 0),
        descriptor.kernarg_size,
        *(argument.offset + argument.size for argument in arguments),
    )
    if kernarg_size > MAX_KERNARG_BYTES:
        raise damaged(f"{name} has {kernarg_size} bytes of arguments, over {MAX_KERNARG_BYTES}")
    # Hand-written metadata often gives the segment's size and no list of what is in it.
    arguments_are_known = metadata is not None and (arguments or not kernarg_size)
    return Kernel(
        name=name,
        entry=offset + descriptor.entry_offset,
        descriptor_offset=offset,
        descriptor=descriptor,
        arguments=arguments if arguments_are_known else None,
        kernarg_size=kernarg_size,
        max_workgroup_size=number(".max_flat_workgroup_size", 0) or target.max_workgroup_size,
        required_workgroup_size=record.dimensions(".reqd_workgroup_size"),
        cluster_size=record.dimensions(".cluster_dims"),
        vgpr_count=number(".vgpr_count", descriptor.vgprs),
        agpr_count=number(".agpr_count", 0),
        sgpr_count=number(".sgpr_count", descriptor.sgprs),
        vgpr_spills=number(".vgpr_spill_count", 0),
        sgpr_spills=number(".sgpr_spill_count", 0),
        kind=record.optional(".kind", str) or "normal",
    )


def _argument(record: Record) -> Argument:
    return Argument(
        offset=record.required(".offset", int),
        size=record.required(".size", int),
        value_kind=record.required(".value_kind", str),
        name=record.optional(".name", str),
        type_name=record.optional(".type_name", str),
        address_space=record.optional(".address_space", str),
        pointee_align=record.optional(".pointee_align", int),
    )

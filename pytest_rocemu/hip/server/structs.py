"""The layouts of HIP's structs."""

import ctypes
import re
from typing import Any

_TYPES: dict[str, Any] = {
    "char": ctypes.c_char,
    "float": ctypes.c_float,
    "int": ctypes.c_int32,
    "unsigned": ctypes.c_uint32,
    "word": ctypes.c_uint64,  # A pointer or a size_t.
}


def struct(name: str, members: str) -> Any:
    """A ctypes structure from text such as `int x y; word sizes[3]`. Structs may nest."""
    fields = []
    for declaration in members.split(";"):
        type_name, *declarators = declaration.split()
        for declarator in declarators:
            field, *length = re.findall(r"\w+", declarator)
            element = _TYPES[type_name]
            fields.append((field, element * int(length[0]) if length else element))
    _TYPES[name] = type(name, (ctypes.Structure,), {"_fields_": fields})
    return _TYPES[name]


Position = struct("Position", "word x y z")
Extent = struct("Extent", "word width height depth")
PitchedPointer = struct("PitchedPointer", "word pointer pitch width height")
Copy3D = struct(
    "Copy3D",
    """word source_array; Position source_at; PitchedPointer source;
    word destination_array; Position destination_at; PitchedPointer destination;
    Extent extent; int kind""",
)
PeerCopy3D = struct(
    "PeerCopy3D",
    """word source_array; Position source_at; PitchedPointer source; int source_device;
    word destination_array; Position destination_at; PitchedPointer destination;
    int destination_device; Extent extent""",
)
struct("Side2D", "word x y; int memory_type; word host device array pitch")
struct("Side3D", "word x y z level; int memory_type; word host device array pitch height")
DriverCopy2D = struct("DriverCopy2D", "Side2D source destination; word width height")
DriverCopy3D = struct("DriverCopy3D", "Side3D source destination; word width height depth")
FillParameters = struct(
    "FillParameters",
    "word destination; unsigned element_size; word height pitch; unsigned value; word width",
)
HostParameters = struct("HostParameters", "word function data")
KernelParameters = struct(
    "KernelParameters",
    "unsigned block[3]; word extra function; unsigned grid[3]; word arguments; unsigned shared",
)
LaunchConfig = struct(
    "LaunchConfig", "unsigned grid[3] block[3]; word shared stream attributes; unsigned count"
)
DriverLaunchConfig = struct(
    "DriverLaunchConfig", "unsigned grid[3] block[3] shared; word stream attributes; unsigned count"
)
DeviceLaunch = struct(
    "DeviceLaunch", "word function; unsigned grid[3] block[3]; word arguments shared stream"
)
ModuleLaunch = struct(
    "ModuleLaunch", "word function; unsigned grid[3] block[3] shared; word stream arguments"
)
LaunchAttribute = struct("LaunchAttribute", "int id padding; unsigned value[16]")
FunctionAttributes = struct(
    "FunctionAttributes",
    """int binary_version cache_mode; word constant_bytes local_bytes;
    int max_dynamic_shared max_threads registers carveout ptx_version; word shared_bytes""",
)
PointerAttributes = struct(
    "PointerAttributes", "int type device; word device_pointer host_pointer; int managed flags"
)
PoolProperties = struct(
    "PoolProperties",
    "int type handle_types location_type location; word security max_size reserved[7]",
)
AccessDescription = struct("AccessDescription", "int location_type location flags")
Location = struct("Location", "int location_type location")
AllocateParameters = struct(
    "AllocateParameters", "PoolProperties pool; word descriptions count size address"
)
AllocationProperties = struct(
    "AllocationProperties", "int type handle_types location_type location; word metadata flags"
)
MemoryOperation = struct(
    "MemoryOperation", "int type; word address value; unsigned flags; word unused[2]"
)
AccessWindow = struct("AccessWindow", "word base; int hit; float hit_ratio; int miss; word size")

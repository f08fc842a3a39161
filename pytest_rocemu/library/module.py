"""Loaded code, and launching its kernels."""

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from pytest_rocemu.device.records import Dim3, Dispatch, Resources
from pytest_rocemu.errors import KernelFault, RocemuError
from pytest_rocemu.library.arguments import Parameter, infer_parameters, pack
from pytest_rocemu.library.buffer import Buffer, Shape, checked_dtype, checked_shape
from pytest_rocemu.library.storage import Storage

if TYPE_CHECKING:
    from pytest_rocemu.library.device import Device

ParameterTypes = Mapping[str, Sequence[str | None]]

_TOO_LARGE = 1 << 62


class Module:
    """A code object on a device. `module["name"]` is a kernel; iterating gives their symbols."""

    def __init__(self, device: "Device", data: bytes, parameter_types: ParameterTypes) -> None:
        self.device = device
        self.data = data
        """The file that was loaded."""
        self._parameter_types = parameter_types
        self._handle, self._symbols = device.client.request("load", device.index, data)
        self._kernels: dict[str, Kernel] = {}

    def __getitem__(self, name: str) -> "Kernel":
        if _checked_name(name) not in self._kernels:
            facts = self.device.client.request("kernel", self._handle, name)
            source_types = self._parameter_types.get(facts["symbol"], ())
            self._kernels[name] = Kernel(self.device, facts, source_types)
        return self._kernels[name]

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except RocemuError:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return iter(self._symbols)

    def __repr__(self) -> str:
        return f"<Module with {', '.join(self._symbols) or 'no kernels'}>"

    def variable(
        self, name: str, dtype: npt.DTypeLike = np.uint8, shape: Shape | None = None
    ) -> Buffer:
        """A `__device__` or `__constant__` variable, in place; by default, all of it."""
        address, size = self.device.client.request("variable", self._handle, _checked_name(name))
        element = checked_dtype(dtype)
        if shape is None:
            shape = max(1, size // max(1, element.itemsize))
        extents = checked_shape(shape)
        if math.prod(extents) * element.itemsize > size:
            raise RocemuError(f"{name} has {size} bytes, too few for {element} of shape {extents}.")
        return Buffer(Storage(self.device.allocator, address, size, owned=False), extents, element)


class Kernel:
    def __init__(
        self, device: "Device", facts: Mapping[str, Any], source_types: Sequence[str | None]
    ) -> None:
        self.device = device
        self.name: str = facts["name"]
        self.symbol: str = facts["symbol"]
        self.resources = Resources(*facts["resources"])
        self.max_block: int = facts["max_block"]
        """The most threads that a block may have."""
        self.parameters: list[Parameter] | None = None
        """None if the code object does not list them."""
        if facts["parameters"] is not None:
            self.parameters = [Parameter(*parameter) for parameter in facts["parameters"]]
            if len(source_types) == len(self.parameters):
                self.parameters = list(map(_with_source_type, self.parameters, source_types))
        self._handle = facts["handle"]
        self._kernarg_size = facts["kernarg_size"]

    def launch(
        self,
        grid: Shape,
        block: Shape,
        args: Sequence[Any] = (),
        shared: int = 0,
        cluster: Shape = 1,
    ) -> Dispatch:
        """Run `grid` workgroups of `block` threads to the end, with `shared` bytes of extra LDS."""
        if not isinstance(args, tuple | list):
            raise RocemuError(f"args must be a tuple, such as (x,), not a {type(args).__name__}.")
        parameters, client = self.parameters, self.device.client
        if parameters is None:
            parameters = infer_parameters(self.name, args, self._kernarg_size)
        dispatch, *_ = client.events_of(
            "launch",
            self._handle,
            _extents("grid", grid),
            _extents("block", block),
            _whole_number("shared", shared),
            _extents("cluster", cluster),
            pack(self.name, parameters, args, client),
        )
        assert isinstance(dispatch, Dispatch)
        if dispatch.fault:
            raise KernelFault(dispatch.fault)
        return dispatch

    def __repr__(self) -> str:
        return f"<Kernel {self.name}>"


def _with_source_type(parameter: Parameter, source_type: str | None) -> Parameter:
    return parameter._replace(type=parameter.type or source_type)


def _checked_name(name: str) -> str:
    if not isinstance(name, str):
        raise RocemuError(f"Kernels and variables are found by name, not by {name!r}.")
    return name


def _whole_number(name: str, value: Any) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise RocemuError(f"{name} takes whole numbers, not {value!r}. Divide with //.") from None
    if abs(number) > _TOO_LARGE:
        raise RocemuError(f"{name} is far too large: {number}")
    return number


def _extents(name: str, value: Any) -> Dim3:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if not isinstance(value, tuple | list):
        return _whole_number(name, value), 1, 1
    if not 1 <= len(value) <= 3:
        raise RocemuError(f"{name} is a number, or a tuple of 1 to 3 of them: {value!r}")
    x, y, z, *_ = (*(_whole_number(name, extent) for extent in value), 1, 1)
    return x, y, z

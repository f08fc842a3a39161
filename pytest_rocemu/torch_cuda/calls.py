"""An operator as its schema describes it, and one call of it."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from pytest_rocemu.torch_cuda import internals, shim

# Beside the pointwise ones, these take a CPU tensor of no dimensions as a number.
_TAKE_NUMBERS = {
    *("fill", "masked_fill", "index_fill", "_index_put_impl", "where", "floor_divide", "rsub"),
    *("__lshift__", "__rshift__", "__ilshift__", "__irshift__", "heaviside", "complex", "polar"),
    *("mse_loss", "_fused_adam", "_fused_adamw", "_fused_sgd", "_fused_adagrad", "gcd", "lcm"),
}
# Arguments that may stay on the host.
_FROM_THE_HOST = {"indices": ("index", "_index_put_impl"), "lengths": ("_ctc_loss",)}
_NUMBER_TYPES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.cdouble}


class Operator:
    def __init__(self, overload: internals.OpOverload) -> None:
        schema = internals.schema_of(overload)
        self.overload = overload
        self.name: str = schema.name
        self.base: str = self.name.partition("::")[2]
        """Without the mark of an operator that works in place."""
        if not self.base.endswith("__"):
            self.base = self.base.removesuffix("_")
        self.parameters = schema.arguments
        self.names: list[str] = [parameter.name for parameter in self.parameters]
        self.written = [i for i, parameter in enumerate(self.parameters) if parameter.is_write]
        self.outputs = [i for i, parameter in enumerate(self.parameters) if parameter.is_out]
        self.returns_written = bool(schema.returns) and all(r.alias_info for r in schema.returns)
        self.is_random = torch.Tag.nondeterministic_seeded in overload.tags
        self.positional = sum(not parameter.kwarg_only for parameter in self.parameters)
        self.defaults = list(map(_default_of, self.parameters))
        self.tensors = [i for i, p in enumerate(self.parameters) if "Tensor" in str(p.type)]

    @functools.cached_property
    def takes_numbers(self) -> bool:
        packet = getattr(torch.ops.aten, self.base, self.overload.overloadpacket)
        is_pointwise = any(
            torch.Tag.pointwise in getattr(packet, n).tags for n in packet.overloads()
        )
        return is_pointwise or self.base in _TAKE_NUMBERS or self.base.startswith("special_")

    def bind(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """A value for each parameter. A number that stands for a tensor is made one again."""
        given = len(args)
        values: list[Any] = [*args, *map(kwargs.get, self.names[given:], self.defaults[given:])]
        for index in self.tensors:
            if (dtype := _NUMBER_TYPES.get(type(values[index]))) is not None:
                values[index] = as_tensor(values[index], dtype)
        return values

    def __call__(self, values: Sequence[Any], through: Callable[..., Any] | None = None) -> Any:
        named = zip(self.names[self.positional :], values[self.positional :], strict=True)
        return (through or self.overload)(*values[: self.positional], **dict(named))

    def tensors_in(self, values: Sequence[Any]) -> Iterator[tuple[int, torch.Tensor]]:
        for index in self.tensors:
            value = values[index]
            for each in value if isinstance(value, list | tuple) else (value,):
                if each is not None:
                    yield index, each

    def mapped(self, values: Sequence[Any], change: Callable[[torch.Tensor], Any]) -> list[Any]:
        changed = list(values)
        for index in self.tensors:
            if isinstance(value := values[index], list | tuple):
                changed[index] = [each if each is None else change(each) for each in value]
            elif value is not None:
                changed[index] = change(value)
        return changed

    def placed(self, values: Sequence[Any], device: str) -> list[Any]:
        """For an operator that makes a tensor on the device that it is told."""
        return [device if n == "device" else v for n, v in zip(self.names, values, strict=True)]

    def written_result(self, values: Sequence[Any]) -> Any:
        """`add_` and `add(out=...)` return the very tensors that they write."""
        written = [values[index] for index in self.outputs or self.written[:1]]
        return written[0] if len(written) == 1 else tuple(written)

    def device_of(self, values: Sequence[Any]) -> torch.device:
        """It refuses tensors on different devices, as a GPU's kernel does."""
        __tracebackhide__ = True
        devices = {
            tensor.device: None
            for index, tensor in self.tensors_in(values)
            if not (tensor.is_cpu and self._may_be_on_the_host(index, tensor))
        }
        if len(devices) > 1:
            first, second, *_ = devices
            raise RuntimeError(
                "Expected all tensors to be on the same device, but found at least two devices, "
                f"{first} and {second}! (in {self.name})"
            )
        if "device" in self.names and (told := values[self.names.index("device")]):
            return torch.device("cuda", shim.device() if told.index is None else told.index)
        return next(iter(devices), None) or torch.device("cuda", shim.device())

    def _may_be_on_the_host(self, index: int, tensor: torch.Tensor) -> bool:
        if index in self.written:
            return False
        if not tensor.ndim and self.takes_numbers:
            return True
        return self.base in _FROM_THE_HOST.get(self.names[index].rpartition("_")[2], ())


def _default_of(parameter: Any) -> Any:
    """A schema gives these as numbers, and has only one such default for each."""
    value = parameter.default_value
    named = {"dtype": torch.int64, "memory_format": torch.contiguous_format}
    return value if value is None else named.get(parameter.name, value)


def as_tensor(number: complex, dtype: torch.dtype) -> torch.Tensor:
    """Like the number, it does not raise the type of a result."""
    if dtype is torch.int64 and isinstance(number, int) and number >= 1 << 63:
        dtype = torch.uint64
    tensor = torch.scalar_tensor(number, dtype=dtype, device="cpu")
    shim.mark_as_number(internals.implementation_of(tensor))
    return tensor


@functools.cache
def operator_named(name: str) -> Operator:
    return Operator(internals.find_operator(name))

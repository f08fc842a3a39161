"""IREE's runtime, as the process of `serving` holds it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import iree.runtime as rt
import numpy as np

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.frontends.iree import elements, internals
from pytest_rocemu.frontends.iree.judges import Judges
from pytest_rocemu.frontends.iree.messages import CheckResult, Resident
from pytest_rocemu.frontends.iree.references import Rules
from pytest_rocemu.frontends.iree.transfers import Transfers

# By their letters in a calling convention.
_KINDS = {"r": "a tensor", "i": "an i32", "I": "an i64", "f": "an f32", "F": "an f64"}
_INTEGER_BITS = {"i": 32, "I": 64}


class Runner:
    """Modules and arrays, by handle."""

    def __init__(self, flags: Iterable[str]) -> None:
        rt.flags.parse_flags(*flags)
        self._instance = rt.VmInstance()
        self._device = rt.get_driver("hip").create_default_device()
        self._hal = rt.create_hal_module(self._instance, self._device)
        self._transfers = Transfers(self._device)
        self._judges = Judges(self._transfers)
        self._objects: dict[int, Any] = {}
        self._handles = 0
        self._empty_results: list[rt.HalBufferView] = []

    def load(self, data: Sequence[bytes], parameters: Mapping[str, Any]) -> tuple[int, list[str]]:
        """The last module may import from the others."""
        *imports, module = (rt.VmModule.copy_buffer(self._instance, each) for each in data)
        providers = [_index(source).create_provider(scope=s) for s, source in parameters.items()]
        files = rt.create_io_parameters_module(self._instance, *providers)
        context = rt.VmContext(
            self._instance, [files, self._hal, *self._judges.modules, *imports, module]
        )
        names = [name for name in module.function_names if name not in ("__init", "__deinit")]
        return self._keep((module, context)), names

    def call(
        self, handle: int, name: str, arguments: list[Any], download: bool, rules: Rules
    ) -> tuple[list[Any], list[CheckResult]]:
        module, context = self._objects[handle]
        function = module.lookup_function(name)
        kinds = internals.parameter_kinds(function)
        if len(arguments) != len(kinds):
            raise RocemuError(f"{name} expected {len(kinds)} arguments, not {len(arguments)}")
        inputs, outputs = rt.VmVariantList(len(arguments)), rt.VmVariantList(1)
        for place, (argument, kind) in enumerate(zip(arguments, kinds, strict=True), start=1):
            if not self._push(inputs, argument, kind):
                given = argument if isinstance(argument, int | float) else "a tensor"
                raise RocemuError(f"argument {place} of {name} is {_KINDS[kind]}, not {given}")
        checks, self._judges.rules = self._judges.start_call(), rules
        context.invoke(function, inputs, outputs)
        return self._results(outputs, download), checks

    def upload(self, array: np.ndarray) -> Resident:
        return self._resident(self._transfers.upload(array))

    def download(self, handle: int) -> np.ndarray:
        return self._transfers.download(self._objects[handle])

    def release(self, handles: Iterable[int]) -> None:
        for handle in handles:
            self._objects.pop(handle, None)

    def reset(self) -> None:
        self._objects.clear()
        self._device.allocator.trim()

    def _push(self, inputs: rt.VmVariantList, argument: Any, kind: str) -> bool:
        """False if it is not of that kind. IREE itself would take the bits as they are."""
        bits = _INTEGER_BITS.get(kind)
        if kind == "r" and isinstance(argument, Resident):
            inputs.push_ref(self._objects[argument.handle].ref)
        elif kind == "r" and isinstance(argument, np.ndarray):
            inputs.push_ref(self._transfers.upload(argument).ref)
        elif kind in "fF" and isinstance(argument, int | float):
            inputs.push_float(float(argument))
        elif bits and isinstance(argument, int) and -(1 << bits - 1) <= argument < 1 << bits:
            inputs.push_int(argument - (1 << bits) if argument >= 1 << bits - 1 else argument)
        else:
            return False
        return True

    def _keep(self, value: object) -> int:
        self._handles += 1
        self._objects[self._handles] = value
        return self._handles

    def _resident(self, view: rt.HalBufferView) -> Resident:
        dtype = elements.dtype_of(int(view.element_type))
        return Resident(self._keep(view), tuple(view.shape), dtype)

    def _results(self, values: rt.VmVariantList, download: bool) -> list[Any]:
        results = []
        for value in map(values.get_variant, range(len(values))):
            if isinstance(value, rt.VmRef):
                if value.isinstance(rt.HalBufferView):
                    view = value.deref(rt.HalBufferView)
                    if not view.byte_length:  # IREE's HIP driver hangs when it frees one.
                        self._empty_results.append(view)
                    value = self._transfers.download(view) if download else self._resident(view)
                elif value.isinstance(rt.VmVariantList):
                    value = self._results(value.deref(rt.VmVariantList), download)
                else:
                    raise RocemuError(f"it returns {value}; return tensors or scalars")
            results.append(value)
        return results


def _index(source: str | Mapping[str, np.ndarray]) -> rt.ParameterIndex:
    index = rt.ParameterIndex()
    if isinstance(source, str):
        index.load(source)
    else:
        for name, array in source.items():
            index.add_buffer(name, elements.to_bytes(array))
    return index

"""The process that holds IREE's runtime: `python -m ...runner SOCKET_FD [RUNTIME_FLAGS]`."""

import fcntl
import os
import pickle
import re
import signal
import socket
import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import iree.runtime as rt
import numpy as np

from pytest_rocemu.errors import OutOfMemory, RocemuError
from pytest_rocemu.frontends.iree import elements, expectations, internals
from pytest_rocemu.frontends.iree.messages import (
    FIRST_MARKER,
    MAX_MARKERS,
    CheckResult,
    Resident,
    send,
)

_HOST_MEMORY = rt.MemoryType.HOST_LOCAL | rt.MemoryType.DEVICE_VISIBLE
_IREE_INTERNALS = re.compile(
    r"^.*?\.cc?:\d+: |; while (invoking native|calling import).*", re.DOTALL
)
_STAGING = rt.BufferUsage.TRANSFER_TARGET | rt.BufferUsage.MAPPING_SCOPED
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
        self._check = self._check_module()
        self._objects: dict[int, Any] = {}
        self._handles = 0
        self._empty_results: list[rt.HalBufferView] = []
        self._checks: list[CheckResult] = []
        self._announced: deque[int] = deque()

    def load(self, data: bytes, parameters: Mapping[str, Any]) -> tuple[int, list[str]]:
        module = rt.VmModule.copy_buffer(self._instance, data)
        providers = [_index(source).create_provider(scope=s) for s, source in parameters.items()]
        files = rt.create_io_parameters_module(self._instance, *providers)
        context = rt.VmContext(self._instance, [files, self._hal, self._check, module])
        names = [name for name in module.function_names if name not in ("__init", "__deinit")]
        return self._keep((module, context)), names

    def call(
        self, handle: int, name: str, arguments: list[Any], download: bool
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
        self._checks, self._announced = [], deque()
        context.invoke(function, inputs, outputs)
        return self._results(outputs, download), self._checks

    def upload(self, array: np.ndarray) -> Resident:
        return self._resident(self._upload(array))

    def download(self, handle: int) -> np.ndarray:
        return self._download(self._objects[handle])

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
            inputs.push_ref(self._upload(argument).ref)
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
                if view := value.deref(rt.HalBufferView, True):
                    if not view.byte_length:  # IREE's HIP driver hangs when it frees one.
                        self._empty_results.append(view)
                    value = self._download(view) if download else self._resident(view)
                elif value.isinstance(rt.VmVariantList):
                    value = self._results(value.deref(rt.VmVariantList), download)
                else:
                    raise RocemuError(f"it returns {value}; return tensors or scalars")
            results.append(value)
        return results

    def _upload(self, array: np.ndarray) -> rt.HalBufferView:
        element_type = elements.element_type_of(array.dtype)
        data = elements.to_bytes(array)
        # Kernels read whole words, and IREE's HIP allocator does not round sizes up.
        if padding := -data.size % 4 or 4 * (not data.size):
            data = np.pad(data, (0, padding))
        buffer = self._device.allocator.allocate_buffer_copy(
            rt.MemoryType.DEVICE_LOCAL, rt.BufferUsage.DEFAULT, self._device, data
        )
        return rt.HalBufferView(buffer, array.shape, element_type)

    def _download(self, view: rt.HalBufferView) -> np.ndarray:
        dtype, shape = elements.dtype_of(int(view.element_type)), tuple(view.shape)
        if 0 in shape:
            return np.empty(shape, dtype)
        source = view.get_buffer()
        size = source.byte_length()
        staging = self._device.allocator.allocate_buffer(_HOST_MEMORY, _STAGING, size)
        copied = self._device.create_semaphore(0)
        self._device.queue_copy(source, staging, [], [(copied, 1)])
        copied.wait(1)
        mapping = staging.map()
        return elements.from_bytes(mapping.asarray([size], np.dtype("u1")), shape, dtype).copy()

    def _check_module(self) -> rt.VmModule:
        """The wheel has none, and without one every check is silently left out."""

        def record(failure: str | None) -> None:
            # The compiler may move several markers ahead of their checks.
            number = self._announced.popleft() if self._announced else None
            self._checks.append(CheckResult(number, failure))

        def expect_true(state: object, value: int) -> None:
            if 0 <= value - FIRST_MARKER < MAX_MARKERS:
                self._announced.append(value - FIRST_MARKER)
            else:
                record(None if value else "got 0, expected true")

        def expect_false(state: object, value: int) -> None:
            record(f"got {value}, expected false" if value else None)

        def on_host(compare: Callable[..., str | None]) -> Callable[..., None]:
            def check(state: object, device: object, *operands: Any) -> None:
                views = [o.deref(rt.HalBufferView) for o in operands if isinstance(o, rt.VmRef)]
                record(compare(*map(self._download, views), *operands[len(views) :]))

            return check

        interface = rt.PyModuleInterface("check", lambda interface: object())
        interface.export("expect_true", "0i_v", expect_true)
        interface.export("expect_false", "0i_v", expect_false)
        interface.export("expect_all_true", "0rr_v", on_host(expectations.expect_all_true))
        interface.export("expect_eq", "0rrr_v", on_host(expectations.expect_eq))
        interface.export("expect_almost_eq", "0rrrff_v", on_host(expectations.expect_almost_eq))
        return interface.create()


def _index(source: str | Mapping[str, np.ndarray]) -> rt.ParameterIndex:
    index = rt.ParameterIndex()
    if isinstance(source, str):
        index.load(source)
    else:
        for name, array in source.items():
            index.add_buffer(name, elements.to_bytes(array))
    return index


def _die_with_parent() -> None:
    """Have the kernel send SIGIO when stdin closes. IREE may block while it holds the GIL."""
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    fcntl.fcntl(sys.stdin, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(sys.stdin, fcntl.F_SETFL, os.O_ASYNC)


def main() -> None:
    _die_with_parent()
    stream = socket.socket(fileno=int(sys.argv[1])).makefile("rwb")
    runner = Runner(sys.argv[2:])
    while stream.peek(1):
        released, method, *arguments = pickle.load(stream)
        runner.release(released)
        try:
            reply = getattr(runner, method)(*arguments)
        except Exception as error:
            kind = OutOfMemory if "hipErrorOutOfMemory" in str(error) else RocemuError
            reply = kind(f"IREE cannot {method} that: {_IREE_INTERNALS.sub('', str(error))}")
        send(stream, reply)
        arguments = reply = None
    os._exit(0)


if __name__ == "__main__":
    main()

"""An emulated GPU as IREE's runtime sees it, with its modules, functions and arrays."""

import dataclasses
import os
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import numpy.typing as npt

from pytest_rocemu.checks.suppressions import read_suppressions
from pytest_rocemu.device.events import Event
from pytest_rocemu.device.records import KEPT_DISPATCHES, Dispatch
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.frontends.iree.compiler import CompiledModule, Mlir, compile_mlir, read_module
from pytest_rocemu.frontends.iree.elements import host_array
from pytest_rocemu.frontends.iree.messages import CheckResult, Resident
from pytest_rocemu.frontends.iree.process import RunnerProcess, give_back, take_runner
from pytest_rocemu.frontends.iree.references import Rules
from pytest_rocemu.runtime.surroundings import prepare
from pytest_rocemu.runtime.trace import Trace
from pytest_rocemu.targets import Target, find_target
from pytest_rocemu.toolchain.flags import split_flags

Parameters = Mapping[str, Mapping[str, npt.ArrayLike] | str | os.PathLike[str]]
"""By scope: arrays by name, or the path of an `.irpa`, `.safetensors` or `.gguf` file."""


class CheckFailed(RocemuError, AssertionError):
    """A `check.expect_*` operation failed, or did not run."""


_KNOWN_RACES = Path(__file__).with_name("known_races.txt")


class IreeDevice:
    """One GPU behind IREE's HIP driver. Closing it releases its modules and arrays.

    `runtime_flags` are IREE's, such as `--hip_use_streams=false`. `folder` is where source files
    are looked for first. The other options are those of `Device`. After a `KernelFault` the device
    stays usable, but its arrays are lost and its modules start afresh.
    """

    def __init__(
        self,
        target: str | os.PathLike[str] | Target,
        *,
        runtime_flags: str | Iterable[str] = (),
        folder: str | os.PathLike[str] = ".",
        lockstep: bool = False,
        on_dispatch: Callable[[Dispatch], object] | None = None,
        **options: Any,
    ) -> None:
        self.target = find_target(target)
        self.dispatches: list[Dispatch] = []
        """The latest launches, oldest first. A call's are all here when it returns."""
        settings, self.recorder = prepare(self.target, 1, options, on_dispatch)
        self._chosen = settings
        known_races = read_suppressions([_KNOWN_RACES, *["race *"] * lockstep])
        adapted = dataclasses.replace(
            settings.options,
            # Like a Device's buffers, IREE's are freed for the user.
            sanitize=tuple(name for name in settings.options.sanitize if name != "leak"),
            suppress=settings.options.suppress + known_races,
        )
        self._settings = settings._replace(options=adapted), tuple(split_flags(runtime_flags))
        self._folder = folder
        self._launches = 0
        self._lock = threading.RLock()
        self._runner: RunnerProcess | None = take_runner(*self._settings)

    def compile(
        self, source: Mlir, *, flags: str | Iterable[str] = (), parameters: Parameters | None = None
    ) -> "IreeModule":
        """Compile a file, MLIR text or MLIR bytecode (cached), and load the result."""
        __tracebackhide__ = True
        compiled = compile_mlir(source, self.target, flags=flags, folder=self._folder)
        return self.load(compiled, parameters=parameters)

    def load(
        self,
        module: CompiledModule | bytes | str | os.PathLike[str],
        *,
        parameters: Parameters | None = None,
    ) -> "IreeModule":
        """Load a compiled module or a `.vmfb` file, upload its weights and run its initializers."""
        __tracebackhide__ = True
        return IreeModule(self, read_module(module, self.target), parameters or {})

    def to_device(self, array: npt.ArrayLike) -> "IreeArray":
        """A copy of `array` that stays on the device, to pass to any number of calls."""
        with self._lock:
            runner = self._current()
            return IreeArray(self, runner, self._request(runner, "upload", host_array(array)))

    @property
    def trace(self) -> Trace | None:
        """The calls, kernels and copies of IREE's runtime so far, if it was opened with `trace`."""
        return self.recorder.whole_trace

    @property
    def emulator_pid(self) -> int:
        with self._lock:
            return self._current().emulator_pid

    def close(self) -> None:
        with self._lock:
            runner, self._runner = self._runner, None
            if runner:
                give_back(runner)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        if runner := getattr(self, "_runner", None):
            runner.stop()

    def __repr__(self) -> str:
        return f"<IreeDevice {self.target.name}{'' if self._runner else ', closed'}>"

    def _current(self) -> RunnerProcess:
        if not self._runner:
            raise RocemuError(
                "This device is closed, and its arrays and modules went with it. "
                "Copy results out with .numpy() before it closes."
            )
        if not self._runner.alive:
            self._runner.stop()
            self._runner = take_runner(*self._settings)
        return self._runner

    def _request(self, runner: RunnerProcess, *request: Any) -> Any:
        __tracebackhide__ = True
        return runner.request(self._record, *request)

    def _record(self, events: Sequence[Event]) -> None:
        for dispatch in (event for event in events if isinstance(event, Dispatch)):
            self._launches += 1
            dispatch.id = self._launches  # The runner may have had earlier users.
            self.dispatches.append(dispatch)
        del self.dispatches[:-KEPT_DISPATCHES]
        self.recorder.take(events)


class IreeArray:
    """A tensor in device memory, which is freed with this object."""

    def __init__(self, device: IreeDevice, runner: RunnerProcess, resident: Resident) -> None:
        self.device = device
        self.shape = resident.shape
        self.dtype: np.dtype = resident.dtype
        self._runner, self._resident = runner, resident
        _release_with(self, runner, resident.handle)

    def numpy(self) -> np.ndarray:
        """A copy on the host."""
        with self.device._lock:
            handle = self._resident_on(self.device._current()).handle
            return self.device._request(self._runner, "download", handle)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"<IreeArray {self.dtype} {self.shape}>"

    def _resident_on(self, runner: RunnerProcess) -> Resident:
        if runner is not self.device._current():
            raise RocemuError("This array is on another device. Pass its .numpy() instead.")
        if runner is not self._runner:
            raise RocemuError("This array was lost when a kernel faulted. Upload it again.")
        return self._resident


class IreeModule:
    """A loaded module. `module["name"]` is a function."""

    def __init__(
        self,
        device: IreeDevice,
        compiled: CompiledModule,
        parameters: Parameters,
        imports: Sequence[CompiledModule] = (),
    ) -> None:
        __tracebackhide__ = True
        self.device = device
        self.compiled = compiled
        self.function_names: list[str] = []
        self._data = [each.data for each in (*imports, compiled)]
        self._parameters = {scope: _parameter_source(parameters[scope]) for scope in parameters}
        self._runner: RunnerProcess | None = None
        self._handle = 0
        with device._lock:
            self._handle_on(device._current())

    def __getitem__(self, name: str) -> "IreeFunction":
        if name not in self.function_names:
            known = ", ".join(self.function_names) or "none"
            raise RocemuError(f"The module has no public function {name!r}. It has: {known}.")
        return IreeFunction(self, name)

    def _handle_on(self, runner: RunnerProcess) -> int:
        __tracebackhide__ = True
        if runner is not self._runner:
            request = "load", self._data, self._parameters
            self._handle, self.function_names = self.device._request(runner, *request)
            self._runner = runner
            _release_with(self, runner, self._handle)
        return self._handle


class IreeFunction:
    """Arguments are NumPy arrays, `IreeArray`s and scalars. Several results come as a tuple."""

    def __init__(self, module: IreeModule, name: str) -> None:
        self.module = module
        self.name = name

    def __call__(self, *arguments: Any) -> Any:
        """Run to the end. Tensors come back as NumPy arrays."""
        __tracebackhide__ = True
        return self._checked(*self.invoke(arguments, download=True))

    def on_device(self, *arguments: Any) -> Any:
        """Run to the end. Tensors stay on the device, as `IreeArray`s."""
        __tracebackhide__ = True
        return self._checked(*self.invoke(arguments, download=False))

    def invoke(
        self, arguments: Iterable[Any], *, download: bool, rules: Rules | None = None
    ) -> tuple[list[Any], list[CheckResult]]:
        """The list of results, and the checks that ran, whether or not they held."""
        __tracebackhide__ = True
        device = self.module.device
        with device._lock:
            runner = device._current()
            given = list(arguments)  # Keeps the device arrays alive.
            sent = [_argument(value, runner) for value in given]
            request = (
                "call",
                self.module._handle_on(runner),
                self.name,
                sent,
                download,
                rules or Rules(),
            )
            results, checks = device._request(runner, *request)

        def adopt(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(adopt, value))
            return IreeArray(device, runner, value) if isinstance(value, Resident) else value

        return adopt(results), checks

    def _checked(self, results: list[Any], checks: list[CheckResult]) -> Any:
        __tracebackhide__ = True
        for count, check in enumerate(checks, start=1):
            if check.failure:
                raise CheckFailed(f"Check {count} of {self.name} failed: {check.failure}")
        return results[0] if len(results) == 1 else tuple(results) or None


def _release_with(owner: object, runner: RunnerProcess, handle: int) -> None:
    weakref.finalize(owner, lambda: runner.released.append(handle)).atexit = False


def _argument(value: Any, runner: RunnerProcess) -> Any:
    if isinstance(value, IreeArray):
        return value._resident_on(runner)
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    return float(value) if isinstance(value, float | np.floating) else host_array(value)


def _parameter_source(source: object) -> str | dict[str, np.ndarray]:
    if isinstance(source, Mapping):
        return {name: host_array(array) for name, array in source.items()}
    if isinstance(source, str | os.PathLike):
        return os.path.abspath(source)
    raise RocemuError("parameters maps each scope to a file or a dict: {'model': {'w': array}}.")

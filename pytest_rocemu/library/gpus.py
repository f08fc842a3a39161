"""The GPUs that Triton and PyTorch find in a process, and which they are at the moment."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Sequence
from typing import Any, Self

from pytest_rocemu.hip.visibility import VISIBILITY_VARIABLES, visible_gpus
from pytest_rocemu.library.device import Device
from pytest_rocemu.library.machine import Machine
from pytest_rocemu.library.module import Kernel
from pytest_rocemu.patching import stacked
from pytest_rocemu.runtime import journal
from pytest_rocemu.runtime.client import Conversation, Venue
from pytest_rocemu.runtime.options import Options
from pytest_rocemu.runtime.recorder import OnDispatch
from pytest_rocemu.runtime.settings import Settings
from pytest_rocemu.runtime.surroundings import prepare
from pytest_rocemu.targets import Target


class Gpus:
    """Their device is opened by the first launch. Frameworks number them by *ordinals*."""

    def __init__(self, target: Target, gpus: int = 1, **options: Any) -> None:
        """`options` are those of `Device`."""
        self.target, self._gpus = target, gpus
        self._on_dispatch: OnDispatch | None = options.pop("on_dispatch", None)
        self._given = options
        self._devices: list[Device] = []
        self._kernels: dict[tuple[object, int], Kernel] = {}
        self._lock = threading.Lock()

    @property
    def indices(self) -> Sequence[int]:
        """The emulator's numbers, by ordinal."""
        return range(self._gpus)

    @functools.cached_property
    def options(self) -> Options:
        return Options(**self._given)

    @property
    def is_traced(self) -> bool:
        return self.options.trace or journal.wants("trace")

    @property
    def loaded_kernels(self) -> int:
        return len(self._kernels)

    def device(self, ordinal: int) -> Device:
        with self._lock:
            if not self._devices:
                first = self.open()
                self._devices = [first, *map(first.sibling, range(1, self._gpus))]
        return self._devices[self.indices[ordinal]]

    def kernel(self, key: object, ordinal: int, load: Callable[[Device], Kernel]) -> Kernel:
        """Each is loaded once on each GPU."""
        if (key, ordinal) not in self._kernels:
            self._kernels[key, ordinal] = load(self.device(ordinal))
        return self._kernels[key, ordinal]

    def open(self, socket_path: str | None = None) -> Device:
        """A new device for them all, in this process's emulator or in the one with that socket."""
        prepared = prepare(self.target, self._gpus, self._given, self._on_dispatch)
        return Device.opened(*prepared, Venue(socket_path) if socket_path else None)

    def close(self) -> None:
        """The next launch would open them anew."""
        if self._devices:
            self._devices[0].close()
        self._devices, self._kernels = [], {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class GivenGpus(Gpus):
    """Devices of one client that their owner has opened, and will close."""

    def __init__(self, devices: Sequence[Device]) -> None:
        target, gpus, options = devices[0].settings
        super().__init__(target, gpus, **vars(options))
        self._chosen = devices

    @property
    def indices(self) -> Sequence[int]:
        return [device.index for device in self._chosen]

    def device(self, ordinal: int) -> Device:
        return self._chosen[ordinal]


class InheritedGpus(Gpus):
    """A child's. Under `rocemu run` they have its options, and it hears of their launches."""

    def __init__(self, machine: Machine) -> None:
        super().__init__(machine.target, machine.gpus)
        self._socket_path = os.environ.get("ROCEMU_SOCKET")
        self._session = int(os.environ.get("ROCEMU_SESSION") or 0)
        self._settled: Sequence[int] | None = None

    @property
    def indices(self) -> Sequence[int]:
        """A program may set the variables until it first uses a GPU."""
        if self._settled is not None:
            return self._settled
        variables = [os.environ.get(name) for name in VISIBILITY_VARIABLES]
        return visible_gpus(self.target, self._gpus, variables)

    @functools.cached_property
    def options(self) -> Options:
        self._settled = self.indices
        if not self._session:
            return Options()
        asking = Conversation(("settings", self._session), self.target, self._socket_path)
        with contextlib.closing(asking.channel):
            return Settings.from_message(asking.greeting()[0]).options

    def open(self, socket_path: str | None = None) -> Device:
        self._given = vars(self.options)
        if not (self._session and self._socket_path):
            return super().open(socket_path)
        # A profiler gets the launches from the journal, and must not get them twice.
        venue = Venue(self._socket_path, self._session, tells_all=not journal.is_inherited())
        return Device.opened(*prepare(self.target, self._gpus, self._given, None), venue)


_in_use: list[Gpus] = []


def current_gpus() -> Gpus | None:
    return _in_use[-1] if _in_use else None


def use_by_default(gpus: Gpus) -> None:
    _in_use.insert(0, gpus)


def in_use(gpus: Gpus) -> contextlib.AbstractContextManager[None]:
    return stacked(_in_use, gpus)

"""A `TorchDevice`'s cuda devices, whose launches join the records of its compiled code."""

from collections.abc import Callable, Sequence

from pytest_rocemu.device.events import Call, Copy, Event, MemoryEvent
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.library.device import Device
from pytest_rocemu.library.gpus import Gpus
from pytest_rocemu.runtime.client import Venue
from pytest_rocemu.runtime.recorder import Recorder
from pytest_rocemu.runtime.settings import Settings

# Beyond those of IREE's runtime, which has the same trace.
_FIRST_CORRELATION = 1 << 32

Record = Callable[[Sequence[Event]], None]


class SharedGpus(Gpus):
    def __init__(self, settings: Settings, record: Record, owner: Recorder) -> None:
        super().__init__(settings.target, settings.gpus, **vars(settings.options))
        self._settings, self._record, self._owner = settings, record, owner

    def open(self, socket_path: str | None = None) -> Device:
        recorder = _Forwarder(self._record, self._owner)
        return Device.opened(self._settings, recorder, Venue(socket_path) if socket_path else None)


class _Forwarder(Recorder):
    def __init__(self, record: Record, owner: Recorder) -> None:
        super().__init__(None, None, None, keeps_trace=False)
        self._record = record
        self.note_operator = owner.note_operator  # type: ignore[method-assign]

    def take(self, events: Sequence[Event]) -> None:
        super().take(events)
        self._record(list(map(_renumbered, events)))


def _renumbered(event: Event) -> Event:
    if isinstance(event, Dispatch) and event.correlation:
        event.correlation += _FIRST_CORRELATION
    elif isinstance(event, Call | Copy | MemoryEvent):
        return event._replace(correlation=event.correlation + _FIRST_CORRELATION)
    return event

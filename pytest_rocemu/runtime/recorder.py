"""The client's end of the stream of events."""

from collections.abc import Callable, Sequence

from pytest_rocemu.device.events import Emit, Event, Finding
from pytest_rocemu.device.records import Dispatch
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime import journal
from pytest_rocemu.runtime.trace import Trace

OnDispatch = Callable[[Dispatch], object]


class Recorder:
    def __init__(
        self,
        listener: Emit | None,
        on_dispatch: OnDispatch | None,
        writer: journal.Writer | None,
        *,
        keeps_trace: bool,
    ) -> None:
        self.keep: OnDispatch | None = None
        """Its owner's, which hears of each dispatch before the others do."""
        self._listener, self._on_dispatch, self._journal = listener, on_dispatch, writer
        self._traced: list[Event] | None = [] if keeps_trace else None

    def take(self, events: Sequence[Event]) -> None:
        """If a listener raises, the first error comes out once all the events are delivered."""
        if self._journal and events:
            self._journal.append(events)
        if self._traced is not None:
            self._traced += events
        errors = []
        for event in events:
            try:
                self._deliver(event)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _deliver(self, event: Event) -> None:
        if isinstance(event, Dispatch) and self.keep:
            self.keep(event)
        if self._listener:
            self._listener(event)
        if isinstance(event, Dispatch) and self._on_dispatch:
            self._on_dispatch(event)

    def note_operator(
        self, backend: str, scopes: Sequence[journal.Scope], dispatches: Sequence[Dispatch]
    ) -> None:
        """Tell a profiler which of a framework's operators launched these."""
        if self._journal:
            self._journal.append_operator(backend, scopes, [each.id for each in dispatches])

    @property
    def trace(self) -> Trace | None:
        return None if self._traced is None else Trace(self._traced)

    @property
    def whole_trace(self) -> Trace | None:
        """For a client that has no other way to learn that its trace was cut off."""
        for event in self._traced or ():
            if isinstance(event, Finding) and event.check == "trace":
                raise RocemuError(event.report)
        return self.trace

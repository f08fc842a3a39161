"""The calls of a program that failed, and which of them fail its run whatever its exit status."""

from collections import Counter

from pytest_rocemu.device import events
from pytest_rocemu.hip.build import error_table
from pytest_rocemu.hip.server.status import Status

_MOST_KINDS = 1000


class FailedCalls:
    def __init__(self, emit: events.Emit) -> None:
        self._counts: Counter[str] = Counter()
        self._emit = emit
        self._unsupported: set[str] = set()
        self._unfetched: dict[tuple[int, Status], str] = {}

    def note(self, call: str, error: str, explanation: str) -> str:
        """Returns its description."""
        text = f"{call} returned {error}" + f": {explanation}" * bool(explanation)
        if text in self._counts or len(self._counts) < _MOST_KINDS:
            self._counts[text] += 1
        return text

    def note_unsupported(self, call: str, explanation: str) -> None:
        """A GPU would have done it, so the program now takes another path than it would there."""
        if (report := f"{call}: {explanation}") not in self._unsupported:
            self._unsupported.add(report)
            self._emit(events.Finding("unsupported", report))

    def note_refused_launch(self, thread: int, status: Status, description: str) -> None:
        """`<<<>>>` drops the status, so only the thread's last error can tell the program."""
        self._unfetched.setdefault((thread, status), description)

    def note_fetched(self, thread: int, status: Status) -> None:
        self._unfetched.pop((thread, status), None)

    def report_end(self) -> None:
        descriptions, self._unfetched = dict.fromkeys(self._unfetched.values()), {}
        for description in descriptions:
            report = (
                f"A kernel never ran, and the program never asked why: {description}\n"
                "Correct the launch, and check hipGetLastError() after it."
            )
            self._emit(events.Finding("launch", report))
        counts, self._counts = dict(self._counts), Counter()
        self._emit(events.FailedCalls(counts))


def error_name(status: Status) -> str:
    return next(name for code, name, _ in error_table() if int(code) == status)

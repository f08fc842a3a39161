"""How long streams hold their work back, so that a program which fails to wait is not lucky."""

import time

MOMENT_SECONDS = 0.1
_SHORTEST_MOMENT = 0.0005
_LONGEST_HOLD = 20  # in moments
_LAPSES_THAT_HALVE = 8


class Hold:
    """Work is held until the program has been silent for a moment, as one that polls memory is.

    Each time that happens, the moment gets shorter: such a program loses little time in all.
    """

    def __init__(self) -> None:
        self._callers: set[object] = set()
        self._silent_since = 0.0
        self._lapses = 0

    def enter(self, caller: object) -> None:
        self._callers.add(caller)

    def leave(self, caller: object) -> None:
        self._silent_since = time.monotonic()
        self._callers.discard(caller)

    def pause_for(self, submitted: float) -> float:
        """Seconds until it is worth asking again, or 0 once the work may go."""
        moment = max(MOMENT_SECONDS / (1 + self._lapses / _LAPSES_THAT_HALVE), _SHORTEST_MOMENT)
        now = time.monotonic()
        if now > submitted + _LONGEST_HOLD * moment:  # What the program waits for may need it.
            self._lapses += _LAPSES_THAT_HALVE
            return 0
        if self._callers:
            return moment
        if (left := max(self._silent_since, submitted) + moment - now) > 0:
            return left
        self._lapses += 1
        return 0

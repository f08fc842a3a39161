"""Puts the chosen checks on each launch, and applies the suppressions to what they find."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from pytest_rocemu.checks import Checks
from pytest_rocemu.checks.suppressions import Suppression
from pytest_rocemu.engine.launch import HAZARD, Finding, Launch, Outcome
from pytest_rocemu.engine.monitors import Monitor, Results
from pytest_rocemu.engine.observers import Watch

# A value that has not arrived explains what the others would find.
_ORDER = ("wait", "race", "init", HAZARD)


@functools.cache
def _watch_for(check: str) -> type[Watch]:
    if check == "wait":
        from pytest_rocemu.checks import waits

        return waits.Check
    if check == "race":
        from pytest_rocemu.checks import races

        return races.Check
    from pytest_rocemu.checks import uninitialised

    return uninitialised.Check


def warm_up() -> None:
    """Import the checks that nearly every launch has."""
    for check in ("wait", "race"):
        _watch_for(check)


class CheckMonitor(Monitor):
    def __init__(self, checks: Checks, suppressions: Sequence[Suppression]) -> None:
        self._running = [check for check in _ORDER if check in checks.running]
        self._bounded, self._suppressions = checks.bounded, suppressions

    def on_launch(self, launch: Launch) -> Results:
        subject = launch.program.image, launch.kernel
        silenced: dict[str, None] = {}
        watches = [_watch_for(check)() for check in self._running if check != HAZARD]
        for watch in watches:
            watch.is_bounded = watch.check in self._bounded

        def silences(finding: Finding) -> bool:
            if finding.check == HAZARD and HAZARD not in self._running:
                return True  # Translation looks for them regardless, since it is cached.
            entry = next((s for s in self._suppressions if s.silences(finding, *subject)), None)
            if entry:
                silenced[str(entry)] = None
            return entry is not None

        def results(outcome: Outcome) -> Mapping[str, Any]:
            fields: dict[str, Any] = {
                "checks": sorted(self._running),
                "checked_in_part": sorted([watch.check for watch in watches if watch.gave_up]),
                "silenced": list(silenced),
            }
            if outcome.fault and outcome.fault.finding:
                fields["fault"] = (
                    f"{outcome.fault.report}\n  To live with it, put this line in a suppression "
                    f"file:\n    {Suppression.of(outcome.fault.finding, *subject)}"
                )
            return fields

        launch.watches += watches
        launch.silences = silences
        return results

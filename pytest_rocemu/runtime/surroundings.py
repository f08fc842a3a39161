"""Gives what surrounds a process, a pytest run or a profiler, a say in the GPUs that it opens."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pytest_rocemu.device.events import Emit
    from pytest_rocemu.runtime.recorder import OnDispatch, Recorder
    from pytest_rocemu.runtime.settings import Settings
    from pytest_rocemu.targets import Target

Given = dict[str, Any]

adopter: "Callable[[Target, Given, OnDispatch | None], tuple[Given, Emit]] | None" = None
"""Takes a new device's own arguments. Gives its options, and a listener for its events."""


def prepare(
    target: "Target", gpus: int, given: Given, on_dispatch: "OnDispatch | None"
) -> "tuple[Settings, Recorder]":
    """What to ask the emulator for, and where its events go. Every client starts here."""
    # The plugin sets `adopter` in every pytest run, and most never come here.
    import dataclasses

    from pytest_rocemu.runtime import journal
    from pytest_rocemu.runtime.options import Options
    from pytest_rocemu.runtime.recorder import Recorder
    from pytest_rocemu.runtime.settings import Settings, checked_gpus

    given, listener = adopter(target, given, on_dispatch) if adopter else (given, None)
    options, gpus = Options(**given), checked_gpus(gpus)
    writer = journal.Writer.inherited(target, gpus)
    recorder = Recorder(listener, on_dispatch, writer, keeps_trace=options.trace)
    forced: Given = {name: True for name in ("counters", "trace") if journal.wants(name)}
    return Settings(target, gpus, dataclasses.replace(options, **forced)), recorder

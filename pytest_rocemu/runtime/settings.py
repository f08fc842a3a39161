"""What a client asks of the emulator when it connects: which GPUs, and with which options."""

from typing import Any, NamedTuple

from pytest_rocemu.checks.suppressions import Suppression
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime.options import Options, checked_count
from pytest_rocemu.targets import Target
from pytest_rocemu.targets.config import check_facts

MAX_GPUS = 8


class Settings(NamedTuple):
    target: Target
    gpus: int
    options: Options

    def to_message(self) -> tuple[Any, ...]:
        return self.target.to_dict(), self.gpus, vars(self.options)

    @classmethod
    def from_message(cls, message: tuple[Any, ...]) -> "Settings":
        try:
            facts, gpus, options = message
            check_facts(target := Target.from_dict(facts))
            lines = options["suppress"]  # As text, these could name files.
            entries = [Suppression(str(c), str(k), str(f), int(n)) for c, k, f, n in lines]
            return cls(target, checked_gpus(gpus), Options(**options | {"suppress": entries}))
        except (TypeError, ValueError, LookupError, OverflowError) as error:
            raise RocemuError(f"The emulator was sent malformed settings: {error!r}") from None


def checked_gpus(gpus: object) -> int:
    return checked_count("gpus", MAX_GPUS, gpus)

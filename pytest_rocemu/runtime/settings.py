"""What a client asks of the emulator: which GPUs, how many host threads, which limits."""

import math
import os
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from pytest_rocemu.checks import Checks, Names
from pytest_rocemu.checks.suppressions import Sources, Suppression, read_suppressions
from pytest_rocemu.errors import RocemuError
from pytest_rocemu.runtime import journal
from pytest_rocemu.targets import Target
from pytest_rocemu.targets.config import check_facts

DEFAULT_TIMEOUT = 120.0
MAX_GPUS = 8
MAX_THREADS = 1024


@dataclass(frozen=True)
class Settings:
    target: Target
    gpus: int
    threads: int
    timeout: float | None
    memory_limit: int | None
    counters: bool
    checks: Checks
    suppressions: tuple[Suppression, ...]
    schedule_seed: int | None
    coverage: bool
    trace: bool

    @classmethod
    def checked(
        cls,
        target: Target,
        gpus: int = 1,
        threads: int | None = None,
        timeout: float | None = DEFAULT_TIMEOUT,
        memory_limit: int | None = None,
        counters: bool = False,
        sanitize: Names = (),
        suppress: Sources = (),
        schedule_seed: int | None = None,
        coverage: bool = False,
        trace: bool = False,
    ) -> "Settings":
        """Settings from a user's values, with the defaults filled in."""
        if timeout is not None and not (isinstance(timeout, Real) and timeout > 0):
            raise RocemuError(f"timeout must be a positive number of seconds or None: {timeout!r}")
        if schedule_seed is not None and not isinstance(schedule_seed, Integral):
            raise RocemuError(f"schedule_seed must be a whole number or None: {schedule_seed!r}")
        return cls(
            target,
            _count("gpus", gpus, MAX_GPUS),
            _default_threads() if threads is None else checked_threads(threads),
            None if timeout in (None, math.inf) else float(timeout or 0),
            None if memory_limit is None else _count("memory_limit", memory_limit, 1 << 42),
            bool(counters) or journal.is_open(),
            Checks.chosen(sanitize),
            read_suppressions(suppress),
            None if schedule_seed is None else int(schedule_seed) % 2**63,
            bool(coverage),
            bool(trace),
        )

    def to_message(self) -> tuple[Any, ...]:
        limits = self.gpus, self.threads, self.timeout, self.memory_limit
        watching = self.counters, self.checks.names, self.suppressions
        rest = self.schedule_seed, self.coverage, self.trace
        return self.target.to_dict(), *limits, *watching, *rest

    @classmethod
    def from_message(cls, message: tuple[Any, ...]) -> "Settings":
        try:
            target = Target.from_dict(message[0])
            check_facts(target)
            values = list(message[1:])
            values[6] = [Suppression(str(c), str(k), str(f), int(n)) for c, k, f, n in values[6]]
            return cls.checked(target, *values)
        except (TypeError, ValueError, LookupError) as error:
            raise RocemuError(f"The emulator was sent malformed settings: {error!r}") from None


def checked_threads(threads: object) -> int:
    return _count("threads", threads, MAX_THREADS)


def _count(name: str, value: object, most: int) -> int:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise RocemuError(f"{name} must be a whole number from 1 to {most}: {value!r}")
    return int(value)


def _default_threads() -> int:
    workers = os.environ.get("PYTEST_XDIST_WORKER_COUNT", "")
    sharers = max(1, int(workers)) if workers.isdecimal() else 1
    return max(1, len(os.sched_getaffinity(0)) // sharers)

"""A run's results, by target."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from pytest_rocemu.plugin.reports.causes import Reason

NO_TARGET = "host"  # of tests that use no emulator
OUTCOMES = ("passed", "failed", "failed to compile", "error", "skipped")
BAD_OUTCOMES = OUTCOMES[1:4]


@dataclass
class Result:
    test: str
    outcome: str = "passed"
    seconds: float = 0.0
    message: str = ""
    details: str = ""
    reason: Reason | None = None
    """None for a failure with no exception, such as a worker's death."""
    failed_attempts: int = 0
    """Before this one, with pytest-rerunfailures."""

    @property
    def attempt(self) -> str:
        return f"attempt {self.failed_attempts + 1}" if self.failed_attempts else ""


@dataclass
class Results:
    started: str
    seconds: float = 0.0
    exit_status: int = 0
    interruption: str = ""
    tests: defaultdict[str, list[Result]] = field(default_factory=lambda: defaultdict(list))
    kernels: dict[tuple[str, str], list[float]] = field(default_factory=dict)
    """By target and kernel: the number of dispatches, and their seconds."""

    def tallies(self) -> dict[str, dict[str, int]]:
        counts = {target: Counter(r.outcome for r in tests) for target, tests in self.tests.items()}
        return {
            target: {name: tally[name] for name in OUTCOMES} for target, tally in counts.items()
        }

    def failures(self) -> list[tuple[str, Result]]:
        everything = ((target, result) for target, tests in self.tests.items() for result in tests)
        return [(target, result) for target, result in everything if result.outcome in BAD_OUTCOMES]

    def failures_by_cause(self) -> list[tuple[Reason, list[tuple[str, Result]]]]:
        """The commonest cause first, each with the reason of its first failure."""
        groups: dict[object, tuple[Reason, list[tuple[str, Result]]]] = {}
        for target, result in self.failures():
            reason = result.reason or Reason(result.outcome, message=result.message)
            _, members = groups.setdefault(reason.likeness(target), (reason, []))
            members.append((target, result))
        return sorted(groups.values(), key=lambda group: -len(group[1]))

    @property
    def headline(self) -> str:
        total, bad = sum(map(len, self.tests.values())), len(self.failures())
        if not total and not self.interruption:
            return "FAILED: no test was selected"
        verdict = "FAILED" if self.exit_status else "passed"
        return f"{verdict}: {total} tests, {bad} failing, in {self.seconds:.0f} s"

    def text(self, most_failures: int = 20) -> str:
        lines = [f"pytest-rocemu {self.headline}", *filter(None, [self.interruption])]
        for target, tally in self.tallies().items():
            lines.append(f"{target}: " + ", ".join(f"{n} {name}" for name, n in tally.items() if n))
        failures = self.failures()
        lines += [f"{result.outcome}: {result.test}" for _, result in failures[:most_failures]]
        if len(failures) > most_failures:
            lines.append(f"and {len(failures) - most_failures} more")
        return "\n".join(lines)

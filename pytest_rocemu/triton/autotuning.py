"""Autotuning without a clock, since time on the emulator says nothing about time on a GPU."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from triton.runtime.autotuner import Autotuner, Config

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.triton import internals


class Sweep:
    """Gives every configuration a turn: repeat the work in `activate` while `advance()` is true."""

    def __init__(self) -> None:
        self.turn = 0
        self.turns = 1
        """The most configurations that a kernel has had so far."""
        self.used: dict[str, None] = {}
        """The kernels and configurations of this turn, in words."""

    def advance(self) -> bool:
        self.turn += 1
        self.used.clear()
        return self.turn < self.turns


def run_once(work: Callable[[], object], quantiles: Sequence[float], **_: Any) -> list[float]:
    """A benchmark in which everything ties, so that the first configuration that fits wins."""
    work()
    return [1.0 for _ in quantiles]


@contextlib.contextmanager
def deterministic_autotuning(sweep: Sweep | None) -> Iterator[None]:
    """Choices last for this block, so that no test or target depends on an earlier one."""
    adopted: set[Autotuner] = set()
    decided: set[Autotuner] = set()
    stack = contextlib.ExitStack()

    def run(tuner: Autotuner, *args: Any, **kwargs: Any) -> Any:
        if tuner not in adopted:
            adopted.add(tuner)
            stack.enter_context(internals.without_earlier_choices(tuner))
        decided.discard(tuner)
        compiled = internals.run_tuner(tuner, *args, **kwargs)
        if sweep:
            sweep.used[_describe(tuner, tuner.best_config)] = None
        return compiled

    def prune_configs(tuner: Autotuner, kwargs: dict[str, Any]) -> list[Config]:
        configs = list(internals.prune_configs(tuner, kwargs))
        if not sweep:
            return configs
        sweep.turns = max(sweep.turns, len(configs))
        first = sweep.turn % len(configs)
        return configs[first:] + configs[:first]

    def bench(tuner: Autotuner, *args: Any, config: Config, **kwargs: Any) -> list[float]:
        if tuner in decided:  # One fits. In a sweep, the others have turns of their own.
            return [math.inf] * 3
        try:
            times = internals.bench_config(tuner, *args, config=config, **kwargs)
        except RocemuError as error:
            error.add_note(f"While autotuning {_describe(tuner, config)}")
            raise
        if math.isfinite(times[0]):
            decided.add(tuner)
        return times

    with (
        stack,
        internals.autotuning_with(run=run, prune=prune_configs, bench=bench, timer=run_once),
    ):
        yield


def _describe(tuner: Autotuner, config: Config) -> str:
    return f"{tuner.base_fn.__name__} with {config}"

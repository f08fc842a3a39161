"""Where torch's own operators run. It imports no torch, so that options can be read without it."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Self

from pytest_rocemu.errors import CompileError, RocemuError
from pytest_rocemu.patching import stacked

HOST, EMULATED = MODES = ("host", "emulated")

_MODE_VARIABLE, _FALLBACK_VARIABLE = "ROCEMU_TORCH_OPS", "ROCEMU_TORCH_FALLBACK"

Fallback = bool | str | Iterable[str]

counts: Counter[str] = Counter()
"""Of this process's operators, by mode, and of its "allocations"."""


class Unsupported(CompileError):
    """PyTorch code that cannot become kernels."""


@dataclass
class Policy:
    mode: str = HOST
    fallback: Fallback = False
    """The operators to run on the host even so, or True for all that have no kernel."""
    fallbacks: dict[str, str] = field(default_factory=dict)
    """Why each of those that ran there did."""
    watch: Callable[[str], AbstractContextManager[None]] | None = None
    """Gets an operator's name, and gives the block in which it runs."""

    @property
    def variables(self) -> dict[str, str]:
        """For a child's environment. `rocemu.pth` looks for the first."""
        names = ["all"] * self.fallback if isinstance(self.fallback, bool) else self._names
        return {_MODE_VARIABLE: self.mode, _FALLBACK_VARIABLE: ",".join(names)}

    @classmethod
    def inherited(cls, variables: Mapping[str, str]) -> Self:
        fallback = parse_fallback([variables.get(_FALLBACK_VARIABLE, "")])
        return cls(variables.get(_MODE_VARIABLE, EMULATED), fallback)

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise RocemuError(f"torch's operators run on 'host' or 'emulated', not {self.mode!r}.")

    @property
    def _names(self) -> Iterable[str]:
        if isinstance(self.fallback, bool):
            return ()
        return [self.fallback] if isinstance(self.fallback, str) else self.fallback

    def names(self, operator: str) -> bool:
        return operator in self._names or operator.partition("::")[2] in self._names

    def fall_back(self, operator: str, reason: str) -> None:
        """List it as running on the host, or raise if it may not."""
        __tracebackhide__ = True
        if self.fallback is not True and not self.names(operator):
            name = operator.removeprefix("aten::")
            raise Unsupported(
                f"{reason.rstrip('.')}.\nTo let it run on the CPU: --rocemu-torch-fallback={name}, "
                f"`rocemu run --torch-fallback {name}`, or allow_fallback=[{operator!r}]."
            ) from None
        self.fallbacks.setdefault(operator, reason)


def parse_fallback(words: Iterable[str]) -> Fallback:
    """From the values of an option."""
    names = ",".join(words).replace(",", " ").split()
    return "all" in names or names


def describe_counts(counted: Counter[str]) -> str | None:
    if not (counted[HOST] or counted[EMULATED]):
        return None
    return f"torch operators: {counted[EMULATED]} emulated, {counted[HOST]} on the host"


_policies = [Policy()]


def follow_by_default(policy: Policy) -> None:
    _policies[0] = policy


def current_policy() -> Policy:
    return _policies[-1]


def following(policy: Policy) -> AbstractContextManager[None]:
    return stacked(_policies, policy)

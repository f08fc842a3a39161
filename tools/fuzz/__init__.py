"""Fuzzers for the loader, the decoder, the sockets and the engine: `python -m tools.fuzz`.

Each module's `fuzzer()` is a context manager. It gives a function that tries one case, drawn from a
random generator, and names the outcome. Any exception that it raises is a finding.
"""

import importlib
import random
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

NAMES = ("loader", "decoder", "commands", "hip", "driver", "streams")

Step = Callable[[random.Random], str]


def start(name: str, **options: Any) -> AbstractContextManager[Step]:
    return importlib.import_module(f"{__name__}.{name}").fuzzer(**options)


def outcomes(name: str, cases: int, seed: int = 0, **options: Any) -> Counter[str]:
    """Stops at the first finding."""
    generator = random.Random(seed)
    with start(name, **options) as step:
        return Counter(step(generator) for _ in range(cases))

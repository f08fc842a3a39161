"""Drawing from a cuda generator, which is a seed and an offset, as Philox needs."""

import contextlib
import threading
from collections.abc import Iterator

import torch

from pytest_rocemu.cache import digest

_lock = threading.RLock()


def draw(generator: torch.Generator | None, device: torch.device) -> tuple[int, int]:
    """A seed and an offset that no other operator gets."""
    if generator is None:
        generator = torch.cuda.default_generators[device.index]
    elif generator.device.type != "cuda":
        raise RuntimeError(
            f"Expected a 'cuda' device type for generator but found '{generator.device.type}'"
        )
    with _lock:
        offset = generator.get_offset()
        generator.set_offset(offset + 4)
    return generator.initial_seed(), offset


@contextlib.contextmanager
def drawing_on_host(generator: torch.Generator | None, device: torch.device) -> Iterator[None]:
    """The CPU's own generator stands in, since some operators take no other, and is put back."""
    with _lock:
        seed, state = digest(repr(draw(generator, device))), torch.default_generator.get_state()
        torch.default_generator.manual_seed(int(seed[:16], 16))
        try:
            yield
        finally:
            torch.default_generator.set_state(state)

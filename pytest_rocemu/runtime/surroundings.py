"""How whatever hosts a process, such as a pytest run, has a say in the devices that it opens."""

from collections.abc import Callable
from typing import Any

from pytest_rocemu.targets import Target

Options = dict[str, Any]

adopter: Callable[[Target, Options], Options] | None = None


def adopted(target: Target, options: Options) -> Options:
    """The options for a device that is being opened with these."""
    return adopter(target, options) if adopter else options

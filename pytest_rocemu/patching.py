"""Changing another package's attributes for a while."""

import contextlib
from collections.abc import Iterator
from typing import TypeVar

_Item = TypeVar("_Item")


@contextlib.contextmanager
def replaced(owner: object, **attributes: object) -> Iterator[None]:
    """Set attributes of a module, a class or an instance that has them already."""
    originals = {name: vars(owner)[name] for name in attributes}
    try:
        for name, value in attributes.items():
            setattr(owner, name, value)
        yield
    finally:
        for name, value in originals.items():
            setattr(owner, name, value)


@contextlib.contextmanager
def stacked(stack: list[_Item], item: _Item) -> Iterator[None]:
    """Blocks may end in any order."""
    stack.append(item)
    try:
        yield
    finally:
        del stack[max(place for place, each in enumerate(stack) if each is item)]

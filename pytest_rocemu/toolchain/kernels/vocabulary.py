"""How much of our header a source gets, given what it declares for itself."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pytest_rocemu.toolchain.kernels.declarations import declared_names, outline, without_comments

# Hardly any kernel that relies on our header can do without one of these.
_ESSENTIALS = re.compile(
    r"\b(?:__(?:global|device|shared|constant)__|threadIdx|blockIdx"
    r"|get_(?:global|local|group)_id)\b"
)
_MACRO = re.compile(r"#\s*define\s+(\w+)")


@dataclass(frozen=True)
class Vocabulary:
    has_header: bool
    own_names: frozenset[str] = frozenset()
    """What the source declares. Those of our names that can give way to these do so."""


def choose_vocabulary(
    text: str, is_wanted: bool, preprocessed_header: Callable[[], str]
) -> Vocabulary:
    """Leave the header out only if the source clashes with it and does not need it."""
    code = without_comments(text)
    statements = outline(code)
    own_names = frozenset(declared_names(statements))
    if is_wanted or set(_ESSENTIALS.findall(code)) - own_names - set(_MACRO.findall(code)):
        return Vocabulary(True, own_names)
    ours = outline(without_comments(preprocessed_header()))
    repeated_typedefs = {text for text in statements & ours if text.startswith("typedef ")}
    clashes = declared_names(statements - repeated_typedefs) & declared_names(ours)
    return Vocabulary(not clashes, own_names)

"""Sizes in bytes, as people write them."""

import re

_PREFIXES = "", "k", "m", "g", "t"


def parse_size(text: str) -> int | None:
    """The bytes in "4096", "8G" or "1.5 GiB", or None if it is no size. `GB` means 2^30 too."""
    match = re.fullmatch(r"\s*(\d{1,20}(?:\.\d+)?)\s*([kmgt]?)(?:i?b)?\s*", text.lower())
    return round(float(match[1]) * 1024 ** _PREFIXES.index(match[2])) if match else None

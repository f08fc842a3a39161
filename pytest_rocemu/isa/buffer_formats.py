"""The formats of buffer elements: a layout of channels, and the kind of number in them."""

LAYOUTS = (
    *("INVALID", "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2"),
    *("2_10_10_10", "8_8_8_8", "32_32", "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15"),
)
NUMBERS = ("UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "RESERVED_6", "FLOAT")


def _numbers_of(layout: str) -> tuple[str, ...]:
    """The kinds of number that GFX11 and later have in a layout."""
    if "11" in layout:
        return ("FLOAT",)
    if layout == "10_10_10_2":
        return ("UNORM", "SNORM", "UINT", "SINT")
    if layout.startswith("32"):
        return ("UINT", "SINT", "FLOAT")
    return NUMBERS[:6] + ("FLOAT",) * layout.startswith("16")


def channel_widths(layout: str) -> bytes:
    """From X on, which has the lowest bits and so comes last in the name."""
    return bytes(map(int, reversed(layout.split("_")))) if layout[0].isdigit() else b""


# GFX9 has four bits for the layout and three above for the number. Later families count the pairs.
UNIFIED = (
    0,
    *(
        NUMBERS.index(number) << 4 | LAYOUTS.index(layout)
        for layout in LAYOUTS[1:-1]
        for number in _numbers_of(layout)
    ),
)

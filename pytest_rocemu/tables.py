"""Tables for the terminal."""

import io
from collections.abc import Container, Iterable, Sequence

_UNLIMITED_WIDTH = 1 << 30


def table(header: Sequence[str], rows: Iterable[Sequence[str]], right: Container[str] = ()) -> str:
    """`right` has the headings of the columns that are aligned to the right.

    Cells are plain text, and are neither wrapped nor cut, however narrow the terminal is.
    """
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(name), justify="right" if name in right else "left") for name in header)
    layout = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        layout.add_row(*map(Text, row))
    text = io.StringIO()
    Console(
        file=text,
        width=_UNLIMITED_WIDTH,
        color_system=None,
        force_terminal=False,
        force_jupyter=False,
    ).print(layout)
    return "\n".join(map(str.rstrip, text.getvalue().splitlines()))

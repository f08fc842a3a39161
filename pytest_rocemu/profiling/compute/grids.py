"""Tables for the terminal, in the shape of rocprof-compute's, so that one script reads both.

rich takes half as long again as the whole analysis to import and draw them.
"""

import re
import textwrap
from collections.abc import Sequence

_WIDEST_CELL = 80


def printable(text: str) -> str:
    """A file's text, without the characters that would steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def grid(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    cells = [[_wrapped(printable(str(cell))) for cell in row] for row in (header, *rows)]
    columns = list(zip(*cells, strict=True))
    widths = [max(len(line) for cell in column for line in cell) for column in columns]
    aligns = [">" if _is_numeric(column[1:]) else "<" for column in columns]

    def rule(left: str, fill: str, joint: str, right: str) -> str:
        return left + joint.join(fill * (width + 2) for width in widths) + right

    def lines(row: list[list[str]]) -> list[str]:
        return [
            "".join(
                f"│ {cell[line] if line < len(cell) else '':{align}{width}} "
                for cell, align, width in zip(row, aligns, widths, strict=True)
            )
            + "│"
            for line in range(max(map(len, row)))
        ]

    body = [line for row in cells[1:] for line in lines(row)]
    return "\n".join([rule(*"╒═╤╕"), *lines(cells[0]), rule(*"╞═╪╡"), *body, rule(*"╘═╧╛")])


def _wrapped(text: str) -> list[str]:
    """Only at spaces, so that a reader can join a name up again."""
    if len(text) <= _WIDEST_CELL:
        return [text]
    return textwrap.wrap(text, _WIDEST_CELL, break_long_words=False, break_on_hyphens=False) or [""]


def _is_numeric(column: Sequence[list[str]]) -> bool:
    return all(re.fullmatch(r"|N/A|-?\d+(\.\d+)?( .*)?", cell[0]) for cell in column)

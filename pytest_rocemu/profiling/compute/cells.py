"""What a spreadsheet makes of a cell: text with protective marks, and numbers in its locale."""

import math
import re
from collections.abc import Callable

_BLANKS = {"", "nan", "n/a", "#n/a", "na", "none", "null", "-"}
_NUMBER_BY_DECIMAL_MARK = {
    ".": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(,\d{2,3})*,\d{3})(\.\d*)?(e[-+]?\d+)?", re.I),
    ",": re.compile(r"[-+]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?(e[-+]?\d+)?", re.I),
}
_SPACE_IN_NUMBER = re.compile(r"(?<=\d)[ '\u2019\u202f\u2009](?=\d{3}(\D|$))")
_LONGEST_NUMBER = 60


def unwrapped(cell: str) -> str:
    """Without the marks by which a spreadsheet keeps a cell as text."""
    cell = cell.strip()
    return cell[2:-1] if cell.startswith('="') else cell.removeprefix("'")


def as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[-=+@']", cell) else cell


def decimal_marks(text: str) -> list[str]:
    """Those with which `text` is a number. `1,024` is one with either."""
    return [mark for mark, pattern in _NUMBER_BY_DECIMAL_MARK.items() if pattern.fullmatch(text)]


def number_in(cell: str, files_mark: Callable[[], str | None]) -> float | None:
    """NaN for a blank, and None for what is no number. `files_mark` settles a cell like 1,024."""
    text = _SPACE_IN_NUMBER.sub("", unwrapped(cell))
    if text.lower() in _BLANKS:
        return math.nan
    if len(text) >= _LONGEST_NUMBER or not (marks := decimal_marks(text)):
        return None
    ambiguous = len(marks) > 1 and ("." in text or "," in text)
    mark = files_mark() if ambiguous else marks[0]
    mark = mark or ("." if "," in text else ",")  # Counters and clocks are whole numbers.
    plain = text.replace("." if mark == "," else ",", "").replace(",", ".")
    whole = re.fullmatch(r"([-+]?\d+)(\.0*)?", plain)
    try:
        value = int(whole[1]) if whole else float(plain)
    except ValueError:
        return None
    return value if math.isfinite(value) else None

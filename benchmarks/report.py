"""The figures as a Markdown table and as a plot."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.measuring import Figure

Rows = Sequence[tuple[str, Figure]]


def _amount(value: float, unit: str) -> str:
    return f"{value * 1e3:.3g} ms" if unit == "s" and value < 1 else f"{value:.3g} {unit}"


def _cells(target: str, figure: Figure) -> list[str]:
    against = ratio = limit = ""
    if figure.reference is not None:
        against = f"{figure.against}: {_amount(figure.reference, figure.unit)}"
        ratio = f"{figure.judged:.3g}x" if figure.judged < 999 else f"{figure.judged:,.0f}x"
    if figure.limit is not None:
        limit = f"{figure.limit:g}x" if ratio else _amount(figure.limit, figure.unit)
        limit += "" if figure.is_met else " MISSED"
    return [target, figure.work, _amount(figure.value, figure.unit), against, ratio, limit]


def table(rows: Rows) -> str:
    lines = [["Target", "Work", "Measured", "Against", "Ratio", "At most"]]
    lines += [_cells(*row) for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def plot(rows: Rows, path: Path) -> None:
    """One bar a figure: the share of its limit that it uses."""
    from matplotlib.figure import Figure as Canvas

    limited = [(f"{target}: {f.work}", f.judged / f.limit) for target, f in rows if f.limit]
    shares = [share for _, share in limited]
    canvas = Canvas(figsize=(10, 1 + 0.3 * len(limited)), layout="constrained")
    axes = canvas.subplots()
    colours = ["tab:blue" if share <= 1 else "tab:red" for share in shares]
    axes.barh(range(len(limited)), shares, color=colours, tick_label=[name for name, _ in limited])
    axes.axvline(1, color="black")
    axes.invert_yaxis()
    axes.set_xlabel("share of the limit (less is better)")
    path.parent.mkdir(parents=True, exist_ok=True)
    canvas.savefig(path)

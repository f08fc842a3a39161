"""What an analysis printed, read back. It reads rocprof-compute's tables as well as ours."""

import functools
import re
from dataclasses import dataclass

from pytest_rocemu.errors import RocemuError


@dataclass
class Analysis:
    returncode: int
    stdout: str
    stderr: str

    @functools.cached_property
    def rows(self) -> list[dict[str, str]]:
        """Of all tables, by their headings. A cell that wraps is joined up again."""
        rows: list[dict[str, str]] = []
        header: list[str] | None = []
        for line in self.stdout.splitlines():
            cells = [cell.strip() for cell in line.split("│")[1:-1]]
            if line.startswith("╒"):
                header = None
            elif header is None:
                header = cells
            elif cells and ((cells[0] and any(cells[1:])) or not rows):
                rows.append(dict(zip(header, cells, strict=False)))
            else:
                for heading, cell in zip(header, cells, strict=False):
                    rows[-1][heading] = f"{rows[-1].get(heading, '')} {cell}".strip()
        return rows

    @property
    def dispatch_ids(self) -> list[int]:
        return [int(row["Dispatch_ID"]) for row in self.rows if "Dispatch_ID" in row]

    @property
    def kernels(self) -> list[str]:
        """The top kernels, slowest first; with a filter, those that it selected."""
        top = (row for row in self.rows if "Kernel_Name" in row and "Count" in row)
        return [row["Kernel_Name"] for row in top if row.get("S", "*")]

    def metric(self, table: str, name: str, column: str = "Avg") -> float:
        """As in `metric("7.1", "Total Wavefronts")`."""
        for row in self.rows:
            # Versions of rocprof-compute differ in this word.
            row = row | {key.replace("Percent", "Pct"): cell for key, cell in row.items()}
            column = column.replace("Percent", "Pct")
            is_it = row.get("Metric_ID", "").startswith(f"{table}.") and row.get("Metric") == name
            if is_it and (number := re.match(r"-?[\d.]+(e[-+]\d+)?", row.get(column, ""))):
                return float(number[0])
        raise RocemuError(f"The analysis has no {column} for {name!r} in table {table}.")

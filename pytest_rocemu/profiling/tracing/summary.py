"""The tables of `--summary` and its kin, laid out as rocprofv3's are."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_rocemu.profiling.tracing.recording import Recording
from pytest_rocemu.profiling.tracing.statistics import by_name, titles

NANOSECONDS = {"sec": 10**9, "msec": 10**6, "usec": 10**3, "nsec": 1}


class Summary(NamedTuple):
    whole: bool = False
    per_domain: bool = False
    groups: Sequence[re.Pattern[str]] = ()
    unit: str = "nsec"
    destination: str = "stderr"  # or "stdout", or the end of a file's name

    @property
    def is_wanted(self) -> bool:
        return self.whole or self.per_domain or bool(self.groups)

    def lines(self, recording: Recording) -> Iterator[str]:
        present = titles(recording)
        chosen = [[table] for table in present if self.per_domain]
        chosen += [[t for t in present if group.fullmatch(present[t])] for group in self.groups]
        for tables in filter(None, chosen):
            label = " + ".join(present[table] for table in tables)
            yield from self._table(recording, f"{label} SUMMARY", tables)
        if self.whole and present:
            yield from self._table(recording, "SUMMARY", list(present))

    def _table(self, recording: Recording, label: str, tables: list[str]) -> Iterator[str]:
        longest = max(len(row["Name"]) for _, row in by_name(recording, *tables))
        widths = max(longest, 40), 17, 15, 15, 15, 13, 15, 15, 15
        total, average, least, most = (
            f"{name} ({self.unit})" for name in ("DURATION", "AVERAGE", "MIN", "MAX")
        )

        def line(alignments: str, *cells: object) -> str:
            laid_out = map("{!s:{}{}}".format, cells, alignments, widths)
            return f"| {' | '.join(laid_out)} |"

        def time(nanoseconds: float) -> float:
            return nanoseconds if self.unit == "nsec" else nanoseconds / NANOSECONDS[self.unit]

        yield from ("", f"ROCPROFV3 {label}:", "")
        figures = "CALLS", total, average, "PERCENT (INC)", least, most, "STDDEV"
        yield line("^" * 9, "NAME", "DOMAIN", *figures)
        yield f"|-{'-|-'.join('-' * width for width in widths)}-|"
        for title, row in by_name(recording, *tables):
            yield line(
                "<<>>>>>>>", row["Name"], title, row["Calls"], time(row["TotalDurationNs"]),
                f"{time(row['AverageNs']):.3e}", f"{row['Percentage']:.6f}",
                time(row["MinNs"]), time(row["MaxNs"]), f"{time(row['StdDev']):.3e}",
            )  # fmt: skip
        yield ""

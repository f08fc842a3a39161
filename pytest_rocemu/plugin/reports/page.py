"""A run's results as one HTML page that needs no other file."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape

from pytest_rocemu.plugin.reports.causes import Reason
from pytest_rocemu.plugin.reports.results import BAD_OUTCOMES, OUTCOMES, Result, Results

_SLOWEST_KERNELS = 20
_STYLE = """
:root { color-scheme: light dark; --bad: #d1242f; --good: #1a7f37; --line: #8884 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 2rem }
table { border-collapse: collapse; width: 100% }
th, td { padding: .25rem .6rem; border-bottom: 1px solid var(--line); text-align: right }
td { white-space: nowrap; font-variant-numeric: tabular-nums }
tr > :first-child { text-align: left; white-space: normal; overflow-wrap: anywhere }
summary { cursor: pointer; padding: .2rem 0; overflow-wrap: anywhere }
.cause > details, samp { margin-left: 1.2rem } samp { display: block; font-size: 13px }
pre { background: #8881; padding: .8rem; overflow-x: auto; font-size: 13px }
.bad { color: var(--bad); font-weight: 600 } .good { color: var(--good) }
"""


def page_text(results: Results) -> str:
    return "\n".join(_lines(results))


def _lines(results: Results) -> Iterator[str]:
    headline = escape(results.headline)
    yield '<!doctype html><html lang="en"><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width">'
    yield f"<title>{headline}</title><style>{_STYLE}</style>"
    yield f'<h1 class="{"bad" if results.exit_status else "good"}">{headline}</h1>'
    yield f"<p>pytest-rocemu, started {escape(results.started)}</p>"
    if results.interruption:
        yield f'<p class="bad">{escape(results.interruption)}</p>'
    tallies = (
        [escape(target), *(_marked(str(n), name if n else "") for name, n in tally.items())]
        for target, tally in results.tallies().items()
    )
    yield "<h2>Targets</h2>" + _table(["target", *OUTCOMES], tallies)
    if causes := results.failures_by_cause():
        yield "<h2>Failures by cause</h2>"
    for index, (reason, failures) in enumerate(causes):
        yield from _cause_lines(reason, failures, is_open=index == 0)
    slowest = sorted(results.kernels.items(), key=lambda item: -item[1][1])[:_SLOWEST_KERNELS]
    kernels = (
        [escape(kernel), escape(target), f"{count:,.0f}", f"{seconds * 1e3:,.1f}"]
        for (target, kernel), (count, seconds) in slowest
    )
    yield "<h2>Slowest kernels</h2>" + _table(
        ["kernel", "target", "dispatches", "host ms"], kernels
    )
    yield "<h2>Tests</h2>"
    for target, tests in results.tests.items():
        rows = ([escape(r.test), _outcome_of(r), f"{r.seconds:.2f}"] for r in tests)
        yield f"<details><summary>{escape(target)} ({len(tests)})</summary>"
        yield _table(["test", "outcome", "seconds"], rows) + "</details>"


def _cause_lines(
    reason: Reason, failures: Sequence[tuple[str, Result]], is_open: bool
) -> Iterator[str]:
    count = f"{len(failures)} test{'s' * (len(failures) > 1)}"
    targets = ", ".join(dict.fromkeys(target for target, _ in failures))
    place = f" at {reason.place}" if reason.place else ""
    yield f'<details class="cause"{" open" * is_open}><summary>'
    yield f'<span class="bad">{count}</span> on {escape(f"{targets}: {reason.kind}{place}")}'
    yield f"<samp>{escape(reason.message)}</samp></summary>"
    for index, (_, result) in enumerate(failures):
        title = f"{_outcome_of(result)} {escape(result.test)}"
        yield f"<details{'' if index else ' open'}><summary>{title}</summary>"
        yield f"<pre>{escape(result.details or result.message)}</pre></details>"
    yield "</details>"


def _outcome_of(result: Result) -> str:
    return _marked(" on ".join(filter(None, [result.outcome, result.attempt])), result.outcome)


def _marked(text: str, outcome: str) -> str:
    return f'<span class="bad">{text}</span>' if outcome in BAD_OUTCOMES else text


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head = "".join(f"<th>{heading}</th>" for heading in headings)
    body = "\n".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    return f"<table><tr>{head}</tr>\n{body}</table>"

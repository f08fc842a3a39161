"""The baseline file: each test's counters and resource use, by kernel."""

import contextlib
import fcntl
import functools
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pytest_rocemu.errors import RocemuError
from pytest_rocemu.files import read_text
from pytest_rocemu.tables import table
from pytest_rocemu.targets import Target, select_targets

FORMAT_VERSION = 1
MAX_FILE_BYTES = 256 << 20

Figures = dict[str, dict[str, int]]  # by kernel, then by name; zeros are left out

_MORE_IS_BETTER = {"occupancy"}
_NEITHER_IS_BETTER = {"TCC_HIT", "SQC_DCACHE_HITS"}  # their misses tell


class Change(NamedTuple):
    kernel: str
    figure: str
    old: float
    new: float
    is_regression: bool


def add_dispatch(figures: Figures, dispatch: Any) -> None:
    """Counters add up over a kernel's dispatches, and of its resources the worst counts."""
    own, used = figures.setdefault(dispatch.kernel, {}), dispatch.resources
    for name, count in (("dispatches", 1), *dispatch.counters.items()):
        if count:
            own[name] = own.get(name, 0) + count
    resources = {name: getattr(used, name) for name in ("vgprs", "agprs", "sgprs", "scratch_bytes")}
    for name, size in (*resources.items(), ("lds_bytes", used.lds_bytes + dispatch.shared)):
        if size:
            own[name] = max(own.get(name, 0), size)
    own["occupancy"] = min(own.get("occupancy", dispatch.occupancy), dispatch.occupancy)


def entry_names(test: str, target: Target) -> list[str]:
    """The ids that this test has under each name of its target, starting with its own."""
    function, bracket, parameters = test.partition("[")
    own = re.compile(rf"(?<![^-]){re.escape(target.name)}(?=-|\]$|\]@)")
    renamed = (own.sub(name, parameters, count=1) for name in _other_names(target))
    return list(dict.fromkeys([test, *(function + bracket + text for text in renamed)]))


@functools.cache
def _other_names(target: Target) -> list[str]:
    """Only the very same device counts: caches, cycles and many grids depend on the product."""
    name, colon, switches = target.name.partition(":")
    others = []
    for other in {target.arch, "".join(target.product.split())} - {name}:
        with contextlib.suppress(RocemuError):
            if len(select_targets([target, other + colon + switches])) == 1:
                others.append(other + colon + switches)
    return others


def changes(old: Figures, new: Figures, tolerance: float) -> Iterator[Change]:
    """What moved by more than `tolerance`, a fraction of the old figure."""
    for kernel in sorted({*old, *new}):
        if kernel not in old or kernel not in new:
            counts = (side.get(kernel, {}).get("dispatches", 0) for side in (old, new))
            yield Change(kernel, "dispatches", next(counts), next(counts), True)
            continue
        for figure in sorted({*old[kernel], *new[kernel]}):
            before, after = old[kernel].get(figure, 0), new[kernel].get(figure, 0)
            if abs(after - before) > tolerance * before:
                is_worse = (after > before) != (figure in _MORE_IS_BETTER)
                is_regression = is_worse and figure not in _NEITHER_IS_BETTER
                yield Change(kernel, figure, before, after, is_regression)


def change_table(moved: list[Change]) -> str:
    rows = []
    for kernel, figure, old, new, is_regression in moved:
        change = f"{(new - old) / old:+.1%}" if old else "new"
        if figure == "dispatches" and not new:
            change = "no longer launched"
        rows.append((kernel, figure, f"{old:,}", f"{new:,}", change, "WORSE" * is_regression))
    numbers = "baseline", "now", "change"
    return table(["kernel", "figure", *numbers, ""], rows, right=numbers)


def read_baseline(path: Path) -> dict[str, Figures]:
    from pytest_rocemu.codeobject.names import demangle

    text = read_text(path, "baseline", MAX_FILE_BYTES)
    remedy = "Restore it from version control, or delete it and use --rocemu-baseline-update."
    try:
        document = json.loads(text) if text.strip() else {"version": FORMAT_VERSION, "tests": {}}
    except (ValueError, RecursionError) as error:
        raise RocemuError(f"The baseline {path} is not valid JSON: {error}. {remedy}") from None
    tests: Any = document.get("tests") if isinstance(document, dict) else None
    if misfit := next(_misfits(tests, "tests", depth=3), None):
        raise RocemuError(f"{path} does not hold tests, kernels and figures: {misfit}. {remedy}")
    if document.get("version") != FORMAT_VERSION:
        raise RocemuError(
            f"The baseline {path} has version {document.get('version')!r}, and this release reads "
            f"version {FORMAT_VERSION}. Upgrade pytest-rocemu."
        )
    # An entry has a kernel's mangled name if the release that recorded it could not demangle that.
    return {
        test: {demangle(kernel): figures for kernel, figures in kernels.items()}
        for test, kernels in tests.items()
    }


def _misfits(thing: Any, place: str, depth: int) -> Iterator[str]:
    if depth == 0:
        if not (isinstance(thing, int | float) and 0 <= thing < 2**64):
            yield f"{place} is {thing!r:.60}, not a count"
    elif not isinstance(thing, dict):
        yield f"{place} is not an object"
    else:
        for name, part in thing.items():
            yield from _misfits(part, f"{place} > {name}", depth - 1)


def update_baseline(path: Path, measured: Mapping[str, Figures]) -> None:
    """Replace these tests' entries and keep the rest, even if another run is doing the same."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)  # locking the folder leaves no file behind
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            tests = (read_baseline(path) if path.exists() else {}) | dict(measured)
            document = {"version": FORMAT_VERSION, "tests": tests}
            partial.write_text(json.dumps(document, indent=1, sort_keys=True) + "\n")
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
            os.close(folder)
    except OSError as error:
        raise RocemuError(f"Cannot write the baseline {path}: {error.strerror}.") from None

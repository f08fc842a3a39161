"""Our analysis against rocprof-compute's. docs/profiling.md gives the command."""

import math
import subprocess
import sys

import pytest

from pytest_rocemu.profiling.compute.printed import Analysis
from pytest_rocemu.workloads.profiling import command

pytestmark = pytest.mark.postsubmit

COLUMNS = "Avg", "Min", "Max", "Peak"
DIGITS = 6
MISTYPED = "2.1", "MFMA FLOPs (F6F4)", "Peak"  # It has 16,834 for 16,384.


@pytest.fixture(autouse=True)
def upstream_is_given(pytestconfig):
    if not all(map(pytestconfig.getoption, ("rocemu_rocprof_compute", "rocemu_workloads"))):
        pytest.skip("needs --rocemu-rocprof-compute and --rocemu-workloads")


def ours(folder, *options):
    words = sys.executable, "-m", "pytest_rocemu.cli", "analyze", "-p", folder, *map(str, options)
    result = subprocess.run(words, capture_output=True, text=True)
    return Analysis(result.returncode, result.stdout, result.stderr)


def figures(analysis):
    """By table, name and column, since versions number a table's rows differently."""
    found = {}
    for row in analysis.rows:
        for column in COLUMNS if "Metric" in row else ():
            try:
                value = float(row.get(column, ""))
            except ValueError:
                continue
            if math.isfinite(value):
                table = row["Metric_ID"].rpartition(".")[0]
                found[table, row["Metric"], column] = value, row.get("Unit", "")
    return found


def compare(folder, upstream):
    """The metrics that both give, and the figures that differ."""
    # Versions average a ratio in different ways, which agree for one dispatch.
    options = "--dispatch", ours(folder).dispatch_ids[0], "--decimal", DIGITS
    mine, analysis = figures(ours(folder, *options)), upstream(folder, *options)
    assert analysis.returncode == 0, analysis.stdout
    theirs = figures(analysis)
    theirs.pop(MISTYPED, None)
    shared = [
        key for key in mine.keys() & theirs.keys() if is_defined_alike(mine[key], theirs[key])
    ]
    differences = {
        key: (mine[key], theirs[key])
        for key in shared
        if mine[key][0] != pytest.approx(theirs[key][0], rel=0.01, abs=10**-DIGITS)
    }
    return {key[:2] for key in shared}, differences


def is_defined_alike(mine, theirs):
    """For gfx908, 3.3.0 gives the fabric's bandwidths in bytes."""
    return not (mine[1] == "GB/s" and theirs[1].startswith("Bytes"))


def test_real_recordings(pytestconfig, rocemu_analyze):
    root, compared, differences = pytestconfig.getoption("rocemu_workloads"), set(), {}
    for folder in sorted(root.glob("*/*/")):
        if folder.parent.name in ("vcopy", "path", "no_roof") and ours(folder).returncode == 0:
            shared, differences[folder] = compare(folder, rocemu_analyze)
            compared |= shared
    print(f"{len(compared)} metrics compared in {len(differences)} folders")
    assert not {folder: found for folder, found in differences.items() if found}
    assert len(compared) >= 150


@pytest.mark.parametrize("rocemu_target", ["gfx908", "gfx90a", "gfx942", "gfx950"], indirect=True)
def test_our_folders(pytestconfig, rocemu_profile, rocemu_analyze):
    version = (pytestconfig.getoption("rocemu_workloads").parents[1] / "VERSION").read_text()
    layout = "csv" if [*map(int, version.split(".")[:2])] < [3, 8] else "rocpd"
    folder = rocemu_profile(command("vcopy", "-n", 1 << 16), "--format-rocprof-output", layout)
    shared, differences = compare(folder, rocemu_analyze)
    print(f"{len(shared)} metrics compared")
    assert not differences
    assert len(shared) >= 75

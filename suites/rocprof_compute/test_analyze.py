"""Each workload is `vcopy`, profiled with the options that its name stands for."""

import collections
import csv
import functools
import gzip

import pytest

from pytest_rocemu.frontends.clang import compile_source
from pytest_rocemu.plugin import selected_targets
from pytest_rocemu.suites.rocprof_compute.matrix import all_cases, target_for
from pytest_rocemu.suites.rocprof_compute.recordings import recording
from pytest_rocemu.workloads.profiling import VCOPY_KERNEL, command

RECORDED_SIZE, SMALL_SIZE, BLOCK = 1 << 20, 1 << 12, 256

# Measured by AMD on real GPUs, at RECORDED_SIZE: L1's reads from L2, and all of L2's requests.
MEASURED = {
    ("MI100", "vcopy"): (131072, 262603),
    ("MI200", "vcopy"): (131072, 204016),
    ("MI300X_A1", "path"): (65536, 197471),
    ("MI350", "vcopy"): (65536, 198002),
}
LEVEL_COUNTERS = {
    "HBM": "TCC_EA_RDREQ",
    "L2": "TCP_TCC_READ_REQ",
    "vL1D": "TCP_TOTAL_CACHE_ACCESSES",
    "LDS": "SQ_LDS_IDX_ACTIVE",
}


def pytest_generate_tests(metafunc):
    cases = []
    for case in all_cases():
        if target := target_for(case.arch, selected_targets(metafunc.config)):
            cases.append(pytest.param(case, target, id=case.id, marks=pytest.mark.presubmit))
    metafunc.definition.add_marker(pytest.mark.parametrize("case,rocemu_target", cases))


@pytest.fixture(scope="session")
def vcopy_code(tmp_path_factory):
    @functools.cache
    def compiled_for(target):
        path = tmp_path_factory.mktemp("vcopy") / "vcopy.hsaco"
        path.write_bytes(compile_source(VCOPY_KERNEL, target).data)
        return path

    return compiled_for


def test_analyze(case, rocemu_target, rocemu_profile, rocemu_analyze, vcopy_code, pytestconfig):
    recorded = recording(pytestconfig, case.workload, case.arch)
    measured = MEASURED.get((case.arch, case.workload))
    size = RECORDED_SIZE if recorded or measured else SMALL_SIZE
    arguments = "-n", size, "-b", BLOCK, "-i", case.launches
    folder = recorded or rocemu_profile(
        command("vcopy", *arguments, "--code", vcopy_code(rocemu_target)),
        *("--name", case.workload, *case.options),
    )

    analysis = rocemu_analyze(folder)

    assert analysis.returncode == case.exit_code, analysis.stdout
    if not case.kept:
        assert analysis.dispatch_ids == []
        return
    assert [name.partition("(")[0] for name in analysis.kernels] == ["vecCopy"]
    assert analysis.metric("7.1", "Grid Size") == size
    assert analysis.metric("7.1", "Workgroup Size") == BLOCK
    if measured:
        l1_reads, l2_requests = measured
        assert analysis.metric("16.3", "Cache Accesses") == 524288
        assert analysis.metric("16.3", "L1-L2 Read") == l1_reads
        assert analysis.metric("16.3", "L1-L2 Write") == 131072
        assert analysis.metric("17.3", "Write Req") == 131072
        assert analysis.metric("17.3", "Req") == pytest.approx(l2_requests, rel=0.05)
    if recorded:  # The profilers that made some recordings ignored their filters.
        return
    # The files count all of the program's launches from 1, and an analysis those that were kept.
    launches = [int(row["Dispatch_ID"]) for row in rows_of(folder / "timestamps.csv")]
    assert launches == [number + 1 for number in case.kept]
    assert analysis.dispatch_ids == list(range(1, len(case.kept) + 1))
    assert (folder / "roofline.csv").exists() == ("--no-roof" not in case.options)
    waves = size // rocemu_target.wave_size
    check_counters(case, folder, size, waves)
    if not {"--block", "--roof-only"} & set(case.options):
        assert analysis.metric("7.1", "Total Wavefronts") == waves
        assert analysis.metric("10.3", "Global/Generic Instr") == 2 * waves
        assert analysis.metric("16.3", "Read Req") == analysis.metric("16.3", "Write Req") == size
        assert analysis.metric("17.3", "Write Req") == size * 8 / 64
        if case.arch == "RDNA35_HALO":
            assert analysis.metric("7.5", "Instructions - Flat Store") == waves
            assert analysis.metric("13.2", "Write Requests") == size * 8 / 64


def rows_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        return list(csv.DictReader(file))


def check_counters(case, folder, size, waves):
    """The file holds the blocks and levels that were asked for, with what a copy must count."""
    dispatches: dict[str, dict[str, float]] = collections.defaultdict(dict)
    for path in folder.glob("results_*.csv.gz"):
        for row in rows_of(path):
            dispatch = "all" if "--iteration-multiplexing" in case.options else row["Dispatch_ID"]
            dispatches[dispatch][row["Counter_Name"].removesuffix("_sum")] = row["Counter_Value"]
    rows = list(dispatches.values())
    expected = {
        "SQ_WAVES": waves,
        "SQ_INSTS_VMEM": 2 * waves,
        "SPI_CSN_NUM_THREADGROUPS": size // BLOCK,
        "TA_FLAT_READ_WAVEFRONTS": waves,
        "TD_LOAD_WAVEFRONT": 2 * waves,
        "TD_STORE_WAVEFRONT": waves,
        "TCP_TOTAL_ACCESSES": 2 * size,
        "TCC_WRITE": size * 8 // 64,
    }
    blocks = case.values_of("--block")
    if "--roof-only" in case.options:
        levels = case.values_of("--mem-level") or LEVEL_COUNTERS
        assert {level for level, name in LEVEL_COUNTERS.items() if name in rows[0]} == set(levels)
        assert all(f"{level}: " in (folder / "roofline.svg").read_text() for level in levels)
        expected = {"SQ_WAVES": waves, "SQ_INSTS_VALU_FMA_F64": 0}
    elif blocks == ("7",):
        assert not any(name.startswith(("TCP_", "TCC_")) for name in rows[0])
        expected = {"SQ_WAVES": waves, "SQ_INSTS_FLAT_LOAD": waves}
    elif blocks:
        present = {name.split("_")[0] for name in rows[0]}
        assert present & {"SQ", "SQC", "SPI", "TA", "TD", "TCP", "TCC"} == {*blocks} - {
            "CPC",
            "CPF",
        }
        expected = {name: count for name, count in expected.items() if name.split("_")[0] in blocks}
    for row in rows:
        assert {name: int(row[name]) for name in expected} == expected
        assert int(row["GRBM_GUI_ACTIVE"]) > 0
